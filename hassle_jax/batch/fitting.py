"""One run of the incremental batch loop, and how its greedy policy does from every start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Annotated, Any

import jax
import numpy as np
from pydantic import BaseModel, Field

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up, override, validate
from envs_jax.paths.interface import Problem
from hassle_jax.analysis.text import aligned
from hassle_jax.batch.exploration import Step
from hassle_jax.batch.interface import Fitter, ValueFunction
from hassle_jax.batch.loop import ExploreSettings, Round, greedy_episodes, rounds
from hassle_jax.batch.presets import PROBLEMS, named_fitter
from hassle_jax.common.progress import progress_bar
from hassle_jax.plots.saving import save_picture
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import cached_on_disk

TRAINING_STARTS = 3
SHORTFALL = 0.25  # of the way from random play to the best known paths; beyond it, a fit failed


class Request(BaseModel):
    starts: list[Annotated[int, Field(ge=0)]] | None = Field(min_length=1)
    seed: int = Field(ge=0, lt=2**31)


@dataclass(frozen=True, eq=False, repr=False)
class Fitted:
    """The value function of the best round, and its greedy episodes. It prints as a summary."""

    problem: Problem
    guide: ValueFunction  # the value function; `guide.scores(problem.options(state))` rates actions
    starts: list[int]  # the training starts
    returns: np.ndarray  # the greedy policy's return from every start
    optimum: np.ndarray | None  # the optimal returns, if the problem has `optimum()`
    episodes: Step  # those episodes: `action`, `reward` and `features` by step and start
    rounds: list[Round]  # each with its `guide`, its `greedy` return, and the best `known` one
    seconds: float

    @property
    def regret(self) -> float | None:
        """The optimal return minus the greedy policy's, averaged over all starts."""
        return None if self.optimum is None else float((self.optimum - self.returns).mean())

    @property
    def failed(self) -> bool:
        """Whether the policy is far from the best known paths, even from the training starts."""
        last, earned = self.rounds[-1], self.returns[self.starts].mean()
        rounding = 1e-6 * abs(last.known)
        return bool(last.known - earned > SHORTFALL * abs(last.known - last.random) + rounding)

    def figures(self) -> dict[str, Any]:
        """What `--json` prints."""
        return {
            "mean_return": float(self.returns.mean()),
            "optimum": None if self.optimum is None else float(self.optimum.mean()),
            "regret": self.regret,
            "training_return": float(self.returns[self.starts].mean()),
            "best_known_training_return": self.rounds[-1].known,
            "failed": self.failed,
            "seconds": self.seconds,
            "fit_seconds": sum(x.fit_seconds for x in self.rounds),
        }

    def draw(self, out: str | Path) -> None:
        """Draws the episodes over the first two features, into a PNG, PDF or SVG file."""
        from hassle_jax.batch.pictures import episodes  # matplotlib is slow to import

        save_picture(episodes(self), out)

    def __repr__(self) -> str:
        head = f"Trained from {len(self.starts)} of {len(self.returns)} starts."
        form = ",.2f" if np.abs(self.returns).max() >= 1 else ".3g"
        rows = [
            [f"  {name.replace('_', ' ')}", format(x, ",.2f" if "seconds" in name else form)]
            for name, x in self.figures().items()
            if isinstance(x, float)
        ]
        failure = (
            "\nThe fit failed: even from its training starts, the policy falls far short of the "
            "best known paths. Try another fitter, or other settings."
        )
        return f"{head}\n{aligned(rows)}{failure if self.failed else ''}"


def fit_values(
    problem: str | Problem = "maze",
    fitter: str | Fitter = "lp-advantage",
    *,
    starts: Sequence[int] | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    progress: bool = True,
) -> Fitted:
    """Explores and fits in turn, and then tries the greedy policy from every start.

    Args:
        problem: `maze`, `mountain-car`, or your own `Problem`.
        fitter: A name, or your own object with `fit(batch, seed)`.
        starts: The numbers of the training starts. By default three, evenly spread.
        settings: Changes by path, such as `fitter.width` and `explore.rounds`.
        seed: For exploring and fitting. It also picks the maze.
        device, progress: As for `train`.
    """
    began, exploring, changes = perf_counter(), ExploreSettings(), dict[str, dict[str, Any]]()
    request = validate(Request, {"starts": starts, "seed": seed})
    place = Placement.choose(device).devices[0]
    if isinstance(problem, str):
        make, exploring, changes = look_up("problem", problem.lower(), PROBLEMS)
        with jax.default_device(place):
            problem = make(request.seed)
    fitter = named_fitter(fitter.lower(), changes) if isinstance(fitter, str) else fitter
    groups = {"explore": exploring} | ({"fitter": fitter} if isinstance(fitter, BaseModel) else {})
    chosen: dict[str, Any] = {"fitter": fitter} | override(groups, settings or {})
    with cached_on_disk(), jax.default_device(place):
        placed = jax.device_put(problem, place)
        exploring, starts = chosen["explore"], _starts(placed, request.starts)
        each = rounds([placed], starts, chosen["fitter"], exploring, request.seed)
        done = list(
            progress_bar(each, total=exploring.rounds, delay=2, leave=False, disable=not progress)
        )
        guide = max(reversed(done), key=lambda x: x.greedy).guide
        returns, episodes = greedy_episodes(placed, guide, range(problem.starts))
        optimum = problem.optimum() if hasattr(problem, "optimum") else None
    return Fitted(problem, guide, starts, returns, optimum, episodes, done, perf_counter() - began)


def _starts(problem: Problem, given: Sequence[int] | None) -> list[int]:
    """Of those from which there is something to do."""
    (usable,) = np.nonzero(_can_act(problem, np.arange(problem.starts, dtype=np.int32)))
    middles = np.arange(1, 2 * TRAINING_STARTS, 2) * len(usable) // (2 * TRAINING_STARTS)
    spread = usable[middles].tolist() if len(usable) else [0]
    starts = given or spread
    if max(starts) >= problem.starts:
        raise InputError(f"There is no start {max(starts)}. They are 0 to {problem.starts - 1}.")
    for start in np.setdiff1d(starts, usable):
        raise InputError(f"No action is allowed at start {start}, so it cannot be trained from.")
    return sorted(set(starts))


@jax.jit
def _can_act(problem: Problem, numbers: jax.Array) -> jax.Array:
    with jax.default_matmul_precision("highest"):  # keeps TF32 out
        return jax.vmap(lambda x: problem.options(problem.start(x)).allowed.any())(numbers)
