import json
import random
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import hassle_jax
from envs_jax.own.fields import Template
from envs_jax.own.view import View, ViewSettings
from envs_jax.tmaze import TMaze
from hassle_jax import InputError
from helpers import assert_same_curves
from toys import Line

QUICK = {"seeds": 2, "steps": 24_000, "every": 2000, "progress": False, "schedule": "nested"}


def test_hassle_learns_it_and_a_sweep_compiles_once(tmp_path):
    keys = {"env": Line(), "grid": {"env.slip": [0.0, 0.4]}, "settings": {"agent.hlo_noise": 0}}
    runs = hassle_jax.sweep(keys | {"eval_every": 24_000}, out=tmp_path, **QUICK)
    assert runs.facts.compilations == 1
    for run, best in zip(runs, (-12, -20), strict=True):
        summary = hassle_jax.summarize(run)
        assert (summary.measure, summary.optimum) == ("mean return", best)
        assert summary.evaluation[1] == pytest.approx(best, rel=0.05)
    stored = hassle_jax.load(tmp_path)  # with no code at hand
    table = hassle_jax.summary_table(stored, threshold=-15)
    assert (table["env.slip"].tolist(), table.reached_share.tolist()) == ([0, 0.4], [1, 0])
    assert table.p_better[1] == 0
    assert hassle_jax.plot(stored).axes[0].get_ylabel() == "Mean return"
    with pytest.raises(InputError, match="needs the code of Line"):
        hassle_jax.evaluate(tmp_path)
    assert hassle_jax.evaluate(tmp_path, env=Line, greedy=True, steps=600).median == -12


def test_a_time_out_is_a_truncation_and_both_schedules_agree():
    nested, lockstep = (
        hassle_jax.train("linear", env=Line(slip=1.0 - 1e-9, end=5), **QUICK | {"schedule": x})
        for x in ("nested", "lockstep")
    )
    assert_same_curves(nested.curves, lockstep.curves)
    assert (nested.curves.mean_length == 200).all()
    assert not nested.curves.goals.any()


def test_an_abstraction_function_gives_the_hlos():
    env = hassle_jax.adapt(Line(), abstraction=lambda x: jnp.minimum(x // 4, 2), hlos=3)
    run = hassle_jax.train(env=env, settings={"agent.hlo_noise": 0}, **QUICK)
    neighbours = run.state["memory.high.charts.0.neighbours"][0]
    assert [set(row) - {-1} for row in neighbours.tolist()] == [set(), {2}, {1, 3}, {2, 0}]
    agent = hassle_jax.load_agent(run, greedy=True)
    assert [agent.start(0), *(agent.step(x, -1) for x in range(1, 6))] == [1] * 6
    assert agent.intent == (2, 3, 0)


def test_aravq_clusters_the_chosen_features():
    class Noisy(Line):
        def reset(self, key):
            return 0, {"a": 0.0, "x": 0}

        def step(self, x, action, key):
            x, _, reward, done = super().step(x, action, key)
            return x, {"a": 100 * jax.random.normal(key), "x": x}, reward, done

    env = hassle_jax.adapt(Noisy, place=[1])
    run = hassle_jax.train("mlp-hlo", env=env, settings={"agent.delta": 3.5}, **QUICK)
    assert run.state["live.work.percept.codebook.models"][:, :3, 0].tolist() == [[0, 4, 8]] * 2


def test_a_changed_file_is_not_taken_for_the_stored_run(cli, tmp_path):
    code = (
        "import jax.numpy as jnp\nfrom toys import Line\n"
        "PAY = jnp.arange(200.0).at[150].set({})\n"
        "class Mine(Line):\n    def step(self, *arguments):\n"
        "        x, _, _, done = super().step(*arguments)\n        return x, x, PAY[x], done\n"
    )
    command = "train linear --env mine.py:Mine --seeds 1 --steps 600 --out run"
    (tmp_path / "mine.py").write_text(code.format(1))
    assert "median return" in cli(command).stdout
    (tmp_path / "mine.py").write_text("# a comment\n" + code.format(1))
    assert "holds this run already" in cli(command).stderr
    (tmp_path / "mine.py").write_text(code.format(2))
    assert "the environment's code" in cli(command).stderr
    assert json.loads((tmp_path / "run/run.json").read_text())["env"] == "Mine"
    assert "Did you mean 'Mine'?" in cli("check --env mine.py:mine").stderr
    assert "no such file" in cli("check --env yours.py:Mine").stderr


def test_our_own_interface_works_too():
    run = hassle_jax.train("linear", env=TMaze(2), **QUICK)
    assert run.curves.episodes.all()

    @jax.tree_util.register_dataclass
    @dataclass(frozen=True)
    class Wrong(TMaze):
        spec = TMaze(2).spec._replace(place_size=2)

    with pytest.raises(InputError, match=r"observation.place is float32\[3\], not float32\[2\]"):
        hassle_jax.check_env(Wrong(2))


def test_code_that_cannot_be_compiled_whole_still_trains(capfd):
    class Sorting(Line):
        def step(self, x, action, key):
            return super().step(x, jnp.sort(jnp.stack([action, x + 1, action]))[0], key)

    class Ranking(Line):
        def step(self, x, action, key):
            ranks = jax.lax.top_k(jnp.float32([action, -x - 1, -2]), 2)[0]
            return super().step(x, ranks[0].astype(int), key)

    plain, *others = (hassle_jax.train("linear", env=x, **QUICK) for x in (Line, Sorting, Ranking))
    for run in others:
        assert_same_curves(run.curves, plain.curves)
    assert "LLVM" not in capfd.readouterr().err


def alternating(*seen, reward=1.0):
    """Pays for each change of action, and shows the last action as one of two numbers."""

    class Alternate:
        actions = 2

        def reset(self, key):
            return jnp.int32(0), jnp.asarray(seen[0])

        def step(self, last, action, key):
            return action, jnp.stack(seen)[action], reward * (action != last), False

    return Alternate


@pytest.mark.parametrize(
    "seen",
    [
        np.int32([2**30, 2**30 + 1]),
        np.int32([2**23 + 1, 2**23 + 2]),
        np.int32([-(2**31), 1 - 2**31]),
        np.uint32([2**32 - 2, 2**32 - 1]),
        np.uint32([2**31 - 1, 2**31]),
    ],
)
def test_large_integers_are_seen_as_small_ones_are(seen):
    def observations(numbers):
        world = hassle_jax.adapt(alternating(*numbers))
        return [jax.device_get(world.build(world.groups).sense(x)) for x in numbers]

    np.testing.assert_equal(observations(seen), observations(np.int32([0, 1])))


@pytest.mark.parametrize(
    ("walked", "later"),
    [(np.int32([0, 1]), np.int32([2**30, 2**30 + 1])), (np.float32([1e10, 2e10]),) * 2],
)
def test_large_numbers_that_differ_have_different_tiles(walked, later):
    world = hassle_jax.adapt(alternating(*walked))
    first, second = (world.build(world.groups).sense(x).tiles for x in later)
    assert (first != second).all()


def test_integers_that_span_too_much_for_a_float_have_different_places():
    world = hassle_jax.adapt(alternating(*np.int32([0, 2**30])))
    numbers = np.int32([0, 1, 2**30, 2**30 + 1])
    places = [float(world.build(world.groups).sense(x).place[0]) for x in numbers]
    assert (len(set(places)), places[3] - places[2]) == (4, 1)


def test_a_key_may_be_a_field():
    @dataclass
    class Keyed(Line):
        key: object = None

    assert "key" not in dict(Template(Keyed(key=jax.random.key(0))).settings)


def test_rewards_that_overflow_are_refused():
    with pytest.raises(InputError, match="NaN or infinity"):
        hassle_jax.train("linear", env=alternating(0, 1, reward=3e38), **QUICK)


def broken(**members):
    return type("Broken", (Line,), members)


@pytest.mark.parametrize(
    ("env", "message"),
    [
        (object(), r"needs the method reset\(self, key\)"),
        (broken(actions=2.0), "Broken.actions should be a whole number"),
        (broken(timeout=0), "Broken.timeout should be"),
        (broken(optimal_steps=0), "optimal_steps is 0"),
        (broken(reset=lambda self, key: 0), r"should return \(state, observation\), but returns 1"),
        (broken(step=lambda self, x, a: 0), r"step\(state, action, key\) failed: TypeError"),
        (
            broken(step=lambda s, x, a, k: x if a else 0),
            r"test_environments.py, line \d+.*jnp.where",
        ),
        (broken(step=lambda s, x, a, k: (x, x, jnp.ones(2), False)), "reward .* one number"),
        (broken(step=lambda s, x, a, k: (x, x, 0, 0.0)), "terminated .* one boolean"),
        (broken(step=lambda s, x, a, k: (jnp.ones(2), x, 0, False)), "state must keep its shape"),
        (broken(step=lambda s, x, a, k: ((x, x), x, 0, False)), "keep its structure"),
        (broken(step=lambda s, x, a, k: (x, (x, x), 0, False)), "observation must keep"),
        (broken(reset=lambda self, key: ("here", 0)), "may hold only numbers"),
        (broken(step=lambda s, x, a, k: (x, x, random.random(), False)), "not pure"),
        (broken(step=lambda s, x, a, k: (x, x, 1 / a, False)), "NaN or infinite reward"),
        (broken(step=lambda s, x, a, k: (x, x, 0, False, {})), "no info dict"),
        (broken(reset=lambda self, key: (setattr(self, "t", 1), 0)), r"it sets self\.t"),
        (hassle_jax.adapt(Line(), abstraction=lambda x: x, hlos=3), "should be from 0 to 2"),
        (hassle_jax.adapt(Line(), abstraction=lambda x: x / 2, hlos=9), "one whole number"),
        (hassle_jax.adapt(Line(), place=[1]), "has the features 0 to 0"),
    ],
)
def test_the_check_says_what_is_wrong(env, message):
    with pytest.raises(InputError, match=message):
        hassle_jax.check_env(env)


def test_the_check_passes_a_sound_world_and_doubts_an_idle_one():
    assert hassle_jax.check_env(Line).warnings == []
    idle = broken(step=lambda s, x, a, k: (x, x, 0, False), timeout=None)
    assert len(hassle_jax.check_env(idle).warnings) == 3
    careless = broken(step=lambda s, x, a, k: (x + 1, x, jnp.arange(9)[x], False))
    assert "past an array's end" in str(hassle_jax.check_env(careless))


def test_an_hlo_out_of_range_that_the_walk_missed_stops_training():
    class Clock(Line):
        timeout = None

        def step(self, x, action, key):
            return x + 1, x + 1, 0, False

    env = hassle_jax.adapt(Clock, abstraction=lambda x: x // 1000, hlos=2)
    with pytest.raises(InputError, match="out of range"):
        hassle_jax.train("linear", env=env, **QUICK)


def test_a_derived_field_follows_its_setting():
    @dataclass
    class Derived:
        Rate: float = 1
        goal: tuple = (1, 2)

        def __post_init__(self):
            self.twice = 2 * self.Rate

    template = Template(Derived())
    assert template.settings.model_dump() == {"rate": 1.0, "goal_0": 1, "goal_1": 2}
    assert not jax.tree.leaves(template.settings)
    made = template.make(template.settings.model_copy(update={"rate": 4.0, "goal_1": 7}))
    assert (made.twice, made.goal) == (8, (1, 7))


def test_the_view_by_hand():
    both = np.float32([[[0, 0.5], [2, 1.0]], [[2, 1.0], [4, 2.5]]])
    view = View.fit(ViewSettings(bins=2, tilings=2), both, np.int32(both), (False, False))
    seen = view.sense(np.float32([4, 2.5]), np.int32([4, 2]), 0)
    assert seen.features.tolist() == pytest.approx([1 / 3, 0.75 / 1.25])
    assert seen.place.tolist() == [4, 2.5]  # the real feature moves by 1 on average

    def same_tiles(x):
        return (view.sense(np.float32(x), np.int32(x), 0).tiles == seen.tiles).tolist()

    # Tiles are 1 wide, with edges at 1.75 and 2.75, or at 2.25 and 3.25.
    assert [same_tiles(x) for x in ([4, 2.6], [4, 2.0], [4, 3.0], [3, 2.5])] == [
        [True, True], [True, False], [False, True], [False, False],
    ]  # fmt: skip


def test_trained_agents_keep_their_scales_when_a_setting_changes(tmp_path):
    run = hassle_jax.train("linear", env=Line(end=4), **QUICK)
    options = {"settings": {"env.end": 30}, "keep": "all", "steps": 2000, "progress": False}
    hassle_jax.transfer(run, out=tmp_path, **options)
    envs = [hassle_jax.load_agent(run).env, hassle_jax.load_agent(tmp_path, env=Line).env]
    assert envs[0].sense(3).features == envs[1].sense(3).features
    assert envs[1].rules.env.end == 30
    assert hassle_jax.evaluate(run, settings={"env.end": 2}, steps=500).optimum == -2
    for other in Line(), hassle_jax.adapt(Line()):
        with pytest.raises(InputError, match=r"has env\.end = 4, and this object 12"):
            hassle_jax.evaluate(run, env=other)
    with pytest.raises(InputError, match="shapes should be"):
        hassle_jax.load_agent(run).start({"x": 1})


def test_where_only_the_goal_pays_the_quickest_is_best():
    class Sparse(Line):
        timeout = optimal_return = None

        def step(self, *arguments):
            x, _, _, done = super().step(*arguments)
            return x, x, done, done

    keys = {"agent": "linear", "env": Sparse(end=3), "grid": {"env.slip": [0.8, 0.0]}}
    table = hassle_jax.summary_table(hassle_jax.sweep(keys, **QUICK))
    assert (table.measure[0], table["env.slip"].tolist()) == ("steps per goal", [0, 0.8])
