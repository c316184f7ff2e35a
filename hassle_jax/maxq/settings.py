"""MAXQ's settings and presets."""

from typing import Annotated, Literal

from pydantic import Field

from envs_jax._config.settings import STATIC, Count, Fraction, Positive, Settings
from envs_jax.interface import Spec
from hassle_jax.learning.tabular import Tabular

Steps = Annotated[int, Field(ge=0, lt=2**31)]


class ModelSettings(Settings):
    on: Annotated[bool, STATIC] = Field(
        False,
        description="learn a model of the actions, and sweep it, in place of MAXQ-Q's updates",
    )
    backups: Count = Field(3, description="most states that are backed up after a step")
    optimism: Positive = Field(
        0.1, description="imagined tries of each action that end in the initial value"
    )
    room: Annotated[int, STATIC] = Field(
        64, ge=1, le=4096, description="outcomes that a state remembers, over all its actions"
    )

    def unused(self, spec: Spec) -> dict[str, str]:
        rest = "backups", "optimism", "room"
        return {} if self.on else dict.fromkeys(rest, "agent.model.on is off")


class MaxqSettings(Tabular):
    cooling_of: dict[str, Fraction] = Field(
        {}, description="one task's own cooling, unless it is 0"
    )
    graph: Annotated[Literal["standard", "direct", "resource", "guided"], STATIC] = Field(
        "standard", description="Taxi also has direct and resource, and the two rooms guided"
    )
    rule: Annotated[Literal["maxq-q", "maxq-0"], STATIC] = Field(
        "maxq-q", description="maxq-0 has no pseudo-rewards"
    )
    abstraction: Annotated[bool, STATIC] = Field(True, description="use the graph's abstractions")
    all_states: Annotated[bool, STATIC] = Field(
        True, description="a call teaches every state that it passed, and not only its first"
    )
    trail: Annotated[int, STATIC] = Field(
        1024, ge=1, le=2**20, description="most steps back that such an update reaches"
    )
    interrupt_after: Steps = Field(
        0, description="steps after which the root chooses anew; 1 is greedy execution, 0 never"
    )
    interrupt_shrink: Steps = Field(
        0, description="by how much each episode lowers that, down to 1"
    )
    model: ModelSettings = ModelSettings()

    def unused(self, spec: Spec) -> dict[str, str]:
        found = {} if self.interrupt_after else {"interrupt_shrink": "agent.interrupt_after is 0"}
        if self.model.on:
            replaced = "all_states", "trail"
            found |= dict.fromkeys(replaced, "the model takes the place of MAXQ-Q's updates")
        return found


PRESETS = {
    "paper": MaxqSettings(
        alpha=0.25, cooling=0.9879, cooling_of={"root": 0.9074, "get": 0.9526, "put": 0.9526}
    ),
    "tuned": MaxqSettings(
        alpha=0.724,
        alpha_decay=0.0551,
        initial_value=1.3,
        temperature=0.548,
        cooling=0.99882,
        least_temperature=0.0213,
    ),
}
