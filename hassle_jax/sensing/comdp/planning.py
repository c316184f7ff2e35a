"""Solves a COMDP, and measures the online policy."""

import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jax
import numpy as np
from pydantic import BaseModel, Field

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up, validate
from envs_jax._xla.devices import host
from envs_jax.sensing import Comdp, read_pomdp
from hassle_jax.analysis.statistics import Estimate, mean
from hassle_jax.run.placement import Placement
from hassle_jax.run.programs import cached_on_disk
from hassle_jax.sensing.comdp import tails
from hassle_jax.sensing.comdp.policy import centred, cheapest_best, lookahead
from hassle_jax.sensing.comdp.rollouts import MAX_HORIZON, Rollouts
from hassle_jax.sensing.comdp.values import METHODS

TAIL = 1e-4  # the first horizon is where the discount has fallen to this
IDLE_DISCOUNT = 0.9999  # the policy's discount where a delay is free, or it might wait for ever


class Request(BaseModel):
    discount: float | None = Field(ge=0, le=1)
    episodes: int | None = Field(ge=2, le=10**7)
    horizon: int | None = Field(ge=1, le=MAX_HORIZON)
    seed: int = Field(ge=0, lt=2**32)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A solved COMDP, its online policy and that policy's episodes. It prints as a summary."""

    model: Comdp
    method: str
    q: np.ndarray  # f64[states, actions]
    guide: tuple[Comdp, np.ndarray]  # the model and Q that the policy uses
    returns: np.ndarray  # f64[episodes], discounted, with the sensors' costs
    horizon: int
    looks: float  # the share of steps with a sensor
    unfinished: float  # the share of episodes that the horizon cut off
    links: int | None  # the number of MDPs in a chain
    period: int | None  # the length of the chain's cycle: 1 if it converged, None if stopped
    tail: float  # the part of the mean return that is estimated, for the steps after the horizon
    cut_short: bool  # whether too much comes after the horizon for an estimate to be trusted
    doubt: float  # the error in the mean return that rounding and that estimate may cause

    @property
    def mean_return(self) -> Estimate:
        """With its 95% interval, widened by `doubt`."""
        x = mean(self.returns)
        return x._replace(low=x.low - self.doubt, high=x.high + self.doubt)

    @property
    def bound(self) -> float | None:
        """`bound_at` the start belief."""
        return self.bound_at(self.model.start)

    def bound_at(self, belief: Any) -> float | None:
        """No policy earns more from that belief. The chain has no such bound."""
        return _bound(self.model, self.method, self.q, belief)

    def act(self, belief: Any) -> tuple[str, str]:
        """The names of the action and the sensor that the policy takes."""
        scores = _scores(self.guide[0], self.method, centred(*self.guide), belief)
        action, sensor = map(int, cheapest_best(np.float32(scores), np.float32(self.model.costs)))
        return self.model.actions[action], self.model.sensors[sensor].name

    def figures(self) -> dict[str, Any]:
        """What `--json` prints."""
        model, (value, low, high, _) = self.model, self.mean_return
        sizes = {x: len(getattr(model, x)) for x in ("states", "actions", "observations")}
        names = "horizon", "unfinished", "tail", "cut_short", "looks", "links", "period"
        return {
            "method": self.method,
            "bound": self.bound,
            "mean_return": float(value),
            "interval": [float(low), float(high)],
            "episodes": len(self.returns),
            **{name: getattr(self, name) for name in names},
            **sizes,
            "sensors": len(model.sensors) - 1,
            "discount": model.discount,
        }

    def __repr__(self) -> str:
        value, low, high, _ = self.mean_return
        rows = {
            "model": f"{repr(self.model)[8:-1]}, discount {self.model.discount:g}",
            "method": self.method,
            "mean return": f"{value:,.6g} (95% interval {low:,.6g} to {high:,.6g})",
            "upper bound": f"{self.bound:,.6g}" if self.method != "chain" else "none",
            "episodes": f"{len(self.returns):,}, of at most {self.horizon:,} steps",
            "first action": self.act(self.model.start)[0],
        }
        if len(self.model.sensors) > 1:
            rows["sensing"] = f"in {self.looks:.1%} of the steps"
        if self.cut_short:
            later = f"estimated at {self.tail:,.6g}" if self.tail else "missing"
            rows["cut off"] = (
                f"{self.unfinished:.1%} of the episodes; their later rewards are {later}, "
                "so the true return may be far from this one"
            )
        if self.links:
            endings = {None: "stopped at the limit", 1: "converged"}
            ending = endings.get(self.period, f"ending in a cycle of {self.period}")
            rows["chain"] = f"{self.links} MDPs, {ending}"
        return "\n".join(f"{name:<16} {text}" for name, text in rows.items())


def plan(
    model: Comdp | str | Path,
    method: str = "even",
    *,
    sensors: str | Path | None = None,
    discount: float | None = None,
    episodes: int | None = None,
    horizon: int | None = None,
    seed: int = 0,
    device: str = "auto",
    cores: int | None = None,
    progress: bool = True,
) -> Plan:
    """Solves a POMDP or COMDP approximately, and simulates the policy.

    Args:
        model: A `.pomdp` file, or a `Comdp`.
        method: "mdp", "even" or "chain".
        sensors: With a file: a second one, which adds sensors.
        discount: In place of the model's.
        episodes: By default 1,000, or as few as 32 where beliefs are costly to track.
        horizon: The most steps of an episode. By default, until the remaining reward is negligible.
        seed: For the episodes.
        device, cores, progress: As for `train`.
    """
    solve = look_up("method", method := method.lower(), METHODS)
    numbers = {"discount": discount, "episodes": episodes, "horizon": horizon, "seed": seed}
    x, placement = validate(Request, numbers), Placement.choose(device, cores=cores)
    if isinstance(model, Comdp) and sensors is not None:
        raise InputError("sensors is a file that goes with a model's file. Give them to `build`.")
    model = model if isinstance(model, Comdp) else read_pomdp(model, sensors)
    model = model if x.discount is None else replace(model, discount=x.discount)
    assumed = replace(model, discount=IDLE_DISCOUNT) if model.may_idle else model
    with cached_on_disk():
        with jax.enable_x64(True), jax.default_device(_with_doubles(placement)):
            first = solve(model)
            q, links, period = first if assumed is model else solve(assumed)
        horizon, values = x.horizon or _horizon(model), first.q.max(axis=1)
        rollouts = Rollouts(
            assumed, q, method != "mdp", horizon, model.discount, x.seed, placement, values
        )
        if x.horizon:
            returns = tails.within_horizon(stats := rollouts.run(x.episodes, progress))
        else:
            stats, horizon = rollouts.run_to_the_end(x.episodes, progress)
            bound = _bound(model, method, first.q, model.start)
            returns = tails.endless(stats, model.discount, horizon, bound)
    return Plan(
        model=model,
        method=method,
        q=first.q,
        guide=(assumed, q),
        returns=returns.each,
        horizon=horizon,
        looks=float(stats.sensor_steps.sum() / max(stats.steps.sum(), 1)),
        unfinished=float(stats.unfinished.mean()),
        links=links,
        period=period,
        tail=returns.tail,
        cut_short=stats.cut_short,
        doubt=returns.error,
    )


def _scores(model: Comdp, method: str, q: np.ndarray, belief: Any) -> np.ndarray:
    belief = model.as_belief(belief)
    return (belief @ q)[None] if method == "mdp" else lookahead(model, q, belief)


def _bound(model: Comdp, method: str, q: np.ndarray, belief: Any) -> float | None:
    return None if method == "chain" else float(_scores(model, method, q, belief).max())


def _horizon(model: Comdp) -> int:
    if model.discount == 1:
        return min(1000 + 2 * len(model.states), MAX_HORIZON)
    return min(math.ceil(math.log(TAIL, max(model.discount, TAIL))), MAX_HORIZON)


def _with_doubles(placement: Placement) -> Any:
    """A TPU has no double precision."""
    return host() if placement.devices[0].platform == "tpu" else placement.devices[0]
