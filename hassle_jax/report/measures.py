"""The quantities that claims are about. An experiment's file names them, and their arguments.

Every run is passed as a `Behaviour`. `by` means in the last sixth of that many steps.
"""

import numpy as np
from scipy import stats

from envs_jax.office import exact
from envs_jax.office.layout import GOAL_CELL
from hassle_jax.report import statistics
from hassle_jax.report.behaviour import Behaviour, fields
from hassle_jax.report.bootstrap import bootstrap
from hassle_jax.report.statistics import CONFIDENCE, Estimate

SPECIALIST = 0.8  # a subpolicy is the specialist for a job if it takes this share of its steps
SMOOTHING = 100_000  # steps over which a level must hold to count as reached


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
    return bootstrap(np.median, np.array([len(set(hlos)) - 1 for hlos in run.hlos]))


def field_count(run: Behaviour) -> Estimate:
    return bootstrap(np.median, np.array([fields(run.layout, hlos).max() for hlos in run.hlos]))


def mean_level(run: Behaviour, by: int) -> Estimate:
    return bootstrap(np.mean, _levels(run, by))


def median_level(run: Behaviour, by: int) -> Estimate:
    return bootstrap(np.median, _levels(run, by))


def over_optimum(run: Behaviour, by: int) -> Estimate:
    return bootstrap(np.median, _levels(run, by) / run.run.facts.optimal_steps)


def level_ratio(run: Behaviour, *others: Behaviour, by: int) -> Estimate:
    """The best median among `others`, over that of `run`."""

    def ratio(ours: np.ndarray, *theirs: np.ndarray, axis: int) -> np.ndarray:
        return np.min([np.median(x, axis=axis) for x in theirs], axis=0) / np.median(
            ours, axis=axis
        )

    return bootstrap(ratio, *(_levels(x, by) for x in (run, *others)))


def success_rate(run: Behaviour, by: int) -> Estimate:
    """The mean over seeds of the share of episodes that reach the goal."""
    window = statistics.last_sixth(run.run.curves, by)
    return bootstrap(np.mean, (window.goals / np.maximum(window.episodes, 1))[:, 0])


def share_within(run: Behaviour, level: float, by: int) -> Estimate:
    return _share(_levels(run, by) <= level)


def time_ratio(run: Behaviour, other: Behaviour, level: float) -> Estimate:
    """The median number of steps until `other` reaches a level, over that of `run`.

    It is infinite if the median run of `other` never does, and undefined if that of `run` does not.
    """
    times = [_steps_until(x, level) for x in (run, other)]
    if np.isinf(np.median(times[0])):
        return _known(np.nan)
    # Quantiles cannot interpolate between infinities, so a huge number stands in for never.
    ratio = bootstrap(
        lambda a, b, axis: np.median(b, axis=axis) / np.median(a, axis=axis),
        *np.minimum(times, 1e30),
    )
    return Estimate._make([*(np.where(x > 1e9, np.inf, x) for x in ratio[:3]), ratio.confidence])


def room_specialist(run: Behaviour) -> Estimate:
    """The share of seeds with one specialist for the rooms."""
    return _share(_specialist(run, run.rooms[run.steps.cell] > 0) >= 0)


def room_specialist_only(run: Behaviour) -> Estimate:
    """The share of seeds whose room specialist also spends most of its own steps in rooms."""
    in_room = run.rooms[run.steps.cell] > 0
    active = run.steps.subpolicy == _specialist(run, in_room)[:, None]
    return _share((active & in_room).sum(axis=1) > SPECIALIST * active.sum(axis=1))


def corridor_specialists(run: Behaviour) -> Estimate:
    """The share of seeds that reach the goal with other subpolicies than the rooms' favourite."""
    in_room = run.rooms[run.steps.cell] > 0
    favourite = _usage(run, in_room).argmax(axis=1)
    others = 1 - _usage(run, ~in_room)[np.arange(len(favourite)), favourite]
    return _share((others >= SPECIALIST) & (run.steps.cell == GOAL_CELL).any(axis=1))


def goal_specialist(run: Behaviour) -> Estimate:
    """The share of seeds with one specialist for the steps onto the goal."""
    return _share(_specialist(run, run.steps.cell == GOAL_CELL) >= 0)


def tells_apart(run: Behaviour, hlo: int, subgoals: list[int]) -> Estimate:
    """The share of seeds that mostly choose `subgoals` in one HLO's fields, in reading order."""
    area, steps = fields(run.layout, run.layout.label), run.steps
    # An attempt starts from the cell that the step before it ended on.
    before = np.roll(area[steps.cell], 1, axis=1)
    right = np.ones(len(steps.cell), bool)
    for field, subgoal in zip(np.unique(area[run.layout.label == hlo]), subgoals, strict=True):
        choices = (steps.duration == 1) & (steps.start == hlo) & (before == field)
        right &= 2 * (choices & (steps.subgoal == subgoal)).sum(axis=1) > choices.sum(axis=1)
    return _share(right)


def _known(value: float) -> Estimate:
    return Estimate(np.asarray(value), np.asarray(value), np.asarray(value), 1)


def _share(events: np.ndarray) -> Estimate:
    """With the Clopper-Pearson interval."""
    low, high = stats.binomtest(int(events.sum()), len(events)).proportion_ci(CONFIDENCE)
    return Estimate(np.asarray(events.mean()), low, high, CONFIDENCE)


def _levels(run: Behaviour, by: int) -> np.ndarray:
    return statistics.last_sixth(run.run.curves, by).steps_per_goal[:, 0]


def _steps_until(run: Behaviour, level: float) -> np.ndarray:
    spans = statistics.pooled(run.run.curves, SMOOTHING)
    return np.where((spans.steps_per_goal <= level) & (spans.goals > 0), spans.end, np.inf).min(
        axis=1
    )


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
