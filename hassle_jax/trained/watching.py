"""Lets one trained agent play, and records a `Scene`."""

from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.ndimage import binary_dilation

from envs_jax.interface import Observation, Outcome
from envs_jax.office import OfficeMap
from envs_jax.office.layout import fields
from envs_jax.office.maps import DOOR, WALL
from envs_jax.own.env import OwnEnvironment
from envs_jax.wrapper import Wrapper
from hassle_jax.common.results import Run
from hassle_jax.hassle_tuned.perception import RegionPerception
from hassle_jax.hassle_tuned.regions import UNCHARTED
from hassle_jax.learning.aravq import GOAL_HLO
from hassle_jax.learning.attempt import Attempt
from hassle_jax.plots.scene import NOTHING, Plane, Scene
from hassle_jax.registry.configs import groups_of, loop_of, world_of
from hassle_jax.run.loop import StepState
from hassle_jax.run.states import from_arrays
from hassle_jax.trained.behaviour import Behaviour
from hassle_jax.trained.replay import play

STEPS = 40_000
BINS = 40  # along an axis of a plane, at most


def watch(run: Run) -> Scene:
    """`run` has one seed. Its agent explores, but does not learn."""
    loop, config = loop_of(run.config), run.config
    state, frozen = from_arrays(loop, run.state), loop.frozen(greedy=False)
    env = world_of(config).build(groups_of(config))
    placed = _Placed(loop.env, _image_shape(env))
    blank = np.zeros_like(placed.where(env.spec.blank()))[None]
    state = state._replace(current=state.current._replace(world=(state.current.world, blank)))
    seen = play(run, replace(frozen, env=placed), state, STEPS, _probe)
    (world, place), over, attempts, hlo = jax.tree.map(lambda x: x[0], seen)
    title = f"{config.label}: seed {config.first_seed} after {config.steps:,} steps"
    if not config.map:
        path, plane = _on_plane(place, env)
        kinds = np.ones(STEPS, int) if hlo is None else hlo
        hlos = _commonest(path, kinds)
        ends = np.argwhere(hlos == GOAL_HLO).tolist()
        goal = (ends[0][0], ends[0][1]) if len(ends) == 1 else None
        return Scene(title, path, over, attempts, hlos, hlos, 0 * hlos, goal=goal, plane=plane)
    layout, office = Behaviour(run).layout, OfficeMap(config.map)
    grid, perception = office.grid, attempts and getattr(loop.agent, "perception", None)
    kinds = Behaviour(run).hlos[0] if perception else np.ones(len(layout.ahead), int)
    if isinstance(perception, RegionPerception):
        around = kinds[layout.ahead].max(axis=1)  # a place with none counts as the one before it
        kinds = np.where(kinds == UNCHARTED, np.maximum(around, UNCHARTED), kinds)
    hlos, areas = np.full((2, *grid.shape), NOTHING)
    hlos[*layout.position.T], areas[*layout.position.T] = kinds, fields(layout, kinds)
    walls = (grid == WALL) & binary_dilation(grid != WALL, np.ones((3, 3)))
    scene = Scene(
        title, layout.position[world.cell], over, attempts, hlos, areas, walls + 2 * (grid == DOOR)
    )
    return replace(scene, heading=world.heading, goal=office.goal)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class _Placed(Wrapper):
    """Keeps up to two coordinates beside the state."""

    image: tuple[int, ...] | None = field(metadata={"static": True})

    def where(self, observation: Observation) -> Array:
        """The start of the place, or in an image the pixel that stands out most."""
        if not self.image:
            return observation.place[:2]
        pixel = jnp.unravel_index(observation.features.argmax(), self.image)
        return jnp.stack(pixel[:2], dtype=jnp.float32)

    def reset(self, noise: Any) -> tuple[Any, Observation]:
        state, observation = self.env.reset(noise)
        return (state, self.where(observation)), observation

    def step(self, state: Any, action: Array, noise: Any) -> tuple[Any, Outcome]:
        state, outcome = self.env.step(state[0], action, noise)
        return (state, self.where(outcome.observation)), outcome


def _probe(current: StepState) -> tuple[Any, Array, Attempt | None, Array | None]:
    (world, place), attempt = current.world, getattr(current.carry, "attempt", None)
    where = world if hasattr(world, "heading") else None, place  # other states may be large
    over = current.episode_over | (attempt is not None and attempt.seen == GOAL_HLO)
    return where, over, attempt, attempt and current.carry.percept.hlo


def _image_shape(env: Any) -> tuple[int, ...] | None:
    parts = env.rules.parts if isinstance(env, OwnEnvironment) else ()
    return parts[0][1] if len(parts) == 1 and min([*parts[0][1], 0, 0][:2]) > 2 else None


def _on_plane(place: np.ndarray, env: Any) -> tuple[np.ndarray, Plane]:
    names = [f"place {i}" for i in range(place.shape[1])]
    if _image_shape(env):
        names = ["row of the rarest bright pixel", "its column"]
    elif isinstance(env, OwnEnvironment):
        names, place = [f"feature {i}" for i in env.view.place[:2]], place / env.view.per_move[:2]
    if len(names) == 1:
        names, place = ["", *names], np.concatenate([np.zeros_like(place), place], axis=1)
    low, span = place.min(axis=0), np.ptp(place, axis=0)
    whole = (place == place.round()).all(axis=0) | (span == 0)
    width = np.where(whole, np.ceil((span + 1) / (4 * BINS)), span / (BINS - 1))
    return ((place - low) / width).round().astype(int), Plane(names, low, width)


def _commonest(path: np.ndarray, hlo: np.ndarray) -> np.ndarray:
    found, counts = np.unique(np.column_stack([path, hlo]), axis=0, return_counts=True)
    grid = np.full(path.max(axis=0) + 1, NOTHING)
    for row, column, kind in found[np.argsort(counts, kind="stable")]:
        grid[row, column] = kind
    return grid
