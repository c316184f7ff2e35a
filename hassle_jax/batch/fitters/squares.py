"""Wang and Dietterich's J: a weighted sum of squared supervised, Bellman and advantage errors."""

from typing import Annotated

from pydantic import Field, model_validator

from envs_jax._config.settings import Settings
from hassle_jax.batch.interface import Batch, Errors

Weight = Annotated[float, Field(ge=0, le=1e6, description="The weight of that error.")]


class LeastSquares(Settings):
    supervised: Weight = 1
    bellman: Weight = 0
    advantage: Weight = 0
    leads: Annotated[
        bool,
        Field(description="The best action should lead by its known gap, and not merely lead."),
    ] = False

    @model_validator(mode="after")
    def _some_error(self) -> "LeastSquares":
        if not self.supervised + self.bellman + self.advantage:
            raise ValueError("one of supervised, bellman and advantage should be positive")
        return self

    def errors(self, batch: Batch) -> Errors:
        return Errors.join(
            (self.supervised, batch.supervised()),
            (self.bellman, batch.bellman()),
            (self.advantage, batch.leads() if self.leads else batch.advantage(0)),
        )
