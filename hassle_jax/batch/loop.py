"""The incremental batch loop: explore with a value function, fit a new one, and repeat."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Annotated, NamedTuple

import jax
import numpy as np
from pydantic import Field

from envs_jax._config.errors import InputError
from envs_jax._config.settings import Fraction, Settings
from envs_jax.paths.interface import Problem
from hassle_jax.batch.exploration import NO_ACTION, NOT_FINITE, EpisodePlan, Step, explore
from hassle_jax.batch.graph import Trajectory, TransitionGraph
from hassle_jax.batch.interface import Batch, Fitter, ValueFunction

MAX_SPARE_STEPS = 400_000  # transitions that are stored beyond those of the batch
MAX_STEPS = 2 * 10**7  # of one problem in one round
DIVERGED = (
    "The fit diverged: it gave NaN or infinity. Check the features and the fitter's settings."
)


class ExploreSettings(Settings):
    rounds: Annotated[
        int, Field(ge=1, le=10_000, description="Rounds of exploring and fitting.")
    ] = 20
    episodes: Annotated[
        int, Field(ge=2, le=65_536, description="Episodes per start and round.")
    ] = 256
    trails: Annotated[
        int,
        Field(
            ge=0,
            le=64,
            description="On-policy episodes per start and round whose states join the batch.",
        ),
    ] = 2
    memory: Annotated[int, Field(ge=1, description="Rounds for which those are kept.")] = 20
    epsilon: Annotated[
        Fraction, Field(description="The most that an episode's epsilon can be.")
    ] = 1
    hold: Annotated[
        int, Field(ge=1, le=10_000, description="Most steps for which a random action repeats.")
    ] = 10
    adopt: Annotated[
        bool,
        Field(description="Keep the best paths, or else judge actions by greedy play."),
    ] = True
    reward_unit: Annotated[
        float,
        Field(ge=0, le=1e30, description="The scale of the rewards. With 0 it is measured."),
    ] = 0

    @property
    def per_start(self) -> int:
        """Episodes per start. At least half of them branch off a known trajectory."""
        return max(self.episodes, 2 * self.trails)


class Round(NamedTuple):
    guide: ValueFunction
    greedy: float  # its mean return from the training starts
    known: float  # that of the best known paths
    fit_seconds: float
    random: float  # the mean return of random play


def rounds(
    problems: Sequence[Problem],
    starts: Sequence[int],
    fitter: Fitter,
    settings: ExploreSettings,
    seed: int,
    cores: int = 1,
) -> Iterator[Round]:
    """Trains one value function for all the problems, from the same starts in each."""
    if (steps := max(x.horizon for x in problems) * len(starts) * settings.per_start) > MAX_STEPS:
        raise InputError(
            f"A round could take {steps:,} steps, and the limit is {MAX_STEPS:,}. "
            "Use fewer starts, or lower explore.episodes."
        )
    explorers = [
        Explorer(
            x, starts, settings, np.random.default_rng([seed, i]), MAX_SPARE_STEPS // len(problems)
        )
        for i, x in enumerate(problems)
    ]
    with ThreadPoolExecutor(cores) as pool:
        batches = list(pool.map(Explorer.explore, explorers, [None] * len(explorers)))
        random = float(np.mean([x.mean_return for x in explorers]))
        for _ in range(settings.rounds):
            batch, began = Batch.join(batches), perf_counter()
            batch = batch._replace(unit=settings.reward_unit or batch.typical_reward())
            value_fn = jax.block_until_ready(fitter.fit(batch, seed))
            seconds = perf_counter() - began
            if any(np.isnan(x).any() for x in jax.tree.leaves(value_fn)):
                raise InputError(DIVERGED)
            batches = list(pool.map(Explorer.explore, explorers, [value_fn] * len(explorers)))
            greedy, known = np.mean([(x.greedy, x.known) for x in explorers], axis=0).tolist()
            yield Round(value_fn, greedy, known, seconds, random)


def greedy_episodes(
    problem: Problem, value_fn: ValueFunction, starts: Sequence[int]
) -> tuple[np.ndarray, Step]:
    """The returns, and the steps by time and start."""
    ones = np.ones(len(starts), np.int32)
    paths = np.zeros((len(starts), problem.horizon), np.int32)
    plans = EpisodePlan._make(
        [np.array(starts, np.int32), paths, -ones, np.float32(0 * ones), ones]
    )
    log, payoff = _play(problem, value_fn, plans, np.uint32(0))
    return np.asarray(log.reward).sum(axis=0, dtype=float) + payoff, log


def _play(
    problem: Problem, value_fn: ValueFunction | None, plans: EpisodePlan, seed: np.uint32
) -> tuple[Step, np.ndarray]:
    """`explore`, as NumPy arrays. A number that is not finite would spoil every later fit."""
    log, payoff = jax.device_get(explore(problem, value_fn, plans, seed))
    features = (
        log.features if np.isfinite(log.features).all() else log.features[log.action != NO_ACTION]
    )
    for name, numbers in ("reward", log.reward), ("feature", features), ("payoff", payoff):
        if not np.isfinite(numbers).all():
            raise InputError(f"The problem gave a {name} that is NaN or infinite.")
    if (log.action == NOT_FINITE).any():
        raise InputError(DIVERGED)
    return log, payoff


class Explorer:
    """Explores one problem."""

    def __init__(
        self,
        problem: Problem,
        starts: Sequence[int],
        settings: ExploreSettings,
        rng: np.random.Generator,
        capacity: int,
    ) -> None:
        self.device = jax.default_device.value  # other threads do not inherit it
        self.problem = jax.device_put(problem, self.device)
        self.starts, self.settings = list(starts), settings
        self.rng, self.capacity, self.graph = rng, capacity, TransitionGraph()
        self.trajectories = list[Trajectory]()
        self.on_policy = list[Trajectory]()
        self.batches = list[Batch]()

    def explore(self, value_fn: ValueFunction | None) -> Batch:
        x, count, plans = self.settings, len(self.starts), self._plans()
        seed = self.rng.integers(2**32, dtype=np.uint32)
        with jax.default_device(self.device):
            log, payoff = _play(self.problem, value_fn, plans, seed)
        self.graph = self.graph if x.adopt else TransitionGraph(adopt=False)
        episodes = self.graph.add(np.asarray(plans.start), log, payoff)
        returns = log.reward.sum(axis=0, dtype=float) + payoff
        self.greedy, self.mean_return = returns[:count].mean(), returns.mean()
        self.known = np.mean(list(map(self.graph.best_return, self.starts)))
        if x.adopt:
            new = count * x.trails
            self.on_policy = (episodes[:new] + self.on_policy)[: new * x.memory]
            self.trajectories = [*map(self.graph.best_path, self.starts), *self.on_policy]
            return self.graph.batch(self.trajectories, self.capacity)
        # The next round's greedy episodes are not known yet, but will be about as long as these.
        self.trajectories = [
            y._replace(actions=np.full_like(y.actions, NO_ACTION)) for y in episodes[:count]
        ]
        self.batches = [self.graph.batch(episodes[:count], 0), *self.batches[: x.memory - 1]]
        return Batch.join(self.batches)

    def _plans(self) -> EpisodePlan:
        """The first episodes follow no path, and the very first from each start is greedy."""
        x, rng, count = self.settings, self.rng, len(self.starts)
        on_policy = count * max(x.trails, 1)
        total = count * x.per_start
        start = np.resize(self.starts, total).astype(np.int32)
        branch_at = np.full(total, -1, np.int32)
        path = np.full((total, self.problem.horizon), NO_ACTION, np.int32)
        epsilon = rng.random(total)
        if trajectories := self.trajectories:
            for episode, i in enumerate(
                rng.integers(len(trajectories), size=total - on_policy), on_policy
            ):
                start[episode], _, actions = trajectories[i]
                path[episode, : len(actions)] = actions
                branch_at[episode] = rng.random() * len(actions)
        epsilon[:count], epsilon[on_policy:] = 0, epsilon[on_policy:] ** 2
        hold = rng.integers(x.hold, size=total, dtype=np.int32) + 1
        return EpisodePlan._make([start, path, branch_at, np.float32(x.epsilon * epsilon), hold])
