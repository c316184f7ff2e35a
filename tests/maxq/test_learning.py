from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

import hassle_jax
from envs_jax.finite import taxi, two_rooms
from hassle_jax import InputError
from hassle_jax.maxq import Primitive, Task, TaskGraph, learned, solve, taxi_graph, two_rooms_graph
from hassle_jax.registry.configs import loop_of
from hassle_jax.run.randomness import init_key
from helpers import Noise, assert_same_curves, assert_same_run
from toys import CORRIDOR, INTERRUPTED, Line

QUICK = {"seeds": 2, "progress": False, "schedule": "nested"}
EXPLORING = {"agent.alpha": 1, "agent.alpha_decay": 0.1, "agent.least_temperature": 3}
PLACES = (0, 0), (0, 4), (4, 0), (4, 3)


def train(settings=None, agent="maxq", **options):
    return hassle_jax.train(agent, settings=settings, **{"env": "taxi"} | QUICK | options)


class Recursive:
    """The paper's pseudo-code, in double precision, with Taxi's abstractions written out again."""

    def __init__(self, mdp, noise, first_gumbel, steps):
        self.mdp, self.noise, self.gumbel, self.left, self.t = mdp, noise, first_gumbel, steps, 0
        self.table = defaultdict(lambda: np.full(2, 0.123))  # outer and inner
        self.heat = defaultdict(lambda: 50.0)
        self.cooling = {"Root": 0.9074, "Get": 0.9526, "Put": 0.9526, "Navigate": 0.9879}

    def children(self, task, s):
        if task == "Root":
            return ["Get", "Put"]
        if task in ("Get", "Put"):
            return [("Navigate", s[2]), 4] if task == "Get" else [("Navigate", s[3]), 5]
        return [0, 1, 2, 3]

    def done(self, task, s):
        ends = {"Root": False, "Get": s[2] == 4, "Put": s[2] != 4}
        return s[:2] == PLACES[task[1]] if isinstance(task, tuple) else ends.get(task, False)

    def leaf(self, a, s):
        legal = (
            s[2] < 4 and s[:2] == PLACES[s[2]] if a == 4 else s[2] == 4 and s[:2] == PLACES[s[3]]
        )
        return self.table[a, a > 3 and legal]

    def completion(self, task, s, slot):
        keys = {"Root": [s[2:], None], "Get": [s[2], s[:3]], "Put": [s[3], (*s[:2], s[3])]}
        key = keys[task][slot] if task in keys else s[:2]
        return np.zeros(2) if key is None else self.table[task, slot, key]

    def q(self, task, s):
        q = np.full((len(self.children(task, s)), 2), -np.inf)
        for i, a in enumerate(self.children(task, s)):
            if not self.done(a, s):
                q[i] = self.v(a, s) + self.completion(task, s, i) - [0, 1e-4 * i]
        return q

    def v(self, task, s):
        if isinstance(task, int):
            return self.leaf(task, s)[0]
        return (q := self.q(task, s))[q[:, 1].argmax(), 0]

    @property
    def s(self):
        return tuple(map(int, np.unravel_index(self.number % 500, (5, 5, 5, 4))))

    def act(self, a):
        if self.t == self.left:
            raise StopIteration
        s, (u, self.gumbel), at = self.s, self.noise.step(self.t), (self.number, a)
        at += (np.searchsorted(self.mdp.chance[at].cumsum(), u),)
        self.number, self.over, self.t = self.mdp.after[at], self.mdp.terminal[at], self.t + 1
        self.leaf(a, s)[:] += 0.25 * (self.mdp.reward[at] - self.leaf(a, s))
        return [s]

    def run(self, task, level):
        """Returns the states that it passed, newest first."""
        name, passed = task[0] if isinstance(task, tuple) else task, []
        while not (self.done(task, self.s) or self.over):
            q = self.q(task, self.s)[:, 1]
            slot = np.argmax(
                q + max(self.heat[name], 1e-6) * np.array(self.gumbel[4 * level :][: len(q)])
            )
            child = self.children(task, self.s)[slot]
            states = self.act(child) if isinstance(child, int) else self.run(child, level + 1)
            after, ended = self.s, self.done(task, self.s) or self.over
            best = None if ended else self.q(task, after)[:, 1].argmax()
            for n, s in enumerate(states, 1):
                if self.children(task, s)[slot] == child:
                    ahead = (
                        0
                        if ended
                        else self.completion(task, after, best)
                        + self.v(self.children(task, after)[best], after)
                    )
                    self.completion(task, s, slot)[:] += 0.25 * (
                        0.99**n * ahead - self.completion(task, s, slot)
                    )
            passed = states + passed
        self.heat[name] *= self.cooling[name]
        return passed

    def play(self):
        while True:
            starts = np.flatnonzero(self.mdp.start)
            self.number, self.over = starts[int(self.noise.reset(self.t) * len(starts))], False
            self.run("Root", 0)


def test_every_value_matches_the_recursive_algorithm():
    run = train({"agent.gamma": 0.99}, env="taxi-fickle", preset="paper", steps=6000, seeds=1)
    loop = loop_of(run.config)
    first = loop.agent.step_noise.sample(init_key(np.uint32(0)))
    plain = Recursive(taxi(slip=0.2, fickle=0.3), Noise(loop, 0, 6001), first.tolist(), 6000)
    with pytest.raises(StopIteration):
        plain.play()
    ours = learned(run)
    states = list(np.ndindex(5, 5, 5, 4))
    assert run.curves.episodes.sum() > 5
    assert ours.v[:, -1] == pytest.approx([plain.v("Root", s) for s in states], abs=1e-3)
    theirs = [0 if s[:2] == PLACES[1] else plain.v(("Navigate", 1), s) for s in states]
    assert ours.v[:, ours.names.index("Navigate(target=1)")] == pytest.approx(theirs, abs=1e-3)
    assert run.state["memory.cooled"][0] * 50 == pytest.approx(
        [plain.heat[x] for x in ("Navigate", "Get", "Put", "Root")], 1e-4
    )


@pytest.mark.once
@pytest.mark.parametrize(
    ("settings", "steps", "error"),
    [({}, 3_000_000, 0.2), ({"agent.model.on": True, "agent.alpha_decay": 0.01}, 400_000, 0.8)],
)
@pytest.mark.slow
def test_values_converge_to_the_exact_ones(settings, steps, error):
    run = train(EXPLORING | {"env.slip": 0.2} | settings, steps=steps)
    exact, ours = solve(taxi_graph(), taxi(slip=0.2)), learned(run)
    reachable = taxi().reachable()
    assert np.abs(ours.v - exact.v)[reachable].max() < error
    chosen = np.take_along_axis(ours.c - exact.c, exact.policy[..., None], axis=-1)
    assert np.abs(chosen)[reachable].max() < error


@pytest.mark.parametrize("rule", ["maxq-q", "maxq-0"])
def test_parents_see_no_pseudo_reward(rule):
    settings = {"agent.graph": "guided", "agent.rule": rule, "agent.all_states": rule == "maxq-q"}
    ours = learned(train(settings, env="two-rooms", preset="paper", steps=60_000))
    exact = solve(two_rooms_graph("guided"), two_rooms(), pseudo_rewards=rule == "maxq-q")
    assert ours.value("Exit", row=4, column=3) == pytest.approx(
        -4 if rule == "maxq-q" else -2, abs=0.01
    )
    by_the_wall = [6 * row + 3 for row in range(7)]
    assert ours.v[by_the_wall, -1] == pytest.approx(exact.v[by_the_wall, -1], abs=0.05)


def test_an_ancestor_s_end_unwinds_the_stack_and_interrupted_tasks_learn_nothing():
    run = train({"agent.initial_value": 7}, INTERRUPTED, env=CORRIDOR, preset="paper", steps=5000)
    ours = learned(run)
    # Far is cut off by each step from 1 to 2, so that completion stays as it began.
    assert ours.c[1, ours.names.index("Far") - 1, 0] == 7
    assert ours.value("Rest", x=2) == pytest.approx(-3, abs=0.01)
    assert run.curves.mean_length[:, -1].tolist() == [5, 5]


def test_greedy_execution_turns_round_with_the_passenger():
    keys = {"agent": "maxq", "env": "taxi-fickle", "preset": "paper", "steps": 120_000}
    keys |= {
        "grid": {"agent.interrupt_after": [0, 500]},
        "settings": {"agent.interrupt_shrink": 10},
    }
    levels = [
        hassle_jax.summarize(x).median for x in hassle_jax.sweep(keys, **QUICK | {"seeds": 6})
    ]
    assert levels == pytest.approx([3.17, 5.61], abs=0.45)


def test_a_policy_earns_the_optimum_in_gymnasium_s_own_taxi():
    env = pytest.importorskip("gymnasium").make("Taxi-v4")
    agent = hassle_jax.load_agent(train({"env.rules": "gymnasium"}, steps=200_000), greedy=True)
    total = 0
    for start in np.flatnonzero(env.unwrapped.initial_state_distrib):
        env.reset()
        env.unwrapped.s, action, over = start, agent.start(int(start)), False
        while not over:
            state, reward, *ends, _ = env.step(action)
            action, over, total = agent.step(state, reward), any(ends), total + reward
    assert total / 300 == pytest.approx(7.93)


def test_flat_q_learns_the_optimal_values():
    run = train(EXPLORING | {"agent.least_temperature": 10}, "q", steps=3_000_000)
    exact, reachable = taxi().optimal_values(), taxi().reachable()
    assert run.state["memory.table"].shape == (2, 500, 2, 6)
    assert np.abs(run.state["memory.table"][:, reachable, 0] - exact[reachable]).max() < 0.1


def test_flat_q_hashes_other_worlds():
    assert hassle_jax.summarize(train(agent="q", env=Line(), steps=9000)).median == pytest.approx(
        -12, abs=0.1
    )


@pytest.mark.parametrize(
    ("agent", "settings"),
    [("maxq", {"agent.graph": "resource"}), ("maxq", {"agent.model.on": True}), ("q", {})],
)
def test_both_schedules_agree(agent, settings):
    nested, lockstep = (
        train(
            settings,
            agent,
            env="taxi-fuel" if "agent.graph" in settings else "taxi",
            preset="paper",
            steps=400,
            schedule=x,
        )
        for x in ("nested", "lockstep")
    )
    assert_same_curves(nested.curves, lockstep.curves)
    np.testing.assert_allclose(
        nested.state["memory.table"], lockstep.state["memory.table"], atol=1e-3
    )


def test_a_run_is_extended_exactly_and_evaluated(tmp_path):
    options = {"every": 500, "eval_every": 15_000, "eval_steps": 20_000}
    train(steps=15_000, out=tmp_path, **options)
    assert_same_run(
        run := train(steps=30_000, out=tmp_path, **options), train(steps=30_000, **options)
    )
    assert hassle_jax.summarize(run).evaluation[1] == pytest.approx(8.555, abs=0.3)


def test_a_resource_is_predicted_and_the_penalty_is_the_root_s():
    run = train({"agent.graph": "resource"}, env="taxi-fuel", steps=150_000)
    ours, far = learned(run), {"row": 0, "column": 4, "passenger": 2, "destination": 1}
    assert hassle_jax.summarize(run).median > 4
    assert ours.value("North", **far, fuel=1) == pytest.approx(-1)
    assert ours.value("Navigate(target=2)", **far, fuel=1) == pytest.approx(-8, abs=0.3)
    assert [ours.explain(**far, fuel=x)[-1][0] for x in (7, 12)] == ["C(Root, Refuel)"] * 2
    near = far | {"passenger": 1}
    assert ours.explain(**near, fuel=5)[-1][0] == "C(Root, Get)"
    # Nothing is within reach.
    assert ours.value("Root", **far, fuel=5) < -20


@pytest.mark.once
def test_a_subtask_is_reused_under_a_new_parent_and_in_a_new_world():
    run = train(steps=60_000)
    old, corner = learned(run, 0), {"row": 4, "column": 4, "passenger": 1, "destination": 2}
    direct = hassle_jax.transfer(run, new_agent=taxi_graph("direct"), steps=1, **QUICK)
    fuel = hassle_jax.transfer(
        run, new_env="taxi-fuel", settings={"agent.graph": "resource"}, steps=1, **QUICK
    )
    assert fuel.config.label.startswith("maxq tuned on taxi-fuel")
    expected = pytest.approx(old.value("Navigate(target=0)", **corner), abs=0.1)
    assert old.value("Navigate(target=0)", **corner) == pytest.approx(-8, abs=0.1)
    assert learned(direct, 0).value("Navigate(target=0)", **corner) == expected
    assert learned(fuel, 0).value("Navigate(target=0)", **corner, fuel=9) == expected
    assert learned(direct, 0).explain(**corner)[-1][1] == pytest.approx(1.3, abs=0.01)
    with pytest.raises(InputError, match="no subtask with the same name"):
        hassle_jax.transfer(run, new_env="two-rooms")
    graph = taxi_graph()
    elsewhere = {"done": lambda s, target: s.row == target}
    nodes = [replace(x, **elsewhere) if x.name == "Navigate" else x for x in graph.nodes]
    with pytest.raises(InputError, match="no subtask with the same name"):
        hassle_jax.transfer(run, new_agent=replace(graph, nodes=nodes))


@pytest.mark.once
def test_a_graph_runs_in_a_user_s_environment():
    nodes = [Task("Root", "Half Left Right"), Task("Half", "Left Right", done=lambda s: s.x >= 6)]
    graph = TaskGraph({"x": 13}, [*nodes, Primitive("Left", 0, ""), Primitive("Right", 1, "")])
    run = train(agent=graph, env=Line(), steps=20_000)
    assert learned(run).value("Root", x=0) == pytest.approx(-12, abs=0.05)
    with pytest.raises(InputError, match="out of range"):
        train(agent=replace(graph, variables={"x": 9}), env=Line(), steps=20_000)
    with pytest.raises(InputError, match="out of range"):
        train(agent=replace(graph, possible=lambda s: s.x < 9), env=Line(), steps=20_000)
    with pytest.raises(InputError, match="had another task graph"):
        learned(run, agent=replace(graph, possible=lambda s: s.x < 9))
