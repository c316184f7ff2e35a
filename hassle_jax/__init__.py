"""Hierarchical reinforcement learning in JAX."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from envs_jax._config.errors import InputError
    from hassle_jax.analysis.inspection import inspect_map
    from hassle_jax.analysis.summary import summarize
    from hassle_jax.analysis.table import probability_better
    from hassle_jax.batch.fitting import fit_values
    from hassle_jax.batch.scheduling.scheduling import schedule
    from hassle_jax.batch.scheduling.training import train_guide
    from hassle_jax.common.results import Run, Sweep
    from hassle_jax.papers.experiment import experiments
    from hassle_jax.papers.reproduction import reproduce
    from hassle_jax.plots.curve import plot
    from hassle_jax.plots.landscape import plot_settings
    from hassle_jax.plots.tables import frame, summary_table
    from hassle_jax.registry.own_worlds import adapt
    from hassle_jax.registry.survey import survey
    from hassle_jax.search.sweeping import dry_run, sweep
    from hassle_jax.search.tuning import tune
    from hassle_jax.sensing.comdp.planning import plan
    from hassle_jax.sensing.diagnosis.diagnosing import diagnose
    from hassle_jax.sensing.diagnosis.strategies import troubleshoot
    from hassle_jax.sensing.wafer.inspecting import screen_wafers
    from hassle_jax.store.finished import load
    from hassle_jax.trained.evaluation import evaluate
    from hassle_jax.trained.player import load_agent
    from hassle_jax.trained.showing import show
    from hassle_jax.trained.transfer import transfer
    from hassle_jax.training.api import merge, train
    from hassle_jax.training.checks import check_agent, check_env

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Run",
    "Sweep",
    "adapt",
    "check_agent",
    "check_env",
    "diagnose",
    "dry_run",
    "evaluate",
    "experiments",
    "fit_values",
    "frame",
    "inspect_map",
    "load",
    "load_agent",
    "merge",
    "plan",
    "plot",
    "plot_settings",
    "probability_better",
    "reproduce",
    "schedule",
    "screen_wafers",
    "show",
    "summarize",
    "summary_table",
    "survey",
    "sweep",
    "train",
    "train_guide",
    "transfer",
    "troubleshoot",
    "tune",
]

# Imported on first use, so that `hassle-jax --help` does not wait for JAX.
_HOMES = {
    "InputError": "envs_jax._config.errors",
    "Run": "hassle_jax.common.results",
    "Sweep": "hassle_jax.common.results",
    "adapt": "hassle_jax.registry.own_worlds",
    "check_agent": "hassle_jax.training.checks",
    "check_env": "hassle_jax.training.checks",
    "diagnose": "hassle_jax.sensing.diagnosis.diagnosing",
    "dry_run": "hassle_jax.search.sweeping",
    "evaluate": "hassle_jax.trained.evaluation",
    "experiments": "hassle_jax.papers.experiment",
    "fit_values": "hassle_jax.batch.fitting",
    "frame": "hassle_jax.plots.tables",
    "inspect_map": "hassle_jax.analysis.inspection",
    "load": "hassle_jax.store.finished",
    "load_agent": "hassle_jax.trained.player",
    "merge": "hassle_jax.training.api",
    "plan": "hassle_jax.sensing.comdp.planning",
    "plot": "hassle_jax.plots.curve",
    "plot_settings": "hassle_jax.plots.landscape",
    "probability_better": "hassle_jax.analysis.table",
    "reproduce": "hassle_jax.papers.reproduction",
    "schedule": "hassle_jax.batch.scheduling.scheduling",
    "screen_wafers": "hassle_jax.sensing.wafer.inspecting",
    "show": "hassle_jax.trained.showing",
    "summarize": "hassle_jax.analysis.summary",
    "summary_table": "hassle_jax.plots.tables",
    "survey": "hassle_jax.registry.survey",
    "sweep": "hassle_jax.search.sweeping",
    "train": "hassle_jax.training.api",
    "train_guide": "hassle_jax.batch.scheduling.training",
    "transfer": "hassle_jax.trained.transfer",
    "troubleshoot": "hassle_jax.sensing.diagnosis.strategies",
    "tune": "hassle_jax.search.tuning",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)


def __dir__() -> list[str]:
    return __all__
