"""A paper's claims, and verdicts on them that are computed from runs."""

import math
from collections.abc import Mapping

from pydantic import BaseModel, ConfigDict

from hassle_jax.experiment import Claim
from hassle_jax.report import measures
from hassle_jax.report.behaviour import Behaviour


class Finding(BaseModel):
    """An entry of claims.json. A number that is undefined or infinite is null there."""

    model_config = ConfigDict(ser_json_inf_nan="null")

    id: str
    experiment: str
    section: str
    claim: str
    paper: str
    measure: str
    holds_if: str
    ours: str
    value: float | None
    interval: tuple[float | None, float | None]
    verdict: str


def judge(claim: Claim, experiment: str, runs: Mapping[str, Behaviour], full_steps: int) -> Finding:
    used = [runs[name] for name in claim.runs]
    estimate = getattr(measures, claim.measure)(*used, **claim.arguments)
    value, low, high = map(float, estimate[:3])
    exact = estimate.confidence == 1 and not math.isnan(value)
    short = not exact and used[0].run.config.steps < claim.arguments.get("by", full_steps)
    ends = (value, value) if claim.every_run else (low, high)
    ours = _number(value, claim.percent)
    if not exact and not math.isnan(low):
        ours += f" ({_number(low, claim.percent)} to {_number(high, claim.percent)})"
    return Finding(
        id=claim.id,
        experiment=experiment,
        section=claim.section,
        claim=claim.text,
        paper=claim.paper,
        measure=claim.quantity,
        holds_if=_range(claim),
        ours=ours,
        value=value,
        interval=(low, high),
        verdict="run too short" if short else verdict(*ends, claim.at_least, claim.at_most),
    )


def verdict(low: float, high: float, at_least: float, at_most: float) -> str:
    """Whether an interval lies inside a range, outside it, or across its edge."""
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
        return "undefined" if math.isnan(x) else "never"
    if percent:
        return f"{100 * x:.3g}%"
    return f"{x:,.0f}" if x >= 100 else f"{x:.3g}"
