"""HASSLE's settings and presets."""

from typing import Annotated

from pydantic import Field

from envs_jax.settings import STATIC, Count, NonNegative, Real
from hassle_jax.hassle.capabilities import CapabilitySettings
from hassle_jax.hassle.perception import PerceptionSettings
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.inputs import Gains
from hassle_jax.learning.lstm import LstmSettings


class HassleSettings(PerceptionSettings):
    high: Level
    capability: CapabilitySettings
    low: Level
    subpolicies: Annotated[int, STATIC] = Field(8, ge=1, le=64, description="number of subpolicies")
    subpolicy_timeout: Count = Field(100, description="most steps in one attempt")
    initial_high: Real = Field(1.5, description="where high-level values start")
    initial_spread: NonNegative = Field(
        0.01, description="subpolicy weights start within this of zero"
    )
    initial_command: Real = Field(
        0.0, description="added to the first weights of the command inputs"
    )
    gains: Gains
    command_gain: Real = Field(1.0, description="factor on the command inputs")


class HassleLstmSettings(HassleSettings):
    lstm: LstmSettings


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

LSTM_PRESETS = {
    "paper": HassleLstmSettings(
        **dict(PRESETS["paper"])
        | {"high": Level(alpha=0.01, gamma=0.95, kappa=0.2, temperature=0.15)},
        lstm=LstmSettings(),
    ),
    "tuned": HassleLstmSettings(
        **dict(PRESETS["tuned"])
        | {
            "high": Level(alpha=0.029, gamma=0.967, kappa=0.24, temperature=0.14, heat=0.7),
            "capability": CapabilitySettings(
                alpha_reached=0.01, alpha_missed=0.0029, gamma=0.99, temperature=0.04
            ),
            "low": Level(alpha=0.00018, gamma=0.96, kappa=0.008, temperature=0.079, heat=6.0),
            "initial_high": 1.2,
        },
        lstm=LstmSettings(spread=0.67, forget_bias=0.76),
    ),
}
