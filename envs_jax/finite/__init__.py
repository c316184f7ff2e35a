"""Tabular environments: finite MDPs in general, Taxi and the two rooms."""

from envs_jax.finite.env import Finite
from envs_jax.finite.mdp import Mdp
from envs_jax.finite.rooms import two_rooms
from envs_jax.finite.taxi_rules import TaxiSettings, taxi

__all__ = ["Finite", "Mdp", "TaxiSettings", "taxi", "two_rooms"]
