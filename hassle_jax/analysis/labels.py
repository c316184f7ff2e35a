"""Runs by their labels."""

from collections.abc import Sequence

from envs_jax._config.overrides import look_up
from hassle_jax.common.results import Run


def short_names(labels: Sequence[str]) -> tuple[str, list[str]]:
    """What all labels share, and what is left of each."""
    parts = [label.split(", ") for label in labels]
    shared = [part for part in parts[0] if all(part in others for others in parts)]
    rest = [", ".join(x.removeprefix("agent.") for x in own if x not in shared) for own in parts]
    return ", ".join(shared), [name or label for name, label in zip(rest, labels, strict=True)]


def find_label(label: str, runs: Sequence[Run]) -> int:
    """By the whole label, or by the short one that the table prints."""
    labels = [run.config.label for run in runs]
    if label in labels:
        return labels.index(label)
    return look_up("label", label, {name: i for i, name in enumerate(short_names(labels)[1])})
