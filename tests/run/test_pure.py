"""`make_train`, under a user's own `jit` and `vmap`, against the runner."""

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hassle_jax
from hassle_jax import InputError
from hassle_jax.common.naming import to_arrays
from hassle_jax.run.randomness import PAGE
from toys import Line, Q

SEEDS = jnp.arange(3)
BRIEF = {"steps": 3000, "every": 700}


@pytest.fixture(scope="module")
def paper(map_file):
    return {"preset": "paper", "map": map_file, "settings": {"agent.delta": 3}} | BRIEF


def assert_as_the_runner(curves, run):
    for name in "episodes", "goals":
        np.testing.assert_array_equal(getattr(curves, name), getattr(run.curves, name))
    for name in "steps_per_goal", "mean_length", "mean_return", "reward":
        np.testing.assert_allclose(getattr(curves, name), getattr(run.curves, name), rtol=1e-6)


@pytest.mark.parametrize(
    ("agent", "options"),
    [
        ("hassle", {"preset": "paper", "metrics": True}),
        ("hassle", {"preset": "paper", "schedule": "lockstep"}),
        ("hassle", {}),
        ("q", {"env": "taxi", "map": None}),
        (Q, {"env": Line, "map": None}),
    ],
    ids=["paper", "lockstep", "tuned", "q", "own"],
)
def test_it_gives_the_runners_curves_and_state(map_file, agent, options):
    options = {"map": map_file} | BRIEF | options
    train = hassle_jax.make_train(agent, **options)
    state, curves = jax.jit(jax.vmap(train))(SEEDS)
    run = hassle_jax.train(agent, seeds=3, progress=False, **options)
    assert run.curves.goals.any()
    assert_as_the_runner(curves, run)
    np.testing.assert_array_equal(train.step, run.curves.step)
    chex.assert_trees_all_close(to_arrays(state.run), run.state, rtol=1e-3, atol=1e-4)
    chex.assert_trees_all_close(curves.metrics, run.metrics, rtol=1e-4)


@pytest.mark.parametrize("schedule", ["nested", "lockstep"])
def test_settings_are_traced_under_a_second_vmap(paper, schedule):
    train, paths = (
        hassle_jax.make_train(schedule=schedule, **paper),
        ["agent.gains.door", "env.slip"],
    )

    def with_value(x):
        return jax.vmap(lambda seed: train(seed, dict.fromkeys(paths, x))[1])(SEEDS)

    curves = jax.jit(jax.vmap(with_value))(jnp.array([0.125, 0.5]))
    for i, x in enumerate([0.125, 0.5]):
        options = paper | {"settings": paper["settings"] | dict.fromkeys(paths, x)}
        run = hassle_jax.train(seeds=3, schedule=schedule, progress=False, **options)
        assert_as_the_runner(jax.tree.map(lambda x, i=i: x[i], curves), run)


def test_the_fields_of_a_users_agent_and_world_are_traced():
    train = hassle_jax.make_train(Q, env=Line, **BRIEF)
    returns = jax.vmap(lambda x: train(0, {"env.slip": x, "agent.epsilon": 1e-9})[1].mean_return)
    calm, slippery = returns(jnp.array([0, 0.5]))[:, -1]
    assert (calm, slippery < -20) == (-12, True)


@pytest.mark.parametrize("schedule", ["nested", "lockstep"])
def test_advance_goes_on_from_any_step_and_is_traced_once(schedule):
    """The seeds stand at different steps, and one crosses a page of the noise."""
    train = hassle_jax.make_train(Q, env=Line(slip=0.3), schedule=schedule)
    whole = hassle_jax.train(
        Q, env=Line(slip=0.3), seeds=2, steps=PAGE + 800, every=8, progress=False
    )
    early, late = train.init(0), train.advance(train.init(1), PAGE - 200)[0]
    states = jax.tree.map(lambda *x: jnp.stack(x), early, late)
    chex.clear_trace_counter()
    advance = jax.jit(jax.vmap(chex.assert_max_traces(lambda x: train.advance(x, 400), n=1)))
    for done in 0, 400:
        after, curves = advance(states)
        chex.assert_trees_all_equal_shapes_and_dtypes(states, after)
        firsts, states = (np.array([0, PAGE - 200]) + done) // 8, after
        expected = [whole.curves.goals[i, x : x + 50].sum() for i, x in enumerate(firsts)]
        assert curves.goals.tolist() == expected


def test_a_result_that_is_not_used_does_no_harm(paper):
    train = hassle_jax.make_train(**paper | {"settings": {"agent.subpolicies": 1}})
    high = jax.jit(lambda: train(0)[0].params.high)()
    chex.assert_shape(high, (10, 10))
    assert np.ptp(high) > 0


@pytest.mark.parametrize(
    ("seed", "settings", "message"),
    [
        (jnp.arange(2), {}, "one whole number"),
        (jax.random.key(0), {}, "not a key"),
        (0.5, {}, "one whole number"),
        (-1, {}, "greater than or equal to 0"),
        (0, {"agent.hlos": 5}, "cannot be traced"),
        (0, {"env.goal_range": 5}, "cannot be traced"),
        (0, {"agent.low.alfa": 0.1}, "Did you mean 'agent.low.alpha'"),
        (0, {"agent.tiles.share": 0.1}, "It belongs to tuned"),
        (0, {"agent.high.cooling_steps": 10}, "has no effect"),
        (0, {"agent.low.gamma": 2}, "less than or equal to 1"),
        (0, {"agent.low.alpha": [0.1, 0.2]}, "one number"),
        (0, {"agent.subpolicy_timeout": 0.5}, "one whole number"),
    ],
)
def test_bad_arguments_are_refused(paper, seed, settings, message):
    with pytest.raises(InputError, match=message):
        hassle_jax.make_train(**paper)(seed, settings)


def test_a_traced_setting_brings_another_into_force(paper):
    train, paths = hassle_jax.make_train(**paper), ["agent.high.heat", "agent.high.cooling_steps"]
    state = jax.eval_shape(lambda x: train.init(0, dict.fromkeys(paths, x)), 2.0)
    assert set(state.settings) == set(paths)


def test_misuse_of_batches_and_shards_is_explained(paper):
    train, spec = hassle_jax.make_train(**paper), jax.P("seeds")
    with pytest.raises(InputError, match=r"under jax\.vmap"):
        jax.eval_shape(lambda x: train.advance(jax.vmap(train.init)(x), 5), SEEDS)
    mesh = jax.sharding.Mesh(jax.devices()[:1], "seeds")
    with pytest.raises(InputError, match="check_vma=False"):
        jax.eval_shape(
            jax.shard_map(jax.vmap(train), mesh=mesh, in_specs=spec, out_specs=spec), SEEDS
        )


def test_the_steps_of_advance_must_be_static(paper):
    train = hassle_jax.make_train(**paper)
    with pytest.raises(InputError, match="static_argnums"):
        jax.eval_shape(lambda steps: train.advance(train.init(0), steps), 5)
