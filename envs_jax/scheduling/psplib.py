"""PSPLIB's single-mode `.sm` files."""

import re
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple

from envs_jax._config.errors import InputError
from envs_jax._io.text import read_whole
from envs_jax.scheduling.project import Project, check_size

LIMIT = 10**7  # characters
LINKS, REQUESTS, CAPACITIES = "PRECEDENCE RELATIONS", "REQUESTS/DURATIONS", "RESOURCEAVAILABILITIES"
SUMMARY = "PROJECT INFORMATION"
SUMMARY_HEADER = "pronr. #jobs rel.date duedate tardcost MPM-Time"
RELEASE = "reldate", "releasedate", "release"

Rows = list[tuple[int, list[int]]]  # each with its line's number


class Parts(NamedTuple):
    stated: dict[str, int]  # by the letters before a colon
    sections: dict[str, Rows]  # by title
    headers: dict[str, list[tuple[int, str]]]  # by title: its other lines, with their numbers


def read_project(path: str | Path) -> Project:
    """Reads a `.sm` file."""
    text = read_whole(path, LIMIT)
    try:
        return parse_project(text, Path(path).stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_project(text: str, name: str = "project") -> Project:
    """Reads the text of one."""
    stated, sections, _ = parts = _split(text)
    for title in LINKS, REQUESTS, CAPACITIES:
        if not sections.get(title):
            raise InputError(f"There is no table under {title}, as a PSPLIB .sm file has.")
    for line, row in sections[LINKS]:
        if len(row) < 3 or len(row) != 3 + row[2]:
            raise InputError(
                f"Line {line} should hold a job, its modes, a count, and that many successors."
            )
        if row[1] != 1:
            raise InputError(
                f"Job {row[0]} has {row[1]} modes. Multi-mode files are not supported: "
                "keep one mode for each job."
            )
        if 0 in row[3:]:
            raise InputError(f"Line {line} names job 0, but jobs count from 1.")
    if len(sections.get(SUMMARY, ())) > 1 or stated.get("projects", 1) > 1:
        raise InputError("It holds several projects. Only one is supported.")
    (line, capacities), *more = sections[CAPACITIES]
    jobs, resources = stated.get("jobsinclsupersourcesink", len(sections[LINKS])), len(capacities)
    spent = stated.get("nonrenewable", 0) + stated.get("doublyconstrained", 0)
    if more or stated.get("renewable", resources - spent) + spent != resources:
        raise InputError(f"Line {line} alone should hold a capacity for each stated resource.")
    renewed = [i < resources - spent for i in range(resources)]
    kinds = _resource_kinds(parts, resources)
    renewed = [x == "r" for x in kinds] if kinds else renewed
    check_size(jobs, resources)
    for line, row in sections[REQUESTS]:
        if len(row) != 3 + resources or row[1] != 1:
            raise InputError(
                f"Line {line} should hold a job, mode 1, a duration and {resources} demands."
            )
    links, requests = (_by_job(sections[title], title, jobs) for title in (LINKS, REQUESTS))
    # With one mode, a resource that is spent suffices for every schedule or for none.
    for resource in (i for i in range(resources) if not renewed[i]):
        if (total := sum(row[3 + resource] for row in requests)) > capacities[resource]:
            raise InputError(
                f"The jobs spend {total} of resource {resource + 1}, which is not renewed and "
                f"has a capacity of {capacities[resource]}. No schedule can exist."
            )
    successors = [[job - 1 for job in row[3:]] for row in links]
    demands = [list(compress(row[3:], renewed)) for row in requests]
    capacities = list(compress(capacities, renewed))
    return Project(
        [row[2] for row in requests], demands, capacities, successors, name, **_dates(parts)
    )


def format_project(x: Project) -> str:
    """The text of a `.sm` file."""
    jobs, resources, rule = len(x.durations), len(x.capacities), "*" * 72
    names = "".join(f"R {i + 1}".rjust(6) for i in range(resources))

    def row(*numbers: int) -> str:
        return "".join(f" {number:5}" for number in numbers)

    horizon = x.release + x.durations.sum() if x.horizon is None else x.horizon
    # The format has no way to leave the due date out, and none can be later than the horizon.
    due = horizon if x.due is None else x.due
    summary = row(1, max(jobs - 2, 0), x.release, due, 0, x.critical_path - x.release)
    dated = x.release > 0 or x.due is not None
    lines = [
        rule,
        "projects                      :  1",
        f"jobs (incl. supersource/sink ):  {jobs}",
        f"horizon                       :  {horizon}",
        "RESOURCES",
        f"  - renewable                 :  {resources}   R",
        "  - nonrenewable              :  0   N",
        "  - doubly constrained        :  0   D",
        *[f"{rule}\n{SUMMARY}:\n{SUMMARY_HEADER}\n{summary}"] * dated,
        f"{rule}\n{LINKS}:\njobnr. #modes #successors successors",
        *(row(i + 1, 1, len(y), *(j + 1 for j in y)) for i, y in enumerate(x.successors)),
        f"{rule}\n{REQUESTS}:\njobnr. mode duration{names}\n{'-' * 72}",
        *(row(i + 1, 1, x.durations[i], *x.demands[i]) for i in range(jobs)),
        f"{rule}\n{CAPACITIES}:\n{names}\n{row(*x.capacities)}\n{rule}\n",
    ]
    return "\n".join(lines)


def _split(text: str) -> Parts:
    titles = {_letters(x): x for x in (LINKS, REQUESTS, CAPACITIES, SUMMARY)}
    stated, sections, headers = parts = Parts({}, {}, {x: [] for x in titles.values()})
    title = None
    for number, line in enumerate(text.splitlines(), 1):
        words = line.replace(",", " ").replace(";", " ").lower().split()
        if _letters(line).startswith("pronr"):  # this header is enough, whatever its title
            sections.setdefault(title := SUMMARY, [])
        if _letters(line) in titles:
            if (title := titles[_letters(line)]) in sections:
                raise InputError(f"Line {number} opens {title} a second time.")
            sections[title] = []
        elif found := re.match(r"(\D+): ?(\d{1,18})\b", " ".join(words)):
            stated[_letters(found[1])] = int(found[2])
        elif title and words and _is_row(words):
            for word in words:
                if not re.fullmatch(r"[0-9]{1,18}", word):
                    raise InputError(f"Line {number}: {word[:20]!r} is not a whole number from 0.")
            sections[title].append((number, list(map(int, words))))
        elif title:
            headers[title].append((number, " ".join(words)))
    return parts


def _is_row(words: list[str]) -> bool:
    """Also one whose first number is mistyped, so that it is refused and not passed over."""
    mistyped = len(words) > 2 and words[0][0] not in "#*%" and "".join(words[1:]).isdecimal()
    return mistyped or bool(re.match(r"""[-+."']?\d""", words[0]))


def _resource_kinds(parts: Parts, resources: int) -> list[str]:
    """Each resource's letter in the headers, or nothing if no header names them all."""
    known: list[str] = []
    for line, header in parts.headers[REQUESTS] + parts.headers[CAPACITIES]:
        names = [f"{x.upper()} {int(i)}" for x, i in re.findall(r"\b([rnd]) ?(\d{1,9})\b", header)]
        if len(names) != resources:
            continue
        for name in (x for x in names if names.count(x) > 1):
            raise InputError(f"Line {line}: two columns are called {name}. Remove or rename one.")
        if known and names != known:
            raise InputError(
                f"Line {line} names the resources {', '.join(names)}, but the demands are for "
                f"{', '.join(known)}. Give both tables the same columns, in the same order."
            )
        known = names
    return [name[0].lower() for name in known]


def _dates(parts: Parts) -> dict[str, Any]:
    """The keywords of `Project`."""
    dates = {"horizon": parts.stated.get("horizon")}
    if any(parts.stated.get(x) for x in RELEASE):
        raise InputError(f"The release date belongs under {SUMMARY}, in `{SUMMARY_HEADER}`.")
    for line, row in parts.sections.get(SUMMARY, ()):
        headers = [*(x for _, x in parts.headers[SUMMARY]), SUMMARY_HEADER]
        each = (list(map(_letters, x.split())) for x in headers)
        names = next((x for x in each if len(x) == len(row) and set(x) & set(RELEASE)), [])
        if len(found := [x for name, x in zip(names, row, strict=False) if name in RELEASE]) != 1:
            raise InputError(f"Line {line} should hold a number for each of `{SUMMARY_HEADER}`.")
        dates |= {"release": found[0], "due": dict(zip(names, row, strict=True)).get("duedate")}
    return dates


def _letters(line: str) -> str:
    return re.sub(r"[\W_]", "", line.lower())


def _by_job(rows: Rows, title: str, jobs: int) -> list[list[int]]:
    found: dict[int, list[int]] = {}
    for line, row in rows:
        if row[0] in found or not 1 <= row[0] <= jobs:
            raise InputError(f"Line {line}: job {row[0]} is repeated, or not one of 1 to {jobs}.")
        found[row[0]] = row
    for job in sorted(set(range(1, jobs + 1)) - set(found)):
        raise InputError(f"Job {job} of {jobs} has no line under {title}.")
    return [found[job] for job in sorted(found)]
