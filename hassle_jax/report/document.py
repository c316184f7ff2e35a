"""claims.json, and report.md, which is written from it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, Field

from hassle_jax.report.claims import Finding

METHOD = """\
Each claim has a measure, and a range in which it counts as holding. Where the paper speaks in
words, the range is our reading of them. A claim is *reproduced* if our 95% interval lies inside
that range, *not reproduced* if it lies outside, and *inconclusive* otherwise. A claim about every
run is judged on the runs themselves. "By N steps" means in the last sixth of N steps. Failed seeds
always count."""


class Part(BaseModel):
    """What one experiment adds to the report, beside its findings."""

    name: str
    title: str
    introduction: str
    runs: list[list[str]]  # rows of the table of learners
    figures: dict[str, str]  # captions by file name


class Report(BaseModel):
    """The contents of claims.json."""

    seeds: int | None  # the options that were given, if any
    steps: int | None
    claims: list[Finding] = []
    parts: list[Part] = []
    folder: Path | None = Field(None, exclude=True)

    def add(self, part: Part, findings: list[Finding]) -> None:
        """Replaces any earlier account of the same experiment."""
        parts = [p for p in self.parts if p.name != part.name] + [part]
        claims = [c for c in self.claims if c.experiment != part.name] + findings
        self.parts = sorted(parts, key=lambda p: p.name)
        self.claims = sorted(claims, key=lambda c: c.experiment)

    def tally(self) -> str:
        counts = Counter(claim.verdict for claim in self.claims).most_common()
        return f"{len(self.claims)} checks: " + ", ".join(f"{n} {verdict}" for verdict, n in counts)

    def __str__(self) -> str:
        lines = [f"{c.verdict:<15} {c.id:<26} {c.ours} [{c.holds_if}]" for c in self.claims]
        return "\n".join(
            [f"{'verdict':<15} {'claim':<26} ours (95% interval) [holds if]", *lines, self.tally()]
        )

    def write(self, folder: Path) -> None:
        _replace(folder / "claims.json", self.model_dump_json(indent=2))
        _replace(folder / "report.md", "\n\n".join(self._paragraphs()))

    def _paragraphs(self) -> Iterable[str]:
        yield from ("# Reproduction report", f"{self.tally()}.", METHOD)
        for part in self.parts:
            yield from (f"## {part.title}", part.introduction.strip())
            yield _table(
                ["Learner", "Seeds", "Steps", "Median steps per goal", "Mean", "Failed seeds"],
                part.runs,
            )
            rows = [
                [
                    f"{c.claim} ({c.section})",
                    c.paper,
                    c.measure,
                    c.holds_if,
                    c.ours,
                    f"**{c.verdict}**",
                ]
                for c in self.claims
                if c.experiment == part.name
            ]
            yield _table(
                ["Claim (section)", "Paper", "Measure", "Holds if", "Ours", "Verdict"], rows
            )
            for name, caption in part.figures.items():
                yield from (f"![{name}]({name}.png)", caption.strip())


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def _replace(path: Path, text: str) -> None:
    """An interruption leaves the old file or the new one."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text + "\n", encoding="utf-8")
    draft.replace(path)
