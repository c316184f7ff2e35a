"""The settings of the `tuned` preset, and the agent that they describe."""

from typing import Annotated, Any, Self

from pydantic import Field

from envs_jax._config.settings import STATIC, Real
from envs_jax.interface import Spec
from hassle_jax.hassle_tuned.agent import TunedHassle
from hassle_jax.hassle_tuned.graph import STEP_GAMMA, Graph, GraphSettings
from hassle_jax.hassle_tuned.perception import AravqPerception, PlacePerception, RegionPerception
from hassle_jax.hassle_tuned.regions import RegionGrowing, RegionSettings
from hassle_jax.hassle_tuned.search import SearchSettings
from hassle_jax.hassle_tuned.splitting import SplitSettings
from hassle_jax.hassle_tuned.tiles import Tiled, TileSettings
from hassle_jax.learning.advantage import Level
from hassle_jax.learning.capabilities import CapabilitySettings
from hassle_jax.learning.exploration import Boltzmann
from hassle_jax.learning.high_level import AllSubgoals, HighLevel
from hassle_jax.learning.high_values import Recurrent
from hassle_jax.learning.lstm import LstmSettings
from hassle_jax.learning.subgoal_agent import (
    NO_PARTS,
    PLACES_PER_HLO,
    OwnParts,
    Sizes,
    SubgoalSettings,
)

PLACES_PER_REGION = 16  # leaves room to spare: a region has about 25


class TunedSettings(SubgoalSettings):
    """The settings of every part but the high level, which a subclass adds."""

    metric: Annotated[bool, STATIC] = Field(
        True, description="ARAVQ measures in a learned metric, in which a step is about 1.4"
    )
    confirm: Annotated[bool, STATIC] = Field(
        True, description="believe in an unexpected HLO only when it is seen twice in a row"
    )
    any_reward: Annotated[bool, STATIC] = Field(
        True, description="take an outstanding reward as the goal HLO, and avoid penalties"
    )
    tiles: TileSettings = TileSettings()
    search: SearchSettings = SearchSettings()
    regions: RegionSettings = RegionSettings()

    def coarse(self) -> Self:
        """Few, large HLOs, for worlds whose state drifts too much to follow close subgoals."""
        return self.model_copy(update={"metric": False, "delta": 128.0})

    def unused(self, spec: Spec) -> dict[str, str]:
        found = super().unused(spec)
        if spec.discrete and self.regions.on:
            found.pop("abstraction", None)  # it chooses between regions and ARAVQ
        if self.labels(spec):
            found |= dict.fromkeys(["metric", "split", "regions"], found["delta"])
        elif self._grows_regions(spec):
            found |= dict.fromkeys(["metric", "split", "delta"], "regions take ARAVQ's place here")
        elif not spec.discrete:
            found["regions"] = "this world's places are not whole numbers"
        elif self.abstraction == "aravq":
            found["regions"] = "agent.abstraction is aravq"
        return found

    def build(self, spec: Spec, own: OwnParts = NO_PARTS) -> TunedHassle:
        grows = self._grows_regions(spec) and "abstraction" not in own
        sizes = self.sizes(spec, own, PLACES_PER_REGION if grows else PLACES_PER_HLO)
        by_aravq = not (grows or self.labels(spec) or "abstraction" in own)
        makers: OwnParts = {
            "high_level": lambda sizes: self._high_level(sizes, by_aravq),
            "subpolicies": lambda sizes: Tiled.build(self.low, self.tiles, spec),
            "exploration": lambda sizes: Boltzmann(self.low),
            "abstraction": lambda sizes: (
                RegionGrowing(self.regions.radius, sizes.hlos, spec.places)
                if grows
                else self.build_abstraction(spec, sizes.hlos)
            ),
            **own,
        }
        high, low, exploration, abstraction = (make(sizes) for make in makers.values())
        graph = high if isinstance(high, Graph) else None
        common = abstraction, self.hlo_noise, self.hlo_noise_mode, spec.place_size, self.confirm
        perception = (RegionPerception if grows else PlacePerception)(*common)
        if by_aravq:
            perception = AravqPerception(*common, self.metric, splits=bool(graph and graph.split))
        return TunedHassle(
            perception,
            high,
            self.capability,
            low,
            exploration,
            self.subpolicy_timeout,
            sizes,
            self.search,
            graph.settings.step_gamma if graph else STEP_GAMMA,
            self.any_reward,
            has_graph=graph is not None,
        )

    def _grows_regions(self, spec: Spec) -> bool:
        return self.regions.on and spec.discrete and self.abstraction == "auto" and not spec.labels

    def _high_level(self, sizes: Sizes, may_split: bool) -> HighLevel:
        raise NotImplementedError


class TunedGraphSettings(TunedSettings):
    graph: GraphSettings = GraphSettings()
    split: SplitSettings = SplitSettings()

    def coarse(self) -> Self:
        return super().coarse().model_copy(update={"split": SplitSettings(on=False)})

    def _high_level(self, sizes: Sizes, may_split: bool) -> HighLevel:
        split = self.split if may_split and self.split.on else None
        return Graph(self.high, self.graph, split, sizes.hlos, sizes.place_size)


class TunedLstmSettings(TunedSettings):
    initial_high: Real = Field(description="where high-level values start")
    lstm: LstmSettings

    def _high_level(self, sizes: Sizes, may_split: bool) -> HighLevel:
        values = Recurrent(self.initial_high, self.lstm, sizes.hlos)
        return AllSubgoals(self.high, values, sizes.hlos)


_SHARED: dict[str, Any] = {
    "hlos": 0,
    "subpolicies": 1,
    "capability": CapabilitySettings(
        alpha_reached=0.002, alpha_missed=0.00004, gamma=0.99, temperature=0.018
    ),
    "low": Level(alpha=0.44, gamma=0.999, kappa=0.72, temperature=0.26),
}
TUNED = TunedGraphSettings(
    high=Level(alpha=0.094, gamma=1.0, kappa=1.0, temperature=0.026), **_SHARED
)
TUNED_LSTM = TunedLstmSettings(
    high=Level(alpha=0.015, gamma=0.94, kappa=0.22, temperature=0.12, heat=0.7),
    initial_high=1.7,
    tiles=TileSettings(miss_cost=30.0),
    lstm=LstmSettings(spread=0.67, forget_bias=0.76),
    **_SHARED,
)
