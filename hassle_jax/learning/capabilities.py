"""C-values C[start, subgoal, subpolicy]: who is good at which transition, section 2.2."""

import jax.numpy as jnp
from jax import Array
from pydantic import Field

from envs_jax._config.settings import Fraction, Positive, Settings
from envs_jax._xla.arrays import ALL, read, write
from hassle_jax.learning.advantage import COLD
from hassle_jax.learning.attempt import Attempt


class CapabilitySettings(Settings):
    alpha_reached: Fraction = Field(description="learning rate of equation 3")
    alpha_missed: Fraction = Field(description="learning rate of equation 4")
    gamma: Fraction = Field(description="discount per step of an attempt")
    temperature: Positive = Field(description="Boltzmann temperature over subpolicies")

    def frozen(self, greedy: bool) -> "CapabilitySettings":
        still = {"alpha_reached": 0.0, "alpha_missed": 0.0}
        return self.model_copy(update=still | {"temperature": COLD if greedy else self.temperature})


def learn(settings: CapabilitySettings, table: Array, attempt: Attempt, ended: Array) -> Array:
    index = attempt.start, ALL, attempt.subpolicy
    c, hlo = read(table, *index), jnp.arange(len(table))

    # Equation 3: credit for the HLO that was reached, the more the sooner.
    change = settings.alpha_reached * (settings.gamma ** attempt.duration.astype(c.dtype) - c)
    c += jnp.where(attempt.moved & (hlo == attempt.seen), change, 0)

    # Equation 4: blame for a subgoal that was missed.
    c += jnp.where(attempt.missed & (hlo == attempt.subgoal), settings.alpha_missed * (0 - c), 0)
    return write(table, *index, value=c, where=ended)
