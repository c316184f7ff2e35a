"""The JSON that says what a folder's runs are."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hassle_jax.common.config import Config
from hassle_jax.common.extent import Extent
from hassle_jax.common.results import Effort, Facts
from hassle_jax.store.files import reading
from hassle_jax.store.migration import FORMAT, migrated

SHARED = [*Effort.model_fields, *Extent.model_fields, "schedule"]


def write(
    path: Path,
    configs: Sequence[Config],
    facts: Sequence[Facts] = (),
    **more: Any,
) -> None:
    """One run is one flat object. Several are listed under `runs`, beside what they share."""
    runs = [(dict(facts[i]) if facts else {}) | dict(config) for i, config in enumerate(configs)]
    record = {"format": FORMAT} | (runs[0] if len(runs) == 1 else _fold(runs))
    path.write_text(json.dumps(record | more, indent=2) + "\n", encoding="utf-8")


def read_configs(path: Path, fix: str = "") -> list[Config]:
    with reading(path, fix):
        return [Config.model_validate(run) for run in _read(path)]


def read_finished(path: Path) -> tuple[list[Config], list[Facts], dict[str, str]]:
    """Also gives the tables' checksums, which formats 1 to 3 lack."""
    with reading(path):
        runs = _read(path)
        configs, facts = map(Config.model_validate, runs), map(Facts.model_validate, runs)
        return list(configs), list(facts), dict(runs[0].get("checksums", {}))


def read_as_stored(path: Path) -> list[Mapping[str, Any]]:
    """Each run with what it shares with the others, such as the `format`, and not migrated."""
    record = json.loads(path.read_bytes())
    if record["format"] not in range(1, FORMAT + 1):
        raise ValueError(f"it has format {record['format']}, so it needs a newer hassle-jax")
    if "runs" not in record:
        return [record]
    return [record | run | {"map": record["maps"][run["map"]]} for run in record["runs"]]


def _read(path: Path) -> list[Mapping[str, Any]]:
    return [migrated(run, run["format"]) for run in read_as_stored(path)]


def _fold(runs: list[dict[str, Any]]) -> dict[str, Any]:
    shared = {name: runs[0][name] for name in SHARED if name in runs[0]}
    maps = {rows: i for i, rows in enumerate(dict.fromkeys(run["map"] for run in runs))}
    own = [
        {k: v for k, v in run.items() if k not in shared} | {"map": maps[run["map"]]}
        for run in runs
    ]
    diverged = sorted({seed for run in runs for seed in run.get("diverged_seeds", [])})
    return shared | {"diverged_seeds": diverged, "runs": own, "maps": list(maps)}
