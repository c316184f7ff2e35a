"""From a table of cases to a policy, and its cost on rows that it has not seen."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import numpy as np
from pydantic import BaseModel, Field

from envs_jax._config.errors import InputError
from envs_jax._config.overrides import look_up, validate
from envs_jax._io.tables import MISSING, as_table, plain, word
from envs_jax.sensing.cases import MAX_ROWS, Cases, Column, cases_of
from envs_jax.sensing.prices import as_losses, as_prices
from hassle_jax.analysis.statistics import Estimate, mean
from hassle_jax.analysis.text import aligned
from hassle_jax.run.programs import cached_on_disk
from hassle_jax.sensing.diagnosis import tree
from hassle_jax.sensing.diagnosis.bins import MAX_WORDS, Bins
from hassle_jax.sensing.diagnosis.held_out import ESTIMATORS, Fit, Score, Study
from hassle_jax.sensing.diagnosis.strategies import (
    METHODS,
    Solver,
    Strategy,
    as_methods,
    resolved,
    unused_note,
)

OVERLAP = 1 / 2  # held-out rows over training rows
ROWS = 60_000  # by default, of all splits together
ERROR_COST = 3  # by default an error costs this many times all tests


class Request(BaseModel):
    threshold: float | None = Field(allow_inf_nan=False)
    bins: int = Field(ge=2, le=MAX_WORDS)
    splits: int | None = Field(ge=2, le=1000)


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """Held-out costs, and the policy that is fitted to all rows. It prints as both."""

    method: str  # that of `strategy`
    strategy: Strategy
    scores: dict[str, np.ndarray]  # by policy, f64[splits, 4]: cost, test cost, tests, error rate
    cases: Cases
    bins: list[Bins]
    unused_settings: Sequence[str] = ()  # those of "rbf", if "auto" chose "exact"

    def cost(self, policy: str | None = None) -> Estimate:
        """The mean held-out cost of a method, "nothing" or "everything", with a 95% interval."""
        return mean(look_up("policy", policy or self.method, self.scores)[:, 0], OVERLAP)

    def next(self, values: Mapping[str, Any]) -> tuple[str, str]:
        """("action", TEST) or ("diagnosis", CLASS), from a case's values so far, by test."""
        places = {plain(x.name): i for i, x in enumerate(self.cases.tests)}
        given = {look_up("test", plain(name), places): x for name, x in values.items()}
        results: list[str | None] = []
        while (step := self.strategy.next(results))[0] == "action" and (
            i := places[plain(step[1])]
        ) in given:
            (result,) = self.bins[i].results(np.array([_value(self.cases.tests[i], given[i])]))
            results.append(self.bins[i].names[result] if result >= 0 else None)
        return step

    def figures(self, nodes: int = 20) -> dict[str, Any]:
        """What `--json` prints."""
        held_out = {
            name: dict(zip(Score._fields, x.mean(axis=0).tolist(), strict=True))
            | {"interval": list(map(float, self.cost(name)[1:3]))}
            for name, x in self.scores.items()
        }
        return {
            "method": self.method,
            "cost": held_out[self.method]["cost"],
            "held_out": held_out,
            "splits": len(self.scores[self.method]),
            "rows": len(self.cases.labels),
            "rows_without_label": self.cases.unlabelled,
            "tests": self.strategy.names.actions,
            "has_header": self.cases.has_header,
            "unused_columns": self.cases.unused,
            "unused_settings": list(self.unused_settings),
            "classes": self.cases.classes,
            "misdiagnosis": np.asarray(self.strategy.problem.loss).tolist(),
            "tree": self.strategy.tree(nodes),
        }

    def text(self, nodes: int = 20) -> str:
        """What the command prints."""
        x = self.figures(nodes)
        rows = [
            [
                f"Held out, {x['splits']} splits",
                "Cost",
                "95% interval",
                "On tests",
                "Tests",
                "Errors",
            ]
        ] + [
            [
                name if name in METHODS else f"test {name}",
                f"{y['cost']:,.2f}",
                "{:,.2f} to {:,.2f}".format(*y["interval"]),
                f"{y['test_cost']:,.2f}",
                f"{y['tests']:.1f}",
                f"{y['error_rate']:.1%}",
            ]
            for name, y in x["held_out"].items()
        ]
        policy = [f"The {self.method} policy, fitted to all rows:", *tree.lines(x["tree"])]
        return "\n\n".join(["\n".join(self._notes()), aligned(rows), "\n".join(policy)])

    def _notes(self) -> Iterator[str]:
        """How the table was read."""
        cases, loss = self.cases, np.asarray(self.strategy.problem.loss)
        gaps = {x.name: np.isnan(x.values).sum() for x in cases.tests}
        low, high = (f(loss[~np.eye(len(loss), dtype=bool)]) for f in (min, max))
        yield f"{len(cases.labels):,} rows. Classes: {', '.join(cases.classes)}"
        yield "Tests: " + ", ".join(x + f" ({n:,} missing)" * bool(n) for x, n in gaps.items())
        if not cases.has_header:
            yield "The table has no header, so its first columns are taken to be those, in order."
        if cases.unused:
            yield f"Not used, as they have no cost: {', '.join(cases.unused)}"
        if self.unused_settings:
            yield unused_note(self.unused_settings)
        if cases.unlabelled:
            yield f"Left out, as they have no label: {cases.unlabelled:,} rows"
        yield f"A wrong diagnosis costs {low:,.6g}" + f" to {high:,.6g}" * bool(high > low) + "."

    def __repr__(self) -> str:
        return self.text()


def diagnose(
    table: Any,
    label: str | int,
    costs: str | Path | Mapping[str, Any],
    *,
    misdiagnosis: Any = None,
    threshold: float | None = None,
    method: str | Sequence[str] = "auto",
    chances: str = "counts",
    bins: int = 3,
    splits: int | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    device: str = "auto",
    cores: int | None = None,
    progress: bool = True,
) -> Diagnosis:
    """Learns from past cases which tests to pay for before a diagnosis.

    Args:
        table: A CSV file or a pandas data frame, with a row for each case.
        label: The column of the true class, by name or by its number from 1.
        costs: A CSV file, one of Turney's, or a mapping from a column to its cost or to
            `(cost, discounted, group)`. Only columns with a cost are tests.
        misdiagnosis: The cost of any error, a matrix of true classes by diagnoses, or its CSV
            file. By default three times the cost of all tests.
        threshold: Makes two classes: "positive" from this value up, and "negative".
        method: "exact", "greedy" or "rbf", or several, of which the first gives the policy. "auto"
            is "exact" for a small problem, and otherwise "rbf".
        chances: How probabilities are estimated: "counts" or "naive-bayes".
        bins: The most results of a test with many different numbers.
        splits: How often a random third of the rows is held out. By default 20 times, or down
            to 3 for a large table, where more would hardly narrow the interval.
        settings: Changes to those of "rbf", such as `{"rbf.centres": 256}`.
        seed: For the splits and for "rbf".
        device, cores, progress: As for `train`.
    """
    x = validate(Request, {"threshold": threshold, "bins": bins, "splits": splits})
    look_up("chances", chances := chances.lower(), ESTIMATORS)
    solver, prices = Solver.choose(settings, seed, device, cores, progress), as_prices(costs)
    named = as_methods(method, settings)
    cases = cases_of(as_table(table, MAX_ROWS), label, list(prices), x.threshold)
    if misdiagnosis is None:
        misdiagnosis = ERROR_COST * sum(price.cost for price in prices.values()) or 1
    study = Study(cases, list(prices.values()), as_losses(misdiagnosis, cases.classes), x.bins)
    splits = x.splits or int(np.clip(ROWS // len(cases.labels), 3, 20))
    trains, scores = study.splits(splits, solver.seed), {}
    fits = {name: [study.fit(train, name) for train in trains] for name in ESTIMATORS}
    whole = study.fit(np.ones(len(cases.labels), bool), chances)
    with cached_on_disk(), jax.default_device(solver.device):
        methods = list(dict.fromkeys(resolved(name, whole.problem) for name in named))
        for name in methods:
            first = name == methods[0]
            policies = solver.policies(name, [y.problem for y in [whole] * first + fits[chances]])
            if first:
                strategy = Strategy(whole.problem, whole.names, policies.pop(0), solver.device)
            scores[name] = np.array(list(map(Fit.score, fits[chances], policies)))
        scores["nothing"] = np.array([y.score(y.nothing) for y in fits[chances]])
        # This baseline gets whichever probabilities serve it better.
        both = [np.array([y.score(y.everything) for y in each]) for each in fits.values()]
        scores["everything"] = min(both, key=lambda y: y[:, 0].sum())
    unused = [] if "rbf" in methods else list(settings or ())
    return Diagnosis(methods[0], strategy, scores, cases, whole.bins, unused)


def _value(column: Column, value: Any) -> float:
    text, known = word(str(value).strip()), {word(x): i for i, x in enumerate(column.words)}
    if value is None or (text in MISSING and text not in known):
        return np.nan
    if known:
        return look_up("value", text, known)
    try:
        return float(value)
    except ValueError:
        raise InputError(f"{column.name} should be a number, not {value!r}.") from None
