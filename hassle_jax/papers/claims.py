"""A paper's claims, and verdicts on them that are computed from runs."""

import math
from collections.abc import Mapping, Sequence

from pydantic import BaseModel, ConfigDict

from hassle_jax.analysis.statistics import Estimate
from hassle_jax.papers import measures, returns
from hassle_jax.papers.experiment import Claim
from hassle_jax.trained.behaviour import Behaviour

MEASURES = vars(returns) | vars(measures)
FEWEST_SEEDS = 6  # with fewer, a median has no 95% interval


class Finding(BaseModel):
    """An entry of claims.json. A number that is undefined or infinite is null there."""

    model_config = ConfigDict(ser_json_inf_nan="null")

    id: str
    experiment: str
    kind: str
    section: str
    claim: str
    paper: str
    measure: str
    holds_if: str
    ours: str
    value: float | None
    interval: tuple[float | None, float | None]
    verdict: str
    tried: str = ""


def judge(
    claim: Claim, experiment: str, runs: Mapping[str, Sequence[Behaviour]], full_steps: int
) -> Finding:
    """`full_steps` is the length that the claim's first run is meant to have."""
    used = [run for name in claim.runs for run in runs[name]]
    estimate = MEASURES[claim.measure](*used, **claim.arguments)
    short = used[0].run.config.steps < claim.arguments.get("by", full_steps)
    return weigh(claim, experiment, estimate, min(x.run.config.seeds for x in used), short)


def weigh(
    claim: Claim, experiment: str, estimate: Estimate, seeds: int, short: bool = False
) -> Finding:
    (value, low, high), exact = map(float, estimate[:3]), estimate.confidence == 1
    if not exact and short:
        outcome = "run too short"
    elif not exact and seeds < FEWEST_SEEDS:
        outcome = "too few seeds"
    else:
        ends = (value, value) if claim.observed else (low, high)
        outcome = verdict(*ends, claim.at_least, claim.at_most)
        outcome = "calibrated" if claim.calibrated and outcome == "reproduced" else outcome
    ours = _number(value, claim.percent)
    if not exact and not math.isnan(low):
        ours += f" ({_number(low, claim.percent)} to {_number(high, claim.percent)})"
    return Finding(
        id=claim.id,
        experiment=experiment,
        kind=claim.kind,
        section=claim.section,
        claim=claim.text,
        paper=claim.paper,
        measure=claim.quantity,
        holds_if=_range(claim),
        ours=ours,
        value=value,
        interval=(low, high),
        verdict=outcome,
        tried=claim.tried,
    )


def verdict(low: float, high: float, at_least: float, at_most: float) -> str:
    """Whether an interval lies inside a range, outside it, or across its edge.

    NaN stands for a level that was never reached, which no claim allows.
    """
    if math.isnan(low):
        return "not reproduced"
    if at_least <= low and high <= at_most:
        return "reproduced"
    return "not reproduced" if high < at_least or low > at_most else "inconclusive"


def _range(claim: Claim) -> str:
    low, high = (_number(x, claim.percent) for x in (claim.at_least, claim.at_most))
    if math.isinf(claim.at_least) or math.isinf(claim.at_most):
        return f"at most {high}" if math.isinf(claim.at_least) else f"at least {low}"
    return low if low == high else f"{low} to {high}"


def _number(x: float, percent: bool) -> str:
    if not math.isfinite(x):
        return "never reached" if math.isnan(x) else "unbounded"
    if percent:
        return f"{100 * x:.3g}%"
    return f"{x:,.0f}" if abs(x) >= 100 else f"{x:.3g}"
