"""Lets trained agents play on, and records every step."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax._xla.devices import host
from hassle_jax.common.results import Run
from hassle_jax.registry.configs import loop_of
from hassle_jax.run import nested
from hassle_jax.run.lockstep import play_round
from hassle_jax.run.loop import Loop, State, StepState
from hassle_jax.run.programs import as_32_bit, cached_on_disk
from hassle_jax.run.randomness import PAGE, Clock
from hassle_jax.run.states import from_arrays


def replay(run: Run, steps: int, probe: Callable[[StepState], Any]) -> Any:
    """What `probe` returns after each of up to 65,536 steps, as arrays of seeds by steps.

    It starts with a new episode, on noise that training has not used. The agents go on exploring
    and learning, as behind the curves, but the run is not changed.
    """
    loop = loop_of(run.config)
    return play(run, loop, from_arrays(loop, run.state), steps, probe)


def play(run: Run, loop: Loop, states: State, steps: int, probe: Callable[[StepState], Any]) -> Any:
    """The same with a changed loop, and states that fit it."""
    seeds, page = run.curves.seed.astype(np.uint32), np.uint32(run.config.steps // PAGE + 1)
    with cached_on_disk(), jax.default_device(host()):
        return jax.device_get(_play(as_32_bit(loop), states, seeds, page, steps, probe))


@partial(jax.jit, static_argnums=(4, 5))
def _play(
    loop: Loop,
    states: State,
    seeds: Array,
    page: Array,
    steps: int,
    probe: Callable[[StepState], Any],
) -> Any:
    def play(state: State, seed: Array) -> Any:
        def step(state: State, _: None) -> tuple[State, Any]:
            end = state.current.offset + 1
            if len(seeds) == 1:  # the other form would copy a large table at every step
                state, _sums = nested.segment(loop, seed, state, page, end)
            else:
                state, _sums = play_round(loop, Clock(seed, page), end, state, loop.zeros(), 1)
            return state, probe(state.current)

        return lax.scan(step, state.restarted().at(jnp.int32(0)), length=steps)[1]

    return (
        lax.map(lambda x: play(*x), (states, seeds))
        if len(seeds) == 1
        else jax.vmap(play)(states, seeds)
    )
