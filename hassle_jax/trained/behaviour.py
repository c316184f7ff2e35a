"""What trained HASSLE agents do in the office: their HLO fields, attempts and specialists."""

from functools import cached_property
from typing import Any, NamedTuple, cast

import jax
import numpy as np

from envs_jax.office import Layout, OfficeMap
from envs_jax.office.layout import GOAL_CELL, fields
from hassle_jax.analysis.scales import Scale
from hassle_jax.common.results import Run
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.perception import Percept
from hassle_jax.learning.subgoal_agent import SubgoalAgent
from hassle_jax.registry.configs import (
    groups_of,
    loop_of,
    world_of,
)
from hassle_jax.registry.worlds import layout_of_map
from hassle_jax.run.loop import StepState
from hassle_jax.run.states import from_arrays
from hassle_jax.trained.replay import replay

STEPS = 20_000  # watched per seed: over a hundred episodes of a good agent


class Steps(NamedTuple):
    """After each step. Every array is [seeds, steps]."""

    cell: np.ndarray
    start: np.ndarray
    subgoal: np.ndarray
    subpolicy: np.ndarray
    duration: np.ndarray  # 1 on an attempt's first step
    episode_over: np.ndarray

    def of(self, *index: int | slice) -> "Steps":
        return Steps(*(array[index] for array in self))


class Behaviour:
    """Works each part out when it is first asked for."""

    def __init__(self, run: Run, scale: Scale = Scale.STEPS) -> None:
        self.run, self.scale = run, scale

    def levels(self, by: int | None = None) -> np.ndarray:
        return self.scale.levels(self.run, by)

    @property
    def layout(self) -> Layout:
        return layout_of_map(OfficeMap(self.run.config.map))

    @cached_property
    def steps(self) -> Steps:
        cell, attempt, over = replay(self.run, STEPS, _probe)
        return Steps(
            cell,
            attempt.start,
            attempt.subgoal,
            attempt.subpolicy,
            attempt.duration,
            over,
        )

    @cached_property
    def hlos(self) -> np.ndarray:
        """i32[seeds, cells], each cell's HLO without noise."""
        loop, cells = loop_of(self.run.config), np.arange(len(self.layout.ahead))
        env: Any = world_of(self.run.config).build(groups_of(self.run.config))
        perception = cast(SubgoalAgent, loop.agent).perception

        def locate(percept: Percept, cell: jax.Array) -> jax.Array:
            return perception.locate(percept, env.clear_view(cell), cell == GOAL_CELL).hlo

        percepts = from_arrays(loop, self.run.state).current.carry.percept
        return np.asarray(
            jax.jit(jax.vmap(jax.vmap(locate, (None, 0)), (0, None)))(percepts, cells)
        )

    @cached_property
    def rooms(self) -> np.ndarray:
        """i32[cells]: 0 in the corridor, which holds the goal, and from 1 up behind its doors."""
        return fields(self.layout, np.zeros(len(self.layout.ahead)))

    @property
    def in_room(self) -> np.ndarray:
        """bool[seeds, steps]"""
        return self.rooms[self.steps.cell] > 0


def _probe(current: StepState) -> tuple[jax.Array, Attempt, jax.Array]:
    return current.world.cell, current.carry.attempt, current.episode_over
