"""Gets XLA:CPU to compile a whole loop as one function. It would dispatch each operation."""

import logging
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core

Result = TypeVar("Result")
LARGE = 100_000  # bytes
INDEXING = "dynamic_slice", "dynamic_update_slice", "gather", "scatter"


def as_one_function(function: Callable[..., Result]) -> Callable[..., Result]:
    def marked(*arguments: Any) -> Result:
        old = jax.__version_info__ < (0, 12)
        jitted = jax.jit(function) if old else _with_table_calls(function, arguments)
        return set_xla_metadata(jitted(*arguments), xla_cpu_small_call="true", inlineable="false")

    return marked


def after_reading(arguments: Any, count: jax.Array) -> jax.Array:
    """Returns `count`, which is not negative, by a route that reads every leaf of `arguments`.

    JAX 0.10 aborts the process if optimisation leaves an argument of a marked call unused, as it
    does the C-values' temperature when there is one subpolicy.
    """
    read = sum(leaf.ravel()[0] != 0 for leaf in jax.tree.leaves(arguments) if leaf.size)
    return jnp.maximum(count, -jnp.int32(read))


def _with_table_calls(function: Callable[..., Result], arguments: Any) -> Callable[..., Result]:
    """Jits `function`, with each access to a large table in a call of its own.

    JAX 0.12 drops the mark where it sees two independent operations on large arrays side by side,
    however little of the arrays they touch. The loop then runs twenty times slower, and no compiler
    option prevents it. The rewriting is only for speed, so if it fails the function runs as it is.
    """
    program, shapes = jax.make_jaxpr(function, return_shape=True)(*arguments)

    @jax.jit
    @wraps(function)
    def rewritten(*arguments: Any) -> Result:
        results = _evaluate(program, jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    try:
        rewritten.trace(*arguments)  # a trace of its own, so a failure leaves nothing behind
    except Exception as error:
        logging.getLogger(__name__).warning("A loop with large tables may be slow: %r", error)
        return jax.jit(function)
    return rewritten


def _evaluate(program: Any, arguments: list[Any]) -> list[Any]:
    jaxpr = program.jaxpr
    values = dict(
        zip([*jaxpr.constvars, *jaxpr.invars], [*program.consts, *arguments], strict=True)
    )

    def value(x: Any) -> Any:
        return x.val if isinstance(x, core.Literal) else values[x]

    for equation in jaxpr.eqns:
        results = _apply(equation, list(map(value, equation.invars)))
        values.update(zip(equation.outvars, results, strict=True))
    return list(map(value, jaxpr.outvars))


def _apply(equation: Any, operands: list[Any]) -> list[Any]:
    primitive, params = equation.primitive, equation.params

    def bind(*operands: Any) -> list[Any]:
        with equation.ctx.manager:
            result = primitive.bind(*operands, **primitive.get_bind_params(params))
        return result if primitive.multiple_results else [result]

    if any(x.aval.size * x.aval.dtype.itemsize >= LARGE for x in equation.invars):
        if primitive.name == "jit":
            return _evaluate(params["jaxpr"], operands)
        if primitive.name in ("while", "cond", "scan"):
            params = {name: _within(x) for name, x in params.items()}
        if primitive.name.startswith(INDEXING):
            return set_xla_metadata(jax.jit(bind)(*operands), inlineable="false")
    return bind(*operands)


def _within(parameter: Any) -> Any:
    """The same for the body of a loop, or for branches."""
    if type(parameter) is tuple:
        return tuple(map(_within, parameter))
    if not isinstance(parameter, core.ClosedJaxpr):
        return parameter
    return jax.make_jaxpr(lambda *x: _evaluate(parameter, list(x)))(*parameter.in_avals)
