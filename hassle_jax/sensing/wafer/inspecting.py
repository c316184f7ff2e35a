"""From past wafers to a way of testing, and its profit on wafers that it has not seen."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up, validate
from envs_jax.sensing.wafers import ABSENT, FAIL, PASS, Wafers, read_wafers
from hassle_jax.analysis.statistics import Estimate, mean
from hassle_jax.analysis.text import aligned
from hassle_jax.plots.saving import save_picture
from hassle_jax.run.programs import cached_on_disk
from hassle_jax.sensing.wafer.choosing import STOP, Decisions, Economics, advise, handle
from hassle_jax.sensing.wafer.mixture import Mixture, fit

MIN_WAFERS = 6
SELECTIVE = "selective"


class Request(BaseModel):
    classes: int | None = Field(ge=1, le=64)
    seed: int = Field(ge=0, lt=2**31)


@dataclass(frozen=True, eq=False, repr=False)
class WaferTest:
    """A failure model, and what it earns on held-out wafers. It prints as a summary."""

    model: Mixture  # `weight` by class, and the `chance` of passing by class and die
    economics: Economics
    held_out: Wafers
    handled: dict[str, Decisions]  # "selective", "all" and "none"
    trained_on: int

    def profits(self, policy: str = SELECTIVE) -> np.ndarray:
        """f64[held-out wafers]."""
        return look_up("policy", policy, self.handled).profit(self.held_out.results, self.economics)

    def gain(self, over: str) -> Estimate:
        """Selective testing's mean gain per wafer over "all" or "none", with a 95% interval."""
        return mean(self.profits() - self.profits(over))

    def advise(
        self, tested: dict[tuple[int, int], bool]
    ) -> tuple[tuple[int, int] | None, list[tuple[int, int]]]:
        """From which (x, y) passed so far: the die to test next or None, and those to package."""
        spots = [(x, y) for x, y in self.held_out.position.tolist()]
        for spot in set(tested) - set(spots):
            raise InputError(f"There is no die at {spot}.")
        if any(x not in (False, True) for x in tested.values()):
            raise InputError("A result should be True for a pass, or False.")
        known = np.array([[bool(tested[x]) if x in tested else ABSENT for x in spots]], np.int8)
        x = advise((self.model, self.economics), known, np.ones_like(known, bool))
        return None if x.die[0] == STOP else spots[x.die[0]], [
            spots[i] for i in np.flatnonzero(x.package)
        ]

    def draw(self, out: str | Path) -> None:
        """Draws the classes and some held-out wafers, into a PNG, PDF or SVG file."""
        from hassle_jax.sensing.wafer.pictures import figure  # matplotlib is slow to import

        save_picture(figure(self.model, self.held_out, self.handled[SELECTIVE]), out)

    def figures(self) -> dict[str, Any]:
        """What `--json` prints."""
        results, policies = self.held_out.results, {}
        for name, (turn, package) in self.handled.items():
            counts = {
                "tested": turn > 0,
                "bad_packaged": package & (results == FAIL),
                "good_discarded": ~package & (results == PASS),
            }
            policies[name] = {"profit": float(self.profits(name).mean())}
            policies[name] |= {key: float(x.sum(axis=1).mean()) for key, x in counts.items()}
        gains = {x: list(map(float, self.gain(x)[:3])) for x in self.handled if x != SELECTIVE}
        return {
            "synthetic": self.held_out.synthetic,
            "trained_on": self.trained_on,
            "held_out": len(results),
            "dice": results.shape[1],
            "classes": len(self.model.weight),
            **self.economics.model_dump(),
            "per_wafer": policies,
            "gain_over": {name: {"mean": x[0], "interval": x[1:]} for name, x in gains.items()},
        }

    def __repr__(self) -> str:
        x = self.figures()
        rows = [["Testing, per wafer", "Profit", "Dice tested", "Bad packaged", "Good discarded"]]
        rows += [[name, *(f"{v:,.2f}" for v in y.values())] for name, y in x["per_wafer"].items()]
        return "\n".join(
            [
                "Synthetic wafers. " * x["synthetic"]
                + "{classes} classes from {trained_on:,} wafers of {dice:,} dice; "
                "{held_out:,} are held out.".format(**x),
                "A good package earns {value:g}, packaging costs {package_cost:g} "
                "and a test {test_cost:g}.".format(**x),
                f"\n{aligned(rows)}\n",
                *(
                    "Gain over testing {}: {:,.2f} (95% interval {:,.2f} to {:,.2f})".format(
                        name, *self.gain(name)
                    )
                    for name in x["gain_over"]
                ),
            ]
        )


def screen_wafers(
    table: Any,
    *,
    value: float = 10.0,
    package_cost: float = 3.0,
    test_cost: float = 0.5,
    classes: int | None = None,
    seed: int = 0,
) -> WaferTest:
    """Fits a failure model to two thirds of some wafers, and tests the others selectively.

    Args:
        table: A CSV file or a pandas data frame of passes and fails, or `Wafers`.
        value: What a good packaged chip earns.
        package_cost: The cost of packaging one die, good or bad.
        test_cost: The cost of testing one die on the wafer.
        classes: The number of classes of wafers. By default the best of 1, 2, 4, 8 and 16.
        seed: For the split and for EM.
    """
    e = validate(Economics, {"value": value, "package_cost": package_cost, "test_cost": test_cost})
    x = validate(Request, {"classes": classes, "seed": seed})
    names, position, results = table if isinstance(table, Wafers) else read_wafers(table)
    if len(names) < MIN_WAFERS:
        raise InputError(f"There are {len(names)} wafers, and at least {MIN_WAFERS} are needed.")
    aside = np.random.default_rng(x.seed).permutation(len(names)) % 3 == 0
    unseen = Wafers(np.array(names)[aside].tolist(), position, results[aside])
    present, pays = unseen.results != ABSENT, e.value > e.package_cost
    with cached_on_disk():
        model = fit(results[~aside], x.classes, x.seed)
        handled = {
            SELECTIVE: handle(model, e, unseen.results),
            "all": Decisions(present.cumsum(axis=1) * present, (unseen.results == PASS) & pays),
            "none": handle(model, e, unseen.results, most=0),
        }
    return WaferTest(model, e, unseen, handled, int((~aside).sum()))
