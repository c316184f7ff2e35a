"""claims.json, and report.md, which is written from it."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, Field

from hassle_jax.papers.claims import Finding
from hassle_jax.store.outputs import write_text

METHOD = """\
Each claim has a measure, and a range in which it counts as holding. Where the paper speaks in
words, the range is our reading of them. A claim is *reproduced* if our 95% interval lies inside
its range, *not reproduced* if it lies outside, and *inconclusive* otherwise. One that holds is only
*calibrated* if we used it to choose among readings of the paper, since it is then no test of them.
No sample proves that something happens in every run, so such a claim of a paper is inconclusive at
best. Failed seeds always count. The bootstrap interval of an average cannot allow for a rare
failure that the sample does not hold."""
OFFICE_TERMS = """\
*Steps per goal* are a span's steps over its goals. A span with no goal counts as one goal, so the
largest figures are lower bounds. "By N steps" means in the last sixth of N steps."""
PAPER_TERMS = """\
An *HLO* is a high-level observation, and *MLFF* is a multilayer feedforward network.
*Actions per episode* are the paper's measure: an episode that times out counts 20,000. *Good* is at
most 250, three times the optimum, and *poor* is above 825, ten times. A run has *failed* if it
needs over 825 steps per goal. "By N steps" means in the last sixth of N steps, and so does the
point of a curve at N."""
KINDS = {
    "paper": "Claims, with the stated parameters",
    "variant": "The same claims with other settings or levels",
    "set-up": "Facts that the world was built to match",
    "addition": "Claims about the additions to the paper",
}


class Part(BaseModel):
    """What one experiment adds to the report, beside its findings."""

    name: str
    title: str
    introduction: str
    terms: str = OFFICE_TERMS
    measure: str = "steps per goal"
    runs: list[list[str]]  # rows of the table of learners
    figures: dict[str, str]  # captions by file name
    tables: dict[str, list[list[str]]] = {}  # the numbers of some figures, header first


class Report(BaseModel):
    """The contents of claims.json."""

    seeds: int | None  # null unless it departs from the experiments' own
    steps: int | None
    first_seed: int | None = None
    claims: list[Finding] = []
    parts: list[Part] = []
    folder: Path | None = Field(None, exclude=True)

    def add(self, part: Part, findings: list[Finding]) -> None:
        """Replaces any earlier account of the same experiment."""
        parts = [p for p in self.parts if p.name != part.name] + [part]
        claims = [c for c in self.claims if c.experiment != part.name] + findings
        self.parts = sorted(parts, key=lambda p: p.name)
        self.claims = sorted(claims, key=lambda c: c.experiment)

    def by_kind(self, experiment: str | None = None) -> dict[str, list[Finding]]:
        claims = [c for c in self.claims if experiment in (None, c.experiment)]
        groups = {title: [c for c in claims if c.kind == kind] for kind, title in KINDS.items()}
        return {title: group for title, group in groups.items() if group}

    def __str__(self) -> str:
        lines = []
        for title, group in self.by_kind().items():
            lines += [_tally(title, group)]
            lines += [
                f"  {c.verdict:<15} {c.id:<26} {c.ours}; holds if {c.holds_if}" for c in group
            ]
        return "\n".join(lines)

    def write(self, folder: Path) -> None:
        write_text(folder / "claims.json", self.model_dump_json(indent=2))
        write_text(folder / "report.md", "\n\n".join(self._paragraphs()))

    def _paragraphs(self) -> Iterable[str]:
        tallies = "\n".join(f"- {_tally(*group)}" for group in self.by_kind().items())
        yield from ["# Reproduction report"] + [tallies, METHOD] * bool(self.claims)
        yield from dict.fromkeys(part.terms.strip() for part in self.parts)
        for part in self.parts:
            yield from (f"## {part.title}", part.introduction.strip())
            header = [
                "Learner",
                "Seeds",
                "Steps",
                f"Median {part.measure.removeprefix('mean ')}",
                "Mean",
                "Failed seeds",
            ]
            yield from [_table(header, part.runs)] * bool(part.runs)
            for title, group in self.by_kind(part.name).items():
                rows = list(map(_cells, group))
                yield from (f"### {title}", _table(list(rows[0]), [list(x.values()) for x in rows]))
            if tried := [c for c in self.claims if c.experiment == part.name and c.tried]:
                yield "### What was tried"
                yield "\n".join(f"- **{c.claim}.** {c.tried.strip()}" for c in tried)
            yield "### Figures"
            for name, caption in part.figures.items():
                yield from (f"![{name}]({name}.png)", caption.strip())
                if table := part.tables.get(name):
                    yield _table(table[0], table[1:])


def _tally(title: str, group: list[Finding]) -> str:
    counts = Counter(claim.verdict for claim in group).most_common()
    return f"{title}: " + ", ".join(f"{n} {verdict}" for verdict, n in counts)


def _cells(c: Finding) -> dict[str, str]:
    source = {"Claim (section)": f"{c.claim} ({c.section})", "Paper": c.paper}
    ours = {"Measure": c.measure, "Holds if": c.holds_if, "Ours": c.ours}
    return (
        ({"Claim": c.claim} if c.kind == "addition" else source)
        | ours
        | {"Verdict": f"**{c.verdict}**"}
    )


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
