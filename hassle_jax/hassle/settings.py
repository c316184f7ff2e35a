"""HASSLE's settings and presets."""

from typing import Annotated

from pydantic import Field, field_validator

from envs_jax.settings import STATIC, Count, NonNegative, Real
from hassle_jax.hassle.capabilities import CapabilitySettings
from hassle_jax.hassle.graph import GraphSettings
from hassle_jax.hassle.perception import MAX_HLOS, PerceptionSettings
from hassle_jax.hassle.regions import RegionSettings
from hassle_jax.hassle.search import SearchSettings
from hassle_jax.hassle.splitting import SplitSettings
from hassle_jax.hassle.tiles import TileSettings
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.inputs import DistanceCode, Gains
from hassle_jax.learning.lstm import LstmSettings


class HassleSettings(PerceptionSettings):
    """By default, every addition to the paper is off."""

    hlos: Annotated[int, STATIC] = Field(
        10, ge=0, le=MAX_HLOS, description="most HLOs, the goal included; 0 fits it to the map"
    )
    high: Level
    capability: CapabilitySettings
    low: Level
    subpolicies: Annotated[int, STATIC] = Field(8, ge=1, le=64, description="number of subpolicies")
    subpolicy_timeout: Count = Field(100, description="most steps in one attempt")
    initial_high: Real = Field(
        1.5, description="where high-level values start, without agent.graph"
    )
    initial_spread: NonNegative = Field(
        0.01, description="linear subpolicies' weights start within this of zero"
    )
    initial_command: Real = Field(
        0.0, description="added to the first weights of their command inputs"
    )
    distance_code: DistanceCode = "linear"
    gains: Gains
    command_gain: Real = Field(1.0, description="factor on their command inputs")
    metric: Annotated[bool, STATIC] = Field(
        False, description="ARAVQ measures in a learned metric, in which a step is about 1.4"
    )
    confirm: Annotated[bool, STATIC] = Field(
        False, description="believe in an unexpected HLO only when it is seen twice in a row"
    )
    any_reward: Annotated[bool, STATIC] = Field(
        False, description="take an outstanding reward as the goal HLO, and avoid penalties"
    )
    tiles: TileSettings = TileSettings()
    search: SearchSettings = SearchSettings()
    graph: GraphSettings = GraphSettings()
    split: SplitSettings = SplitSettings()
    regions: RegionSettings = RegionSettings()

    @field_validator("hlos")
    @classmethod
    def _more_than_the_goal(cls, hlos: int) -> int:
        if hlos == 1:
            raise ValueError("it should be 0, or at least 2")
        return hlos


class HassleLstmSettings(HassleSettings):
    lstm: LstmSettings


def coarse(s: HassleSettings) -> HassleSettings:
    """With few HLOs, for states that move on by themselves and so cannot follow many subgoals."""
    return s.model_copy(update={"metric": False, "split": SplitSettings(), "delta": 128.0})


PRESETS = {
    # Alpha, gamma and kappa are the paper's. The rest was searched: see docs/baselines.md.
    "paper": HassleSettings(
        high=Level(alpha=0.02, gamma=0.95, kappa=0.2, temperature=0.047),
        capability=CapabilitySettings(
            alpha_reached=0.002, alpha_missed=0.00004, gamma=0.99, temperature=0.028
        ),
        low=Level(alpha=0.002, gamma=0.95, kappa=0.2, temperature=0.019, heat=0.76),
        initial_high=3.3,
        gains={"distance": 0.48, "door": 0.55, "goal": 3.4, "heading": 0.7},
        command_gain=0.071,
    ),
    "fitted": HassleSettings(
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
PRESETS["tuned"] = HassleSettings(
    hlos=0,
    subpolicies=1,
    high=Level(alpha=0.094, gamma=1.0, kappa=1.0, temperature=0.026),
    capability=CapabilitySettings(
        alpha_reached=0.002, alpha_missed=0.00004, gamma=0.99, temperature=0.018
    ),
    low=Level(alpha=0.44, gamma=0.999, kappa=0.72, temperature=0.26),
    gains={"distance": 1.0, "door": 1.0, "goal": 1.0, "heading": 1.0},
    metric=True,
    confirm=True,
    any_reward=True,
    tiles=TileSettings(on=True),
    search=SearchSettings(on=True),
    graph=GraphSettings(on=True),
    split=SplitSettings(on=True),
    regions=RegionSettings(on=True),
)

LSTM_PRESETS = {
    "paper": HassleLstmSettings(
        **dict(PRESETS["paper"])
        | {"high": Level(alpha=0.01, gamma=0.95, kappa=0.2, temperature=0.15)},
        lstm=LstmSettings(traces=True),
    ),
    "fitted": HassleLstmSettings(
        **dict(PRESETS["fitted"])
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
LSTM_PRESETS["tuned"] = HassleLstmSettings(
    **dict(PRESETS["tuned"])
    | {
        "high": Level(alpha=0.015, gamma=0.94, kappa=0.22, temperature=0.12, heat=0.7),
        "initial_high": 1.7,
        "tiles": TileSettings(on=True, miss_cost=30.0),
        "graph": GraphSettings(),
        "split": SplitSettings(),
    },
    lstm=LstmSettings(spread=0.67, forget_bias=0.76),
)
