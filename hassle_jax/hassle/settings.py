"""HASSLE's settings and presets."""

from typing import Annotated

from pydantic import Field, field_validator

from envs_jax._config.settings import STATIC, Count, NonNegative, Real
from hassle_jax.hassle_tuned.graph import GraphSettings
from hassle_jax.hassle_tuned.regions import RegionSettings
from hassle_jax.hassle_tuned.search import SearchSettings
from hassle_jax.hassle_tuned.splitting import SplitSettings
from hassle_jax.hassle_tuned.tiles import TileSettings
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.capabilities import CapabilitySettings
from hassle_jax.learning.inputs import DistanceCode, Gains
from hassle_jax.learning.lstm import LstmSettings
from hassle_jax.learning.perception import MAX_HLOS, PerceptionSettings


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
        high=Level(alpha=0.025, gamma=0.97, kappa=0.235, temperature=0.035),
        capability=CapabilitySettings(
            alpha_reached=0.0054, alpha_missed=0.000066, gamma=0.99, temperature=0.056
        ),
        low=Level(alpha=0.0017, gamma=0.95, kappa=0.15, temperature=0.021, heat=1.6),
        initial_high=3.7,
        gains={"distance": 0.83, "door": 1.0, "goal": 3.5, "heading": 0.57},
        command_gain=0.019,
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
        high=Level(alpha=0.00753, gamma=0.9657, kappa=0.202, temperature=0.158, heat=0.821),
        capability=CapabilitySettings(
            alpha_reached=0.00264, alpha_missed=0.000142, gamma=0.99, temperature=0.0206
        ),
        low=Level(alpha=0.00262, gamma=0.961, kappa=0.345, temperature=0.0258, heat=0.713),
        initial_high=3.19,
        gains={"distance": 0.481, "door": 0.526, "goal": 5.3, "heading": 1.98},
        command_gain=0.312,
        lstm=LstmSettings(spread=0.338, forget_bias=0.25, traces=True),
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
