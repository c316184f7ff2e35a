"""Steps per second on a CPU, without start-up and compilation."""

from importlib.metadata import version
from importlib.util import find_spec

import numpy as np
import yardstick
from measuring import Unavailable, job, medians, table

import hassle_jax
from hassle_jax.registry.catalog import AGENTS

SEEDS, STEPS = 10, 1_500_000


def per_core() -> str:
    def one_round(agent: str, preset: str) -> tuple[float, ...]:
        c = yardstick.run("paper", SEEDS, STEPS)["steps_per_second"]
        options = {"env": "office-aliased" if agent == "hassle-lstm" else "office"}
        options |= {"preset": preset, "seeds": SEEDS, "steps": STEPS, "progress": False}
        one, two = (
            hassle_jax.train(agent, device="cpu", cores=n, **options).facts.steps_per_second
            for n in (1, 2)
        )
        return one / 1e6, c / 1e6, one / c, two / one

    cases = [(a, p) for a in AGENTS for p in ("paper", "tuned")[: 1 + a.startswith("hassle")]]
    form = "`{}` `{}` | {:.1f}M | {:.1f}M | {:.2f} | {:.2f}"
    return table(
        "Learner | Steps/s on one core | C | Ratio to C | Two cores over one",
        [form.format(*case, *medians(one_round, *case)) for case in cases],
    )


def peers() -> str:
    if not find_spec("rejax"):
        raise Unavailable("it needs the `bench` extra")
    cases = {
        "Simulator, 10 environments | gymnax FourRooms": (
            {"agent": "simulator", "seeds": 10, "steps": 4_000_000},
            {"name": "gymnax", "environments": 10, "steps": 200_000},
        ),
        "Simulator, 1,024 environments | gymnax FourRooms": (
            {"agent": "simulator", "seeds": 1024, "steps": 100_000},
            {"name": "gymnax", "environments": 1024, "steps": 20_000},
        ),
        "HASSLE learning, 10 seeds | rejax PQN": (
            {"agent": "hassle", "seeds": SEEDS, "steps": STEPS},
            {"name": "pqn", "seeds": SEEDS, "steps": 2**16},
        ),
    }

    def one_round(ours: dict, theirs: dict, cores: int | None) -> tuple[float, ...]:
        a, b = job("train", cores, **ours)["rate"], job(cores=cores, **theirs)["rate"]
        return a / 1e6, b / 1e6, a / b

    rows = [
        "{} | {} | {:.1f}M | {:.2f}M | {:.1f}".format(
            name, cores or "all", *medians(one_round, *case, cores)
        )
        for name, case in cases.items()
        for cores in (1, None)
    ]
    versions = f"gymnax {version('gymnax')}, rejax {version('rejax')}."
    return table("Ours | Peer | Cores | Our steps/s | Peer's | Ratio", rows) + f"\n\n{versions}"


def by_seeds() -> str:
    sizes = {1: 3_000_000, 10: STEPS, 1000: 50_000, 10_000: 50_000}
    rows = []
    for agent in "simulator", *AGENTS:
        runs = [job("train", agent=agent, seeds=n, steps=steps) for n, steps in sizes.items()]
        cells = [f"{run['rate'] / 1e6:.1f}M, {run['mb']:,.0f} MB" for run in runs]
        compiling = np.median([run["compile_seconds"] for run in runs])
        name = "Bare simulator" if agent == "simulator" else f"`{agent}`"
        rows.append(" | ".join([name, *cells, f"{compiling:.1f} s"]))
    heads = (f"{n:,} seed{'s' * (n > 1)} of {steps:,} steps" for n, steps in sizes.items())
    return table(" | ".join(["Learner", *heads, "Compiling"]), rows)


def sweeps() -> str:
    base = {"preset": "paper", "steps": 150_000}
    grid = {
        "agent.low.temperature": np.geomspace(0.02, 0.05, 10).tolist(),
        "agent.low.alpha": np.geomspace(0.001, 0.004, 10).tolist(),
    }

    def one_round() -> tuple[float, ...]:
        single = job("sweep", seeds=1000, **base)["steps_per_second"]
        many = job("sweep", seeds=10, grid=grid, **base)
        guess = job("sweep", dry=True, seeds=10, grid=grid, **base)["train_seconds"]
        rate, seconds = many["steps_per_second"], many["train_seconds"]
        return many["compilations"], rate / 1e6, single / 1e6, rate / single, seconds, guess

    return table(
        "Compilations | Steps/s | One setting | Ratio | Seconds of training | Dry run's estimate",
        ["{} | {:.1f}M | {:.1f}M | {:.2f} | {:.1f} | {:.1f}".format(*medians(one_round))],
    )


def under_vmap() -> str:
    def one_round(agent: str, options: dict) -> tuple[float, ...]:
        runner, seeds, settings, measured = job("pure", 1, agent=agent, **options)["rates"]
        return runner / 1e6, seeds / runner, settings / runner, measured / runner

    cases = {
        "`hassle` `paper`": ("hassle", {"preset": "paper", "path": "agent.low.alpha"}),
        "`hassle` `tuned`": ("hassle", {"path": "agent.low.alpha"}),
        "`hassle-lstm` `paper`": ("hassle-lstm", {"preset": "paper", "path": "agent.low.alpha"}),
        "`mlp` `paper`": ("mlp", {"preset": "paper", "path": "agent.low.alpha"}),
        "`q` on Taxi": ("q", {"env": "taxi", "path": "agent.alpha"}),
        "`maxq` on Taxi": ("maxq", {"env": "taxi", "path": "agent.alpha"}),
    }
    form = "{} | {:.1f}M | {:.2f} | {:.2f} | {:.2f}"
    return table(
        "Agent | `train`, steps/s | `vmap` over seeds | Over seeds and a setting | With metrics",
        [form.format(name, *medians(one_round, *case)) for name, case in cases.items()],
    )
