"""Users' own code, gymnax's environments, Taxi, large maps and moved goals."""

import json
import os
import re
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from measuring import Unavailable, child, job, medians, table

import hassle_jax
from envs_jax.office import find_map, lay_out
from hassle_jax.analysis import statistics
from hassle_jax.analysis.scales import Scale

DOCS = Path(__file__).parents[1] / "docs"
REPORTED = {"first_seed": 10_000, "device": "cpu", "progress": False}
GYMNAX = [
    *("FourRooms-misc", "Catch-bsuite", "DeepSea-bsuite"),
    *("Acrobot-v1", "MountainCar-v0", "CartPole-v1"),
]


def own() -> str:
    _require("gymnax", "gymnasium")
    with tempfile.TemporaryDirectory() as home:
        for page in "own-environment", "own-agent":
            text = (DOCS / f"{page}.md").read_text("utf-8")
            name, code = re.search(r'title="(\w+\.py)"\n(.*?)```', text, re.DOTALL).groups()
            Path(home, name).write_text(code, "utf-8")
        cases = {
            "`hassle` | the office, with `env.senses=position`": {
                "settings": {"env.senses": "position"}
            },
            "`hassle` | `KeyDoor`": {"env": f"{home}/keydoor.py:KeyDoor"},
            "`hassle` | gymnax's FourRooms": {"env": "gymnax:FourRooms-misc"},
            "`TileQ` | the office": {"agent": f"{home}/tilq.py:TileQ"},
        }
        rows = [
            "{} | {:.1f}M | {:.1f}M | {:.2f}".format(name, *medians(_beside_the_office, options))
            for name, options in cases.items()
        ]
    ours, theirs, ratio = medians(_gymnasium)
    return (
        table("Agent | Environment | Steps/s | `hassle` in the office | Ratio", rows)
        + f"\n\nThrough `gymnasium.make`, the office takes {ours:,.0f} steps per second and Taxi "
        f"{theirs:,.0f}, a ratio of {ratio:.2f}."
    )


def _beside_the_office(options: dict) -> tuple[float, float, float]:
    usual = {"agent": "hassle", "preset": "tuned", "seeds": 4, "steps": 1_500_000}
    ours, office = (job("train", cores=1, **usual | x)["rate"] / 1e6 for x in (options, {}))
    return ours, office, ours / office


def _gymnasium() -> tuple[float, float, float]:
    names = "envs_jax.gymnasium:HassleOffice-v0", "Taxi-v4"
    ours, theirs = (job("gymnasium", id=name, steps=100_000)["rate"] for name in names)
    return ours, theirs, ours / theirs


def maxq() -> str:
    _require("gymnasium")

    def once(agent: str, settings: dict) -> tuple[float, float, float]:
        options = {"env": "taxi-fickle", "preset": "tuned", "settings": settings, "seeds": 4}
        ours = job(
            "train",
            cores=1,
            agent=agent,
            steps=100_000 if "agent.model.on" in settings else 1_500_000,
            **options,
        )["rate"]
        theirs = job("gymnasium", cores=1, id="Taxi-v4", steps=100_000)["rate"]
        return ours / 1e6, theirs, ours / theirs

    cases = {
        "MAXQ-Q": ("maxq", {}),
        "MAXQ-Q, no abstraction": ("maxq", {"agent.abstraction": False}),
        "MAXQ-Q, greedy execution": ("maxq", {"agent.interrupt_after": 1}),
        "Model-based MAXQ": ("maxq", {"agent.model.on": True}),
        "Flat Q": ("q", {}),
    }
    rows = [
        "{} | {:.2f}M | {:,.0f} | {:.1f}".format(k, *medians(once, *x)) for k, x in cases.items()
    ]
    command = "-m hassle_jax train maxq --env taxi-fickle --seeds 100 --steps 100k --no-progress"
    with tempfile.TemporaryDirectory() as home:
        seconds = child(*command.split(), "--out", f"{home}/run")["seconds"]
    return (
        table("Learner | Steps/s | Gymnasium's steps/s | Ratio", rows)
        + f"\n\nThe command for 100 seeds of 100,000 steps takes {seconds:.1f} s on all cores."
    )


def gymnax() -> str:
    _require("gymnax")
    rows = []
    for name in GYMNAX:
        cells = [name]
        for agent in "hassle", "mlp", "linear":
            run = hassle_jax.train(agent, env=f"gymnax:{name}", steps=1_200_000, **REPORTED)
            length = np.nanmedian(run.curves.mean_length[:, -16:])
            cells.append(
                f"{round(hassle_jax.summarize(run, Scale.RETURN).median, 2) + 0:.3g} ({length:.0f})"
            )
        rows.append(" | ".join(cells))
    return table("Environment | `hassle` | `mlp` | `linear`", rows)


def large_maps() -> str:
    rows = []
    for kind, side in ("open", 256), ("open", 512), ("open", 1024), ("cluttered", 512):
        grid = np.where(np.random.default_rng(0).random((side, side)) < 0.2, "#", ".")
        grid[-4:, -4:] = "."
        text = "\n".join("." * side if kind == "open" else "".join(row) for row in grid)
        with tempfile.TemporaryDirectory() as home:
            Path(home, "map.txt").write_text(text, "utf-8")
            command = f"-m hassle_jax inspect {home}/map.txt --goal last --no-random-walk --json"
            cost = child(*command.split())
        states = json.loads(cost["output"])["states"]
        rows.append(
            f"{side} by {side}, {kind} | {states:,} | {cost['seconds']:.1f} | {cost['mb']:,.0f}"
        )
    (seconds,) = medians(lambda: [child("-m", "hassle_jax", "--help")["seconds"]])
    text = table("Map | States | Seconds | Peak MB", rows)
    return f"{text}\n\n`hassle-jax --help` takes {seconds:.2f} s."


def rooms() -> str:
    rows = []
    for name in "room-32-32-4", "room-64-64-8", "maze-32-32-2", "random-32-32-10", "arena":
        run = hassle_jax.train(map=_movingai(name), seeds=20, steps=10_000_000, **REPORTED)
        ratios, optimum = statistics.over_optimum(run), run.facts.optimal_steps
        rows.append(
            f"`{name}` | {optimum:.1f} | {np.median(ratios):.2f} | {ratios.max():.2f} "
            f"| {np.median(_steps_to_twice(run)):,.0f}"
        )
    return table("Map | Optimum | Median | Worst seed | Steps to twice the optimum", rows)


def reuse() -> str:
    rows, rng = [], np.random.default_rng(10_000)
    for name, steps in ("office", 1_200_000), (_movingai("room-64-64-8"), 6_000_000):
        first = hassle_jax.train(map=name, steps=steps, **REPORTED)
        cells = lay_out(find_map(name)).position
        goals = cells[rng.choice(len(cells), 6, replace=False)].tolist()
        for title, options in {
            "nothing": {"keep": "none"},
            "nothing, but roams": {"keep": "none", "settings": {"agent.graph.roam": True}},
            "subpolicies": {"keep": "subpolicies"},
            "all": {"keep": "all"},
        }.items():
            runs = [hassle_jax.transfer(first, goal=x, **options, **REPORTED) for x in goals]
            soon = np.concatenate(list(map(_steps_to_twice, runs)))
            ratios = np.concatenate(list(map(statistics.over_optimum, runs)))
            failed = sum(len(hassle_jax.summarize(run).failed_seeds) for run in runs)
            rows.append(
                f"`{Path(name).stem}` | {title} | {np.median(soon):,.0f} "
                f"| {np.isfinite(soon).sum()} | {np.median(ratios):.2f} | {failed}"
            )
    return table("Map | Kept | Steps to twice the optimum | Got there | At the end | Failed", rows)


def _steps_to_twice(run: hassle_jax.Run) -> np.ndarray:
    spans = statistics.pooled(run.curves, 100 * run.facts.optimal_steps)
    return statistics.first_crossing(spans, spans.down_to(2 * run.facts.optimal_steps))


def _movingai(name: str) -> Path:
    path = Path(os.environ.get("MOVINGAI_MAPS", ""), f"{name}.map")
    if not path.is_file():
        raise Unavailable(f"set MOVINGAI_MAPS to a folder that holds {path.name}")
    return path


def _require(*packages: str) -> None:
    if not all(map(find_spec, packages)):
        raise Unavailable("it needs the extra `bench`")
