"""C-values C[start, subgoal, subpolicy]: who is good at which transition, section 2.2."""

from jax import Array
from pydantic import Field

from envs_jax.arrays import read, write
from envs_jax.settings import Fraction, Positive, Settings
from hassle_jax.hassle.attempt import Attempt


class CapabilitySettings(Settings):
    alpha_reached: Fraction = Field(description="learning rate of equation 3")
    alpha_missed: Fraction = Field(description="learning rate of equation 4")
    gamma: Fraction = Field(description="discount per step of an attempt")
    temperature: Positive = Field(description="Boltzmann temperature over subpolicies")


def learn(settings: CapabilitySettings, table: Array, attempt: Attempt, ended: Array) -> Array:
    # Equation 3: credit for the HLO that was reached, the more the sooner.
    index = attempt.start, attempt.seen, attempt.subpolicy
    c = read(table, *index)
    c += settings.alpha_reached * (settings.gamma ** attempt.duration.astype(c.dtype) - c)
    table = write(table, *index, value=c, where=ended & attempt.moved)

    # Equation 4: blame for a subgoal that was missed.
    index = attempt.start, attempt.subgoal, attempt.subpolicy
    c = read(table, *index)
    c += settings.alpha_missed * (0 - c)
    return write(table, *index, value=c, where=ended & attempt.missed)
