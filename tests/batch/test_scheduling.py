import json
from itertools import permutations
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pytest

import hassle_jax
from envs_jax.scheduling import Project, format_project, random_project, violations
from envs_jax.scheduling.jobs import NEVER, all_starts
from envs_jax.scheduling.packing import pack
from envs_jax.scheduling.repair import Repairs, utilisation
from hassle_jax.batch.scheduling import search, training
from hassle_jax.batch.scheduling.gantt import gantt
from hassle_jax.batch.scheduling.guides import read_guide


def odd_project(seed, jobs):
    """Has jobs of no length, no source or sink, and numbers that do not follow the precedences."""
    rng = np.random.default_rng(seed)
    rank, capacities = rng.permutation(jobs), rng.integers(0, 6, 3)
    links = (rank[:, None] < rank) & (rng.random((jobs, jobs)) < 1.5 / jobs)
    demands = rng.integers(capacities + 1, size=(jobs, 3))
    return Project(rng.integers(0, 5, jobs), demands, capacities, list(map(np.flatnonzero, links)))


def serial(x, order):
    """The serial scheme, a time step at a time. None if the order breaks a precedence."""
    starts, use = {}, np.zeros((x.durations.sum() + 1, len(x.capacities)), int)
    for job in order:
        before = [i for i, after in enumerate(x.successors) if job in after]
        if not set(before) <= set(starts):
            return None
        t = max((starts[i] + x.durations[i] for i in before), default=0)
        while (use[t : t + x.durations[job]] + x.demands[job] > x.capacities).any():
            t += 1
        starts[job] = t
        use[t : t + x.durations[job]] += x.demands[job]
    return np.array([starts[job] for job in sorted(starts)])


def solve(x, method="learned", **options):
    return hassle_jax.schedule(x, method, progress=False, **{"repairs": 2000} | options)


def test_repairs_worked_by_hand():
    # Jobs 0, 1 and 2 start together and need 2, 1 and 2 of 3. Job 3 follows job 2.
    problem = Repairs.of(Project([4, 2, 3, 1], [[2], [1], [2], [1]], [3], [[], [], [3], []]))
    first, step = jax.jit(Repairs.start)(problem, 0), jax.jit(Repairs.step)
    assert (first.start[:4].tolist(), first.time, first.over[0]) == ([0, 0, 0, 3], 0, 2)
    assert np.flatnonzero(jax.jit(Repairs.options)(problem, first).allowed).tolist() == [0, 1, 2]
    index = 2 * 5 / 3 + 4 / 3 + 1
    assert jax.jit(utilisation)(problem.jobs, first.start) == pytest.approx(index)

    after = step(problem, first, 2)  # no room at 2, when job 1 ends, but at 4
    assert (after.start[:4].tolist(), after.time) == ([0, 0, 4, 7], NEVER)
    assert jax.jit(Repairs.payoff)(problem, after) == pytest.approx(-8 / index)
    after = step(problem, first, 1)  # the others leave no room until 3, and still clash
    assert (after.start[:4].tolist(), after.time) == ([0, 3, 0, 3], 0)


def test_packing_is_the_serial_scheme():
    for seed in range(30):
        x = odd_project(seed, 20)
        priority = np.zeros(32, np.int32)
        kept = np.argsort(x.order)[x.durations > 0]
        priority[: len(kept)] = kept
        start = np.asarray(jax.jit(pack)(Repairs.of(x).jobs, priority))
        assert all_starts(x, start).tolist() == serial(x, x.order).tolist()


@pytest.mark.parametrize("method", ["learned", "random", "annealing"])
def test_schedules_are_feasible_however_few_the_repairs(method):
    for seed in range(40):
        x, most = odd_project(seed, seed % 31 + 1), [1, 5, 300][seed % 3]
        done = solve(x, method, repairs=most)
        assert not violations(x, done.starts)
        assert done.repairs <= most


def test_small_projects_get_the_optimum_of_all_orders():
    for x in (odd_project(seed, 6) for seed in range(20)):
        every = (serial(x, order) for order in permutations(range(6)))
        assert solve(x).makespan == min((y + x.durations).max() for y in every if y is not None)


def test_projects_at_the_edges():
    assert solve(Project([0, 0], [[1], [1]], [1], [[1], []])).makespan == 0
    assert solve(Project([2, 3], [[], []], [], [[], [0]])).starts.tolist() == [3, 0]
    x = random_project(3)
    long = Project(x.durations * 500_000, x.demands * 500_000, x.capacities * 500_000, x.successors)
    assert solve(long, repairs=15).makespan == 500_000 * solve(x, repairs=15).makespan


@pytest.mark.parametrize("release", [100, 10**10])
def test_a_release_date_shifts_the_whole_schedule(release):
    for x in random_project(1, strength=1), random_project(2, strength=0.1):
        parts = x.durations, x.demands, x.capacities, x.successors
        early, late = solve(x), solve(Project(*parts, release=release))
        assert late.starts.tolist() == (early.starts + release).tolist()
        assert late.repairs == early.repairs
        for name in "makespan", "critical_path", "lower_bound", "release_date":
            assert late.figures()[name] == early.figures()[name] + release
    assert gantt(late.project, late.starts).axes[0].get_xlim()[0] == release


def test_a_late_end_is_reported():
    done = solve(Project([5, 5], [[1], [1]], [1], [[], []], release=100, due=101, horizon=108))
    assert done.figures()["late"] == {"due_date": 9, "horizon": 2}
    assert "110, which is optimal. The schedule is checked and feasible but for the" in str(done)
    assert "It ends 9 after the due date, 101." in str(done)


def test_scheduling_needs_no_cpu_backend(monkeypatch):
    devices = jax.local_devices()

    def without_cpu(backend=None):
        if backend:
            raise RuntimeError(f"Unknown backend {backend}")
        return devices

    monkeypatch.setattr(jax, "local_devices", without_cpu)
    assert solve(Project([2, 3], [[1], [1]], [1], [[], []])).makespan == 5


def test_random_repair_takes_no_temperature():
    with pytest.raises(hassle_jax.InputError, match="takes no temperature"):
        solve(random_project(0), "random", temperature=1)


@pytest.mark.parametrize("weight", [np.inf, 1e20])
def test_a_guide_that_diverged_is_not_written(monkeypatch, tmp_path, weight):
    guide = read_guide()._replace(leaves=np.full_like(read_guide().leaves, weight))
    monkeypatch.setattr(training, "rounds", lambda *_: [SimpleNamespace(guide=guide)])
    with pytest.raises(hassle_jax.InputError, match="diverged"):
        hassle_jax.train_guide([random_project(0)], out=tmp_path / "g.json", cases=1)
    assert not (tmp_path / "g.json").exists()


def test_cores_do_not_change_the_schedule_and_seeds_do():
    x = random_project(1, strength=0.1, factor=1)
    one, two, other = (
        solve(x, **y).starts.tolist() for y in ({"cores": 1}, {"cores": 2}, {"seed": 1})
    )
    assert one == two != other


def test_a_time_limit_is_filled_and_kept(monkeypatch):
    clock = [0.0]

    def attempt(repairs):
        clock[0] += repairs / 1e5
        return search.SearchResult(None, repairs, makespan=-repairs, optimal=False)

    monkeypatch.setattr(search, "perf_counter", lambda: clock[0])
    found = search.search_for(2, 10**9, attempt)
    assert 1.9 < clock[0] < 2.001
    assert -found.makespan > 0.75 * found.repairs
    assert search.search_for(2, 500, attempt).repairs == 500


def test_a_wide_project_compiles_too():
    x = Project([1] * 250, np.ones((250, 16)), [2] * 16, [[]] * 250)
    assert solve(x, repairs=10).makespan == 125


def test_the_shipped_guide_beats_blind_repair():
    projects = [random_project(seed) for seed in range(500, 560)]
    learned, random, annealing = (
        sum(solve(x, method, repairs=50).makespan for x in projects)
        for method in ("learned", "random", "annealing")
    )
    assert learned < 0.99 * min(random, annealing)


@pytest.mark.slow
def test_a_guide_is_trained_on_a_folder_and_used(cli):
    Path("mine").mkdir()
    for seed in range(10):
        Path(f"mine/$_{seed}$.SM").write_text(format_project(random_project(seed)))
    Path("notes.json").write_text("{}")
    assert "is not a guide" in cli("train-guide mine --out notes.json").stderr
    assert "is not a guide" in cli("schedule mine/$_0$.SM --guide notes.json").stderr
    assert Path("notes.json").read_text() == "{}"

    done = cli("train-guide mine --out g.json --cases 60 --set explore.rounds=4 --json")
    assert (json.loads(done.stdout)["trained_on"], json.loads(done.stdout)["held_out"]) == (8, 2)
    unseen = [random_project(seed) for seed in range(500, 560)]
    learned = sum(solve(x, guide="g.json", repairs=50).makespan for x in unseen)
    assert learned < sum(solve(x, "random", repairs=50).makespan for x in unseen)

    done = json.loads(cli("schedule mine/$_0$.SM --guide g.json --repairs 1k --json").stdout)
    assert not violations(random_project(0), done["starts"])
    assert done["makespan"] == done["starts"][-1]
    assert Path(done["picture"]).read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("schedule absent.sm", "Cannot read absent.sm"),
        ("schedule x.sm --out x.sm", "should end in .png"),
        ("schedule x.sm --repairs 0", "repairs = 0"),
        ("schedule x.sm --seconds nan", "seconds = nan"),
        ("schedule x.sm --seconds inf", "seconds = inf"),
        ("schedule x.sm --cores 0", "cores = 0"),
        ("schedule x.sm --out x.png --no-chart", "--no-chart draws none"),
        ("schedule x.sm --method random --guide x.sm", "takes no guide"),
        ("train-guide x.sm --out g.json", "not a folder with .sm files"),
        ("train-guide . --out g.json", "nothing to learn"),
        ("fit maze --fitter lp", "Unknown fitter"),
        ("fit maze --set explore.episodes=65536 --start 1 --start 2 --start 3 --start 4", "limit"),
        ("fit maze --start 100", "They are 0 to 99"),
        ("fit maze --set width=3", "Did you mean 'fitter.width'"),
        ("fit maze --fitter tree-supervised --set fitter.supervised=0", "should be positive"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, command, message):
    Path("x.sm").write_text(format_project(random_project(0, strength=1)))
    result = cli(command)
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert [x.name for x in Path().iterdir()] == ["x.sm"]
