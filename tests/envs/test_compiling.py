import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from envs_jax._xla import compiling
from envs_jax._xla.arrays import read, write
from envs_jax._xla.compiling import as_one_function

SIZE = compiling.LARGE
rewriting = pytest.mark.skipif(jax.__version_info__ < (0, 12), reason="nothing is rewritten")


def count(tables, gain):
    def step(i, tables):
        return tuple(write(x, i % 3, value=read(x, i % 3) + gain) for x in tables)

    return lax.fori_loop(0, 7, step, tables)


def tables():
    return jnp.zeros(SIZE), jnp.ones(SIZE)


def assert_counted(result):
    np.testing.assert_array_equal([x[:4] for x in result], [[6, 4, 4, 0], [7, 5, 5, 1]])


def test_it_works_in_a_batching_rule_and_closes_over_traced_values():
    @jax.custom_batching.custom_vmap
    def one(gain):
        return as_one_function(lambda x: count(x, gain))(tables())

    one.def_vmap(lambda size, batched, gains: (lax.map(one, gains), (True, True)))
    results = jax.jit(jax.vmap(one))(jnp.array([1.0, 2.0]))
    assert_counted([x[1] for x in results])


@rewriting
def test_each_access_to_a_large_table_is_a_call(caplog):
    jitted = jax.jit(as_one_function(count))
    text = jitted.lower(tables(), 2.0).compile().as_text()
    assert text.count('frontend_attributes={inlineable="false"}') >= 4
    assert_counted(jitted(tables(), 2.0))
    assert "may be slow" not in caplog.text


@rewriting
def test_a_failure_to_rewrite_costs_only_speed(monkeypatch, caplog):
    calls = []

    def noisy(tables, gain):
        jax.debug.callback(calls.append, gain)
        return count(tables, gain)

    monkeypatch.setattr(compiling, "_within", None)  # it fails at the loop, after the callback
    assert_counted(jax.jit(as_one_function(noisy))(tables(), 2.0))
    jax.effects_barrier()
    assert calls == [2]
    assert "may be slow" in caplog.text


def test_an_error_in_the_function_is_its_own(caplog):
    with pytest.raises(ZeroDivisionError):
        jax.jit(as_one_function(lambda x: x + 1 / 0))(1.0)
    assert "may be slow" not in caplog.text


@pytest.mark.skipif(
    (0, 12) <= jax.__version_info__ < (0, 12, 1), reason="it cannot compile a marked scatter"
)
def test_scatters_to_several_places_compile_whole_and_give_the_same(caplog):
    """Indices repeat, one is out of range, and windows stand before, between and after them."""
    rng = np.random.default_rng(0)
    table, i = rng.normal(size=(4, 5, 6)).astype(np.float32), np.array([[0, 3], [3, 9]])

    def scatters(table, i):
        def step(_, x):
            x = x.at[i].add(x[i % 4]).at[:, i].multiply(x[:, i % 5] / 9)
            return x.at[i[0], :, i[0]].set(x[:2, :, 0]).at[i, i, i].max(0.5)

        return lax.fori_loop(0, 2, step, table)

    whole = jax.jit(as_one_function(scatters))(table, i)
    np.testing.assert_allclose(whole, jax.jit(scatters)(table, i), rtol=1e-5)
    assert "may be slow" not in caplog.text
