"""What a run of MAXQ has learned, in the form of the exact solution."""

from typing import Any

import jax
import numpy as np

from envs_jax._config.errors import InputError
from hassle_jax.maxq.exact import Decomposition
from hassle_jax.maxq.hierarchy import INNER, OUTER, Hierarchy, hierarchy
from hassle_jax.registry.configs import (
    groups_of,
    learner_of,
    loop_of,
)
from hassle_jax.registry.maxq import MaxqLearner
from hassle_jax.run.states import from_arrays
from hassle_jax.trained.opening import one_seed, open_run

_EVERYWHERE = jax.jit(jax.vmap(Hierarchy.evaluate, (None, None, 0)))


def learned(source: Any, seed: int | None = None, **which: Any) -> Decomposition:
    """One seed's values, by default the median seed's. The arguments are those of `load_agent`."""
    run = one_seed(open_run(source, **which), seed)
    if not isinstance(learner := learner_of(run.config), MaxqLearner):
        raise InputError(f"This is a run of {run.config.agent}, not of MAXQ.")
    layout = learner.layout(groups_of(run.config))
    table = from_arrays(loop_of(run.config), run.state).params.table[0]
    g, h = layout.unrolled, hierarchy(layout, True)
    values = jax.device_get(_EVERYWHERE(h, table, np.arange(g.states, dtype=np.int32)))
    v, c, inner = (
        x.astype(float)
        for x in (values.v[..., OUTER], table[values.cell, OUTER], table[values.cell, INNER])
    )
    return Decomposition(g.graph.variables, g.names, v, c, inner, g.child, values.best)
