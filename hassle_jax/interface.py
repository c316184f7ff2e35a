"""The types that the author of an agent, or of a part of HASSLE, meets."""

from hassle_jax.common.agent import Agent, Mean
from hassle_jax.learning.attempt import Attempt
from hassle_jax.learning.subgoal_agent import Sizes

__all__ = ["Agent", "Attempt", "Mean", "Sizes"]
