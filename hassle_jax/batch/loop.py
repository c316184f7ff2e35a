"""The incremental batch loop: explore with the guide, fit a new one, and repeat."""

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
from hassle_jax.batch.exploration import OVER, UNRATED, Plan, Step, explore
from hassle_jax.batch.interface import Batch, Fitter, Guide
from hassle_jax.batch.paths import Paths, Trail

ROOM = 400_000  # steps that are remembered beyond those of the batch
MOST_STEPS = 2 * 10**7  # of one problem in one round
DIVERGED = (
    "The fit diverged: it gave NaN or infinity. Check the features and the fitter's settings."
)


class Exploring(Settings):
    rounds: Annotated[int, Field(ge=1, le=10_000, description="Of exploring and fitting.")] = 20
    episodes: Annotated[int, Field(ge=2, le=65_536, description="Per start and round.")] = 256
    trails: Annotated[
        int,
        Field(
            ge=0,
            le=64,
            description="Episodes per start and round whose states are fitted too.",
        ),
    ] = 2
    memory: Annotated[int, Field(ge=1, description="Rounds for which they are kept.")] = 20
    epsilon: Annotated[Fraction, Field(description="Each episode draws its own, up to this.")] = 1
    hold: Annotated[
        int, Field(ge=1, le=10_000, description="Most steps that a random action is held.")
    ] = 10
    adopt: Annotated[
        bool,
        Field(description="Keep the best paths, or else judge actions by greedy play."),
    ] = True
    reward_unit: Annotated[
        float,
        Field(ge=0, le=1e30, description="Fitters count rewards in it. With 0 it is measured."),
    ] = 0

    @property
    def lanes(self) -> int:
        """Episodes per start. At least half of them branch off a trail."""
        return max(self.episodes, 2 * self.trails)


class Round(NamedTuple):
    guide: Guide
    greedy: float  # its mean return from the training starts
    known: float  # that of the best known paths
    fit_seconds: float
    random: float  # the mean return of random play


def rounds(
    problems: Sequence[Problem],
    starts: Sequence[int],
    fitter: Fitter,
    settings: Exploring,
    seed: int,
    cores: int = 1,
) -> Iterator[Round]:
    """Trains one guide for all the problems, from the same starts in each."""
    if (steps := max(x.horizon for x in problems) * len(starts) * settings.lanes) > MOST_STEPS:
        raise InputError(
            f"A round could take {steps:,} steps, and the limit is {MOST_STEPS:,}. "
            "Use fewer starts, or lower explore.episodes."
        )
    scouts = [
        Scout(x, starts, settings, np.random.default_rng([seed, i]), ROOM // len(problems))
        for i, x in enumerate(problems)
    ]
    with ThreadPoolExecutor(cores) as pool:
        batches = list(pool.map(Scout.explore, scouts, [None] * len(scouts)))
        random = float(np.mean([x.played for x in scouts]))
        for _ in range(settings.rounds):
            batch, began = Batch.join(batches), perf_counter()
            batch = batch._replace(unit=settings.reward_unit or batch.typical_reward())
            guide = jax.block_until_ready(fitter.fit(batch, seed))
            seconds = perf_counter() - began
            if any(np.isnan(x).any() for x in jax.tree.leaves(guide)):
                raise InputError(DIVERGED)
            batches = list(pool.map(Scout.explore, scouts, [guide] * len(scouts)))
            greedy, known = np.mean([(x.greedy, x.known) for x in scouts], axis=0).tolist()
            yield Round(guide, greedy, known, seconds, random)


def greedy_episodes(
    problem: Problem, guide: Guide, starts: Sequence[int]
) -> tuple[np.ndarray, Step]:
    """The returns, and the steps by time and start."""
    ones = np.ones(len(starts), np.int32)
    paths = np.zeros((len(starts), problem.horizon), np.int32)
    plans = Plan._make([np.array(starts, np.int32), paths, -ones, np.float32(0 * ones), ones])
    log, payoff = _play(problem, guide, plans, np.uint32(0))
    return np.asarray(log.reward).sum(axis=0, dtype=float) + payoff, log


def _play(
    problem: Problem, guide: Guide | None, plans: Plan, seed: np.uint32
) -> tuple[Step, np.ndarray]:
    """`explore`, as NumPy arrays. A number that is not finite would spoil every later fit."""
    log, payoff = jax.device_get(explore(problem, guide, plans, seed))
    features = log.features if np.isfinite(log.features).all() else log.features[log.action != OVER]
    for name, numbers in ("reward", log.reward), ("feature", features), ("payoff", payoff):
        if not np.isfinite(numbers).all():
            raise InputError(f"The problem gave a {name} that is NaN or infinite.")
    if (log.action == UNRATED).any():
        raise InputError(DIVERGED)
    return log, payoff


class Scout:
    """Explores one problem."""

    def __init__(
        self,
        problem: Problem,
        starts: Sequence[int],
        settings: Exploring,
        rng: np.random.Generator,
        room: int,
    ) -> None:
        self.device = jax.default_device.value  # other threads do not inherit it
        self.problem = jax.device_put(problem, self.device)
        self.starts, self.settings = list(starts), settings
        self.rng, self.room, self.paths = rng, room, Paths()
        self.trails, self.own, self.batches = list[Trail](), list[Trail](), list[Batch]()

    def explore(self, guide: Guide | None) -> Batch:
        x, count, plans = self.settings, len(self.starts), self._plans()
        seed = self.rng.integers(2**32, dtype=np.uint32)
        with jax.default_device(self.device):
            log, payoff = _play(self.problem, guide, plans, seed)
        self.paths = self.paths if x.adopt else Paths(adopt=False)
        episodes = self.paths.add(np.asarray(plans.start), log, payoff)
        returns = log.reward.sum(axis=0, dtype=float) + payoff
        self.greedy, self.played = returns[:count].mean(), returns.mean()
        self.known = np.mean(list(map(self.paths.best_return, self.starts)))
        if x.adopt:
            self.own = (episodes[: count * x.trails] + self.own)[: count * x.trails * x.memory]
            self.trails = [*map(self.paths.best_trail, self.starts), *self.own]
            return self.paths.batch(self.trails, self.room)
        # The next guide's episodes are not known yet, but will be about as long as these.
        self.trails = [y._replace(actions=np.full_like(y.actions, OVER)) for y in episodes[:count]]
        self.batches = [self.paths.batch(episodes[:count], 0), *self.batches[: x.memory - 1]]
        return Batch.join(self.batches)

    def _plans(self) -> Plan:
        """The first episodes are the guide's own, and the very first from each start is greedy."""
        x, rng, count = self.settings, self.rng, len(self.starts)
        own = count * max(x.trails, 1)
        lanes = count * x.lanes
        start, leave = np.resize(self.starts, lanes).astype(np.int32), np.full(lanes, -1, np.int32)
        path, epsilon = np.full((lanes, self.problem.horizon), OVER, np.int32), rng.random(lanes)
        if trails := self.trails:
            for lane, i in enumerate(rng.integers(len(trails), size=lanes - own), own):
                start[lane], _, actions = trails[i]
                path[lane, : len(actions)], leave[lane] = actions, rng.random() * len(actions)
        epsilon[:count], epsilon[own:] = 0, epsilon[own:] ** 2
        hold = rng.integers(x.hold, size=lanes, dtype=np.int32) + 1
        return Plan._make([start, path, leave, np.float32(x.epsilon * epsilon), hold])
