"""HASSLE's settings, and the agent that they describe."""

from pydantic import Field

from envs_jax._config.settings import NonNegative, Real
from envs_jax.interface import Spec
from hassle_jax.hassle.agent import Hassle
from hassle_jax.hassle.subpolicies import LinearSubpolicies
from hassle_jax.learning.exploration import Boltzmann
from hassle_jax.learning.high_level import AllSubgoals, Values
from hassle_jax.learning.high_values import Recurrent, Table
from hassle_jax.learning.inputs import DistanceCode, Gains, Inputs, unused_code
from hassle_jax.learning.lstm import LstmSettings
from hassle_jax.learning.perception import Perception
from hassle_jax.learning.subgoal_agent import (
    NO_PARTS,
    ONE_SUBPOLICY,
    OwnParts,
    Sizes,
    SubgoalSettings,
)


class HassleSettings(SubgoalSettings):
    initial_high: Real = Field(1.5, description="where high-level values start")
    initial_spread: NonNegative = Field(
        0.01, description="the subpolicies' weights start within this of zero"
    )
    initial_command: Real = Field(
        0.0, description="added to the first weights of their command inputs"
    )
    distance_code: DistanceCode = "linear"
    gains: Gains
    command_gain: Real = Field(1.0, description="factor on the command inputs")

    def unused(self, spec: Spec) -> dict[str, str]:
        alone = {"capability": ONE_SUBPOLICY} if self.subpolicies == 1 else {}
        return super().unused(spec) | unused_code(spec) | alone

    def build(self, spec: Spec, own: OwnParts = NO_PARTS) -> Hassle:
        sizes = self.sizes(spec, own)
        makers: OwnParts = {
            "abstraction": lambda sizes: self.build_abstraction(spec, sizes.hlos),
            "high_level": lambda sizes: AllSubgoals(self.high, self._values(sizes), sizes.hlos),
            "subpolicies": lambda sizes: self._subpolicies(sizes, spec),
            "exploration": lambda sizes: Boltzmann(self.low),
            **own,
        }
        abstraction, high, low, exploration = (make(sizes) for make in makers.values())
        perception = Perception(abstraction, self.hlo_noise, self.hlo_noise_mode)
        return Hassle(
            perception, high, self.capability, low, exploration, self.subpolicy_timeout, sizes
        )

    def _values(self, sizes: Sizes) -> Values:
        return Table(self.initial_high, sizes.hlos)

    def _subpolicies(self, sizes: Sizes, spec: Spec) -> LinearSubpolicies:
        inputs = Inputs.build(self.gains, self.distance_code, spec)
        shape = sizes.subpolicies, sizes.hlos, sizes.actions
        return LinearSubpolicies(
            self.low, inputs, self.command_gain, self.initial_spread, self.initial_command, shape
        )


class HassleLstmSettings(HassleSettings):
    lstm: LstmSettings

    def _values(self, sizes: Sizes) -> Values:
        return Recurrent(self.initial_high, self.lstm, sizes.hlos)
