"""Mountain car, with the dynamics of Sutton and Barto's book and of Gymnasium."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from envs_jax.paths.interface import Options

WALL, GOAL, EDGE, FASTEST = -1.2, 0.5, 0.6, 0.07
FORCE, GRAVITY = 0.001, 0.0025


class Car(NamedTuple):
    position: Array
    velocity: Array


class MountainCar(NamedTuple):
    """Actions push left, not at all, or right. A step costs 1. It starts at rest, low down."""

    @property
    def horizon(self) -> int:
        return 500

    @property
    def starts(self) -> int:
        return 100

    def start(self, number: Array) -> Car:
        return Car(-0.6 + 0.2 * (jnp.float32(number) + 0.5) / self.starts, jnp.float32(0))

    def options(self, state: Car) -> Options:
        after = self.step(state, jnp.arange(3))
        # Both features span 100, as the maze's do, so that kernel widths are alike.
        features = jnp.stack([after.position / (GOAL - WALL), after.velocity / (2 * FASTEST)]) * 100
        allowed = jnp.full(3, state.position < GOAL)
        return Options(features, -jnp.ones(3, jnp.float32), after.position >= GOAL, allowed)

    def step(self, state: Car, action: Array) -> Car:
        push = jnp.float32(action - 1) * FORCE - GRAVITY * jnp.cos(3 * state.position)
        velocity = jnp.clip(state.velocity + push, -FASTEST, FASTEST)
        position = jnp.clip(state.position + velocity, WALL, EDGE)
        return Car(position, jnp.where((position <= WALL) & (velocity < 0), 0, velocity))

    def payoff(self, state: Car) -> Array:
        return jnp.float32(0)
