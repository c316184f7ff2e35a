"""The low-level policies: linear Advantage learners, section 2.3.

A subpolicy's inputs are the sensors and the command: two one-hot codes for (start, subgoal). The
command is fixed during an attempt, so an attempt works on a copy of the weights that it can touch.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array

from envs_jax.arrays import read, write
from hassle_jax.hassle.attempt import Attempt
from hassle_jax.learning import advantage
from hassle_jax.learning.layers import random_weights
from hassle_jax.learning.linear import Linear


class Subpolicies(NamedTuple):
    sensor: Array  # f32[subpolicies, actions, features]
    start: Array  # f32[subpolicies, hlos, actions], already multiplied by the command gain
    subgoal: Array  # likewise


def init(
    key: Array, count: int, hlos: int, actions: int, features: int, spread: float, command: float
) -> Subpolicies:
    weights = random_weights(key, spread, count, features + 2 * hlos, actions)
    sensor, start, subgoal = jnp.split(weights, [features, features + hlos], axis=1)
    return Subpolicies(sensor.mT, start + command, subgoal + command)


def check_out(bank: Subpolicies, attempt: Attempt, command_gain: float, inputs: Array) -> Linear:
    """The attempt's subpolicy under the attempt's command, looking at `inputs`."""
    i = attempt.subpolicy
    command = read(bank.start, i, attempt.start), read(bank.subgoal, i, attempt.subgoal)
    return Linear.build(read(bank.sensor, i), inputs, biases=command, bias_gain=command_gain)


def check_in(bank: Subpolicies, attempt: Attempt, active: Linear) -> Subpolicies:
    i, (start, subgoal) = attempt.subpolicy, active.biases
    return Subpolicies(
        write(bank.sensor, i, value=active.weights),
        write(bank.start, i, attempt.start, value=start),
        write(bank.subgoal, i, attempt.subgoal, value=subgoal),
    )


def learn(
    level: advantage.Level, active: Linear, action: Array, next_inputs: Array, attempt: Attempt
) -> Linear:
    """Equation 5, with a reward of 1 for the subgoal. Any change of HLO is terminal."""
    reward = jnp.float32(~attempt.missed)
    return advantage.learn(level, active, action, reward, next_inputs, terminal=attempt.moved)
