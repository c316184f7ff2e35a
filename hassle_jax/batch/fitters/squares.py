"""Wang and Dietterich's J: a weighted sum of squared supervised, Bellman and advantage errors."""

from typing import Annotated

from pydantic import Field, model_validator

from envs_jax.settings import NonNegative, Settings
from hassle_jax.batch.interface import Batch, Errors


class Squares(Settings):
    supervised: Annotated[NonNegative, Field(description="The weight of that error.")] = 1
    bellman: Annotated[NonNegative, Field(description="The weight of that error.")] = 0
    advantage: Annotated[NonNegative, Field(description="The weight of that error.")] = 0
    leads: Annotated[
        bool,
        Field(description="The best action should lead by its known gap, and not merely lead."),
    ] = False

    @model_validator(mode="after")
    def _some_error(self) -> "Squares":
        if not self.supervised + self.bellman + self.advantage:
            raise ValueError("one of supervised, bellman and advantage should be positive")
        return self

    def errors(self, batch: Batch) -> Errors:
        return Errors.join(
            (self.supervised, batch.supervised()),
            (self.bellman, batch.bellman()),
            (self.advantage, batch.leads() if self.leads else batch.advantage(0)),
        )
