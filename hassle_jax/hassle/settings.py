"""HASSLE's settings and presets."""

from typing import Annotated, Literal

from pydantic import Field

from envs_jax.settings import STATIC, Count, Fraction, NonNegative, Positive, Real, Settings
from hassle_jax.hassle.capabilities import CapabilitySettings
from hassle_jax.learning.advantage import Level


class HassleSettings(Settings):
    high: Level
    capability: CapabilitySettings
    low: Level
    hlos: Annotated[int, STATIC] = Field(
        10, ge=2, le=256, description="most HLOs, the goal included"
    )
    subpolicies: Annotated[int, STATIC] = Field(8, ge=1, le=64, description="number of subpolicies")
    subpolicy_timeout: Count = Field(100, description="most steps in one attempt")
    delta: Annotated[Positive, Field(le=1e15)] = Field(
        32.0, description="distance beyond which ARAVQ allocates a new HLO"
    )
    hlo_noise: Fraction = Field(0.05, description="chance of perceiving a random HLO")
    hlo_noise_mode: Annotated[Literal["on_change", "every_step"], STATIC] = Field(
        "on_change", description="when that chance is drawn: as the true HLO changes, or always"
    )
    initial_high: Real = Field(1.5, description="first value in the high-level table")
    initial_spread: NonNegative = Field(
        0.01, description="weights start uniform within plus or minus this"
    )
    initial_command: Real = Field(
        0.0, description="added to the first weights of the command inputs"
    )
    gains: dict[str, Real] = Field(description="factor on a group of sensor inputs")
    command_gain: Real = Field(1.0, description="factor on the command inputs")


PRESETS = {
    "paper": HassleSettings(
        high=Level(alpha=0.02, gamma=0.95, kappa=0.2, temperature=0.03),
        capability=CapabilitySettings(
            alpha_reached=0.002, alpha_missed=0.00004, gamma=0.99, temperature=0.018
        ),
        low=Level(alpha=0.002, gamma=0.95, kappa=0.2, temperature=0.033),
        gains={"distance": 1.0, "door": 1.0, "goal": 1.0, "heading": 1.0},
    ),
    "tuned": HassleSettings(
        high=Level(alpha=0.011, gamma=0.99, kappa=0.05, temperature=0.02),
        capability=CapabilitySettings(
            alpha_reached=0.01, alpha_missed=0.0015, gamma=0.99, temperature=0.033
        ),
        low=Level(alpha=0.00035, gamma=0.96, kappa=0.008, temperature=0.05, heat=6.0),
        initial_high=1.8,
        initial_command=0.015,
        gains={"distance": 0.45, "door": 0.8, "goal": 3.4, "heading": 0.75},
        command_gain=0.21,
    ),
}
