"""Writes api.md from the docstrings: `python docs/make_api.py`."""

import inspect
import re
import textwrap
from pathlib import Path

import hassle_jax
from envs_jax import finite, office, paths, scheduling, sensing
from envs_jax.rollouts import rollout
from hassle_jax import maxq
from hassle_jax.analysis.summary import Summary
from hassle_jax.batch.fitting import Fitted
from hassle_jax.batch.scheduling.scheduling import Schedule
from hassle_jax.batch.scheduling.training import TrainedGuide
from hassle_jax.sensing.comdp.planning import Plan
from hassle_jax.sensing.diagnosis.diagnosing import Diagnosis
from hassle_jax.sensing.diagnosis.strategies import Strategy
from hassle_jax.sensing.wafer.inspecting import WaferTest
from hassle_jax.trained.player import Player
from hassle_jax.training.pure import Train, TrainCurves, TrainState

PAGE = Path(__file__).with_name("api.md")
HEAD = """# API reference

`python docs/make_api.py` writes this page from the docstrings. Bad input raises
`hassle_jax.InputError`, which is a `ValueError`."""
SECTIONS = {
    "Training": "train make_train sweep dry_run tune merge reproduce experiments",
    "Your own world": "adapt with_parts check_env check_agent inspect_map survey",
    "Trained agents": "evaluate load_agent transfer show",
    "Paying for information": "plan diagnose troubleshoot screen_wafers",
    "Batch value fitting and scheduling": "fit_values schedule train_guide",
    "Results": "load summarize summary_table probability_better frame "
    "plot plot_settings plot_metrics",
}
MAXQ = """TaskGraph Task Call Primitive solve check_abstraction stored_values learned taxi_graph
two_rooms_graph"""
CLASSES = hassle_jax.Run, hassle_jax.Sweep, Summary, Player, Plan, Diagnosis, Strategy, WaferTest
CLASSES += Train, TrainState, TrainCurves, Fitted, Schedule, TrainedGuide
MAPS = office.find_map, office.read_map, office.parse_map, office.generate, office.lay_out
SENSING = [
    *(sensing.read_pomdp, sensing.parse_pomdp, sensing.Comdp.build, sensing.Comdp.update),
    *(sensing.Unit.build, sensing.read_wafers, sensing.synthetic_wafers),
]
PROJECTS = [getattr(scheduling, x) for x in scheduling.__all__]
MAZE = paths.Maze.generate, paths.Maze.optimum, paths.Maze.random_return


def page() -> str:
    parts = [HEAD]
    for title, names in SECTIONS.items():
        parts += [f"## {title}", *(_function(getattr(hassle_jax, x)) for x in names.split())]
    parts += ["## What they return", *map(_class, CLASSES)]
    parts += ["## MAXQ, in `hassle_jax.maxq`", *(_function(getattr(maxq, x)) for x in MAXQ.split())]
    parts += [_class(maxq.Decomposition), "## Listed worlds, in `envs_jax.finite`"]
    parts += map(_function, [finite.Mdp.build, finite.taxi, finite.two_rooms])
    parts += ["## Maps, in `envs_jax.office`", *map(_function, MAPS)]
    parts += ["## Rollouts", _function(office.make), _function(rollout)]
    parts += ["## Problems of sensing, in `envs_jax.sensing`", *map(_function, SENSING)]
    parts += ["## Projects, in `envs_jax.scheduling`", *map(_function, PROJECTS)]
    parts += ["## The maze, in `envs_jax.paths`", *map(_function, MAZE)]
    return "\n\n".join(parts) + "\n"


def _function(function) -> str:
    call = textwrap.fill(_call(function), 96, subsequent_indent="    ")
    text, _, arguments = inspect.getdoc(function).partition("Args:\n")
    items = re.findall(r"^    (\w[\w, ]*): (.*(?:\n        .*)*)", arguments, re.MULTILINE)
    rows = [f"| `{names.replace(', ', '`, `')}` | {' '.join(x.split())} |" for names, x in items]
    table = "\n".join(["| Argument | Meaning |", "|---|---|", *rows]) if rows else ""
    return f"### {function.__qualname__}\n\n```\n{call}\n```\n\n{text}{table}".strip()


def _class(kind: type) -> str:
    rows = [
        f"| `{name}` | {note} |"
        for name, note in re.findall(
            r"^    (\w+): .*?(?:  # (.*))?$", inspect.getsource(kind), re.MULTILINE
        )
    ]
    for name, member in vars(kind).items():
        if not name.startswith("_") and isinstance(member, property | type(page)):
            call = name if isinstance(member, property) else _call(member)
            rows.append(f"| `{call}` | {' '.join((member.__doc__ or '').split())} |")
    table = "\n".join(["| Member | Note |", "|---|---|", *rows])
    return f"### {kind.__name__}\n\n{inspect.getdoc(kind)}\n\n{table}"


def _call(function) -> str:
    signature = inspect.signature(function)
    plain = [
        x.replace(annotation=x.empty) for x in signature.parameters.values() if x.name != "self"
    ]
    text = str(signature.replace(parameters=plain, return_annotation=signature.empty))
    return function.__name__ + re.sub(r"\w*Path\(", "Path(", text).replace("<factory>", "{}")


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
