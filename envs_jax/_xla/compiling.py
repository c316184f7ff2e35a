"""Gets XLA:CPU to compile a whole loop as one function. It would dispatch each operation."""

import logging
import math
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend import core

Result = TypeVar("Result")
OLD = jax.__version_info__ < (0, 12)
LARGE = 100_000  # bytes
INDEXING = "dynamic_slice", "dynamic_update_slice", "gather", "scatter"


def as_one_function(function: Callable[..., Result]) -> Callable[..., Result]:
    def marked(*arguments: Any) -> Result:
        result = _prepared(function, arguments)(*arguments)
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return marked


def after_reading(arguments: Any, count: jax.Array) -> jax.Array:
    """Returns `count`, which is not negative, by a route that reads every leaf of `arguments`.

    JAX 0.10 aborts the process if optimisation leaves an argument of a marked call unused, as it
    does the C-values' temperature when there is one subpolicy.
    """
    read = sum(leaf.ravel()[0] != 0 for leaf in jax.tree.leaves(arguments) if leaf.size)
    return jnp.maximum(count, -jnp.int32(read))


def _prepared(function: Callable[..., Result], arguments: Any) -> Callable[..., Result]:
    """Jits `function`, with the operations rewritten that would cost it the mark.

    The rewriting is only for speed, so if it fails the function runs as it is.
    """
    plain = jax.jit(function)
    traced = plain.trace(*arguments)
    program, shapes = traced.jaxpr, traced.out_info
    if not any(map(_is_obstacle, program.jaxpr.eqns)):
        return plain

    @jax.jit
    @wraps(function)
    def rewritten(*arguments: Any) -> Result:
        results = _evaluate(program, jax.tree.leaves(arguments))
        return jax.tree.unflatten(jax.tree.structure(shapes), results)

    try:
        rewritten.trace(*arguments)  # a trace of its own, so a failure leaves nothing behind
    except Exception as error:
        logging.getLogger(__name__).warning("A compiled loop may be slow: %r", error)
        return plain
    return rewritten


def _is_obstacle(equation: Any) -> bool:
    """Whether it needs rewriting, or may hold an operation that does.

    JAX 0.12 drops the mark where it sees two independent operations on large arrays side by side,
    however little of the arrays they touch. The loop then runs twenty times slower. Earlier ones
    need an option, which a user's `jit` lacks, to compile a marked scatter to several places.
    """
    if not OLD:
        return any(x.aval.size * x.aval.dtype.itemsize >= LARGE for x in equation.invars)
    if equation.primitive.name.startswith("scatter"):
        vmapped = equation.params["dimension_numbers"].operand_batching_dims
        return math.prod(equation.invars[1].aval.shape[:-1]) > 1 and not vmapped
    inner = jax.tree.leaves(list(equation.params.values()))
    programs = (x for x in inner if isinstance(x, core.ClosedJaxpr))
    return any(_is_obstacle(x) for program in programs for x in program.jaxpr.eqns)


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

    if _is_obstacle(equation):
        if primitive.name == "jit":
            return _evaluate(params["jaxpr"], operands)
        if primitive.name in ("while", "cond", "scan"):
            params = {name: _within(x) for name, x in params.items()}
        if OLD and primitive.name.startswith("scatter"):
            return [_scatter_in_turn(primitive, params, *operands)]
        if primitive.name.startswith(INDEXING):  # it becomes a call of its own
            return set_xla_metadata(jax.jit(bind)(*operands), inlineable="false")
    return bind(*operands)


def _scatter_in_turn(primitive: Any, params: Any, table: Any, places: Any, updates: Any) -> Any:
    """A loop of scatters to one place each, which XLA turns into slices."""
    dimensions = params["dimension_numbers"]
    window = dimensions.update_window_dims
    updates = jnp.moveaxis(updates, window, range(-len(window), 0))
    places = places.reshape(-1, places.shape[-1])
    updates = updates.reshape(len(places), *updates.shape[updates.ndim - len(window) :])
    one = {"dimension_numbers": dimensions._replace(update_window_dims=tuple(range(len(window))))}

    def write(i: Any, table: Any) -> Any:
        return primitive.bind(table, places[i], updates[i], **params | one)

    return jax.lax.fori_loop(0, len(places), write, table)


def _within(parameter: Any) -> Any:
    """The same for the body of a loop, or for branches."""
    if type(parameter) is tuple:
        return tuple(map(_within, parameter))
    if not isinstance(parameter, core.ClosedJaxpr):
        return parameter
    return jax.make_jaxpr(lambda *x: _evaluate(parameter, list(x)))(*parameter.in_avals)
