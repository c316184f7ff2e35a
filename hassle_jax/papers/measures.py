"""The quantities that claims are about. An experiment's file names them, and their arguments.

Every run is passed as a `Behaviour`, and a level is in its scale. `by` means in the last sixth of
that many steps.
"""

import numpy as np
from scipy import stats

from envs_jax.office import exact
from envs_jax.office.layout import GOAL_CELL, fields
from hassle_jax.analysis import statistics
from hassle_jax.analysis.bootstrap import bootstrap
from hassle_jax.analysis.statistics import CONFIDENCE, Estimate
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.trained.behaviour import Behaviour

SPECIALIST = 0.8  # a subpolicy is the specialist for a job if it takes this share of its steps
NEVER = 1e30  # quantiles cannot interpolate between infinities
SMOOTHING = 50_000  # steps over which a level must hold to count as reached


def states(run: Behaviour) -> Estimate:
    return _known(exact.count_states(run.layout))


def random_walk(run: Behaviour) -> Estimate:
    settings = run.run.config.settings
    return _known(
        exact.random_walk_success(run.layout, settings["env.slip"], settings["env.timeout"])
    )


def distinct_positions(run: Behaviour) -> Estimate:
    """The share of cells whose four distances are their own."""
    return _known(
        (np.unique(run.layout.distance, axis=0, return_counts=True)[1] == 1).sum()
        / len(run.layout.distance)
    )


def hlo_count(run: Behaviour) -> Estimate:
    return statistics.median(np.array([len(set(hlos)) - 1 for hlos in run.hlos]))


def field_count(run: Behaviour) -> Estimate:
    return statistics.median(np.array([fields(run.layout, hlos).max() for hlos in run.hlos]))


def mean_level(run: Behaviour, by: int) -> Estimate:
    return bootstrap(np.mean, run.levels(by))


def median_level(run: Behaviour, by: int) -> Estimate:
    return statistics.median(run.levels(by))


def best_level(run: Behaviour) -> Estimate:
    """The median over seeds of the best level that each ever held."""
    spans = statistics.pooled(run.run.curves, SMOOTHING)
    return statistics.median(run.scale.values(spans).min(axis=1))


def over_optimum(run: Behaviour, by: int) -> Estimate:
    return statistics.median(run.levels(by) / statistics.optimum(run.run))


def share_above(run: Behaviour, times: float, by: int) -> Estimate:
    """The share of seeds above so many times the optimum."""
    return _share(run.levels(by) / statistics.optimum(run.run) > times)


def share_diverged(run: Behaviour) -> Estimate:
    return _share(np.isin(run.run.curves.seed, run.run.facts.diverged_seeds))


def maps_within(*runs: Behaviour, times: float, by: int) -> Estimate:
    """The share of runs whose median is within so many times its map's optimum."""
    return _share(np.array([over_optimum(run, by).value <= times for run in runs]))


def worth(*runs: Behaviour) -> Estimate:
    """The geometric mean of the medians of the first half of the runs, over that of the second."""

    def ratio(*samples: np.ndarray, axis: int) -> np.ndarray:
        without, with_it = np.split(np.log([np.median(x, axis=axis) for x in samples]), 2)
        return np.exp((without - with_it).mean(axis=0))

    return bootstrap(ratio, *(x.levels() for x in runs))


def level_ratio(run: Behaviour, *others: Behaviour, by: int) -> Estimate:
    """The best median among `others`, over that of `run`."""

    def ratio(ours: np.ndarray, *theirs: np.ndarray, axis: int) -> np.ndarray:
        return np.min([np.median(x, axis=axis) for x in theirs], axis=0) / np.median(
            ours, axis=axis
        )

    return bootstrap(ratio, *(x.levels(by) for x in (run, *others)))


def success_rate(run: Behaviour, by: int) -> Estimate:
    """The mean over seeds of the share of episodes that reach the goal."""
    window = statistics.last_sixth(run.run.curves, by)
    return bootstrap(np.mean, (window.goals / np.maximum(window.episodes, 1))[:, 0])


def share_within(run: Behaviour, level: float, by: int) -> Estimate:
    return _share(run.levels(by) <= level)


def time_ratio(run: Behaviour, other: Behaviour, level: float) -> Estimate:
    """The median number of steps until `other` reaches a level, over that of `run`.

    It is NaN if either median run never does.
    """

    def ratio(ours: np.ndarray, theirs: np.ndarray, axis: int) -> np.ndarray:
        a, b = np.median(ours, axis=axis), np.median(theirs, axis=axis)
        return np.where(a > NEVER / 4, 0, b / a)

    times = [_steps_until(x, level) for x in (run, other)]
    if max(map(np.median, times)) > NEVER / 4:
        return Estimate._make([np.nan, np.nan, np.nan, CONFIDENCE])
    estimate = bootstrap(ratio, *times)
    return estimate._replace(high=np.where(estimate.high > 1e9, np.inf, estimate.high))


def room_specialist(run: Behaviour) -> Estimate:
    """The share of seeds with one specialist for the rooms."""
    return _share_of_learners(run, _specialist(run, run.in_room) >= 0)


def room_specialist_only(run: Behaviour) -> Estimate:
    """The share of seeds whose room specialist also spends most of its own steps in rooms."""
    active = run.steps.subpolicy == _specialist(run, run.in_room)[:, None]
    return _share_of_learners(
        run, (active & run.in_room).sum(axis=1) > SPECIALIST * active.sum(axis=1)
    )


def corridor_specialists(run: Behaviour) -> Estimate:
    """The share of seeds that leave the corridor to other subpolicies than the rooms' favourite."""
    favourite = _usage(run, run.in_room).argmax(axis=1)
    others = 1 - _usage(run, ~run.in_room)[np.arange(len(favourite)), favourite]
    return _share_of_learners(run, others >= SPECIALIST)


def goal_specialist(run: Behaviour) -> Estimate:
    """The share of seeds with a specialist for the goal that is no other job's favourite."""
    specialist = _specialist(run, run.steps.cell == GOAL_CELL)
    jobs = run.in_room, ~run.in_room & (run.steps.subgoal != GOAL_HLO)
    distinct = np.all([specialist != _usage(run, job).argmax(axis=1) for job in jobs], axis=0)
    return _share_of_learners(run, (specialist >= 0) & distinct)


def generalists(run: Behaviour) -> Estimate:
    """The share of seeds in which one subpolicy is the specialist for two starting HLOs or more."""
    starts = (run.steps.start == hlo for hlo in range(run.run.config.settings["agent.hlos"]))
    owners = np.sort([_specialist(run, job) for job in starts], axis=0)
    return _share_of_learners(run, ((owners[1:] == owners[:-1]) & (owners[1:] >= 0)).any(axis=0))


def tells_apart(run: Behaviour, hlo: int, subgoals: list[int]) -> Estimate:
    """The share of seeds that mostly choose `subgoals` in one HLO's fields, in reading order."""
    right = [
        2 * (choices & (run.steps.subgoal == subgoal)).sum(axis=1) > choices.sum(axis=1)
        for choices, subgoal in zip(_choices_by_field(run, hlo), subgoals, strict=True)
    ]
    return _share_of_learners(run, np.all(right, axis=0))


def switches_subpolicy(run: Behaviour, hlo: int) -> Estimate:
    """The share of seeds whose favourite subpolicy differs between one HLO's two fields."""
    first, second = (_usage(run, job).argmax(axis=1) for job in _choices_by_field(run, hlo))
    return _share_of_learners(run, first != second)


def _choices_by_field(run: Behaviour, hlo: int) -> list[np.ndarray]:
    """For each field of a label, bool[seeds, steps]: an attempt starts there, under that HLO."""
    area, steps = fields(run.layout, run.layout.label), run.steps
    before = np.roll(area[steps.cell], 1, axis=1)  # where the step before ended
    begun = (steps.duration == 1) & (steps.start == hlo)
    return [begun & (before == field) for field in np.unique(area[run.layout.label == hlo])]


def _share_of_learners(run: Behaviour, events: np.ndarray) -> Estimate:
    """A failed seed counts against: whatever it does is not a skill."""
    return _share(events & ~statistics.failed(run.run, statistics.last_sixth(run.run.curves))[:, 0])


def _known(value: float) -> Estimate:
    return Estimate(np.asarray(value), np.asarray(value), np.asarray(value), 1)


def _share(events: np.ndarray) -> Estimate:
    """With the Clopper-Pearson interval."""
    low, high = stats.binomtest(int(events.sum()), len(events)).proportion_ci(CONFIDENCE)
    return Estimate(np.asarray(events.mean()), low, high, CONFIDENCE)


def _steps_until(run: Behaviour, level: float) -> np.ndarray:
    spans = statistics.pooled(run.run.curves, SMOOTHING)
    return np.where(run.scale.reached(spans, level), spans.end, NEVER).min(axis=1)


def _usage(run: Behaviour, job: np.ndarray) -> np.ndarray:
    """f64[seeds, subpolicies], the share of a job's steps that each subpolicy takes."""
    count = run.run.config.settings["agent.subpolicies"]
    taken = [
        np.bincount(who, doing, count) for who, doing in zip(run.steps.subpolicy, job, strict=True)
    ]
    return np.array(taken) / np.maximum(job.sum(axis=1, keepdims=True), 1)


def _specialist(run: Behaviour, job: np.ndarray) -> np.ndarray:
    """Each seed's specialist for a job, or -1."""
    usage = _usage(run, job)
    return np.where(usage.max(axis=1) >= SPECIALIST, usage.argmax(axis=1), -1)
