"""The types that the author of an agent needs."""

from hassle_jax.common.agent import Agent

__all__ = ["Agent"]
