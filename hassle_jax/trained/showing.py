"""Shows what one trained agent has learned."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from envs_jax._config.errors import InputError
from hassle_jax.plots.animation import animate
from hassle_jax.plots.arrows import arrows, attempts
from hassle_jax.store.folder import as_folder, writing_to
from hassle_jax.store.outputs import producing
from hassle_jax.trained import specialists
from hassle_jax.trained.opening import Source, one_seed, open_run
from hassle_jax.trained.watching import watch

LISTED = 20  # rows


@dataclass(frozen=True)
class Shown:
    """`str` gives the specialisation table and the files."""

    title: str
    table: pd.DataFrame | None  # None for an agent other than HASSLE
    files: list[Path]

    def __str__(self) -> str:
        lines = [self.title]
        if self.table is not None and len(self.table):
            percent = dict.fromkeys(("reached", "share"), "{:.0%}".format)
            shown = self.table.head(LISTED).replace({"subgoal": {0: "goal"}})
            lines += [
                shown.to_string(index=False, formatters=percent, float_format="{:.1f}".format)
            ]
            if len(self.table) > LISTED:
                lines += [f"These are the commonest {LISTED} of {len(self.table):,} commands."]
        return "\n".join([*lines, "", *(f"Wrote {file}" for file in self.files)])


def show(
    source: Source,
    seed: int | None = None,
    *,
    out: str | Path | None = None,
    label: str | None = None,
    env: Any = None,
    agent: Any = None,
) -> Shown:
    """Writes an animated episode, and for HASSLE its policy and its specialisation table.

    Args:
        source, label, env, agent: As for `evaluate`.
        seed: By default the median seed.
        out: A folder. By default `seed-K` in the run folder.
    """
    run = one_seed(open_run(source, label, env, agent), seed)
    if out is None and run.folder is None:
        raise InputError("This run has no folder. Give `out`, a folder for the pictures.")
    folder = (
        Path(run.folder or "", f"seed-{run.config.first_seed}") if out is None else as_folder(out)
    )
    scene, table = watch(run), None
    writers: dict[str, Any] = {"episode.gif": lambda file: animate(scene, file)}
    if scene.attempts:
        made, count = (
            attempts(scene).query("hlo != subgoal"),
            run.config.settings["agent.subpolicies"],
        )
        table = specialists.table(made)
        writers["policy.png"] = arrows(scene).savefig
        writers["specialists.csv"] = lambda file: table.to_csv(file, index=False)
        if count > 1 and len(made):
            writers["specialists.png"] = specialists.draw(made, count, scene.title).savefig
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, write in writers.items():
            with producing(folder / name) as draft:
                write(draft)
    return Shown(scene.title, table, [folder / name for name in writers])
