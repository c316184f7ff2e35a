"""The file of `--guide`: a value function, as a regression tree over the features of a repair."""

from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from envs_jax._config.errors import InputError
from envs_jax._config.settings import Real
from envs_jax._io.text import read_whole
from envs_jax.scheduling.repair import FEATURES
from hassle_jax.batch.oblique import ObliqueTree
from hassle_jax.store.files import writing
from hassle_jax.store.outputs import write_text

SHIPPED = Path(__file__).with_name("guide.json")
Linear = Annotated[list[Real], Field(min_length=len(FEATURES) + 1, max_length=len(FEATURES) + 1)]


class GuideFile(BaseModel):
    format: Literal[1]
    features: list[str]
    parents: list[Annotated[int, Field(ge=0, le=1_024)]]
    planes: list[Linear]
    leaves: list[Linear]
    training: dict[str, Any]  # how it was made

    @model_validator(mode="after")
    def _is_whole(self) -> "GuideFile":
        if self.features != list(FEATURES):
            raise ValueError("it is for other features")
        if not len(self.parents) == len(self.planes) == len(self.leaves) - 1:
            raise ValueError("its splits and leaves do not match")
        return self


def read_guide(path: str | Path = SHIPPED) -> ObliqueTree:
    try:
        x = GuideFile.model_validate_json(read_whole(path, 10**7))
    except ValidationError as error:
        problem = error.errors()[0]
        reason = ": ".join([*map(str, problem["loc"][:1]), problem["msg"]])
        raise InputError(f"{path} is not a guide from `train-guide` ({reason}).") from None
    planes = np.array(x.planes, np.float32).reshape(-1, len(FEATURES) + 1)
    return ObliqueTree._make(
        [np.array(x.parents, np.int32), planes, np.array(x.leaves, np.float32)]
    )


def write_guide(guide: ObliqueTree, training: dict[str, Any], path: Path) -> None:
    tables = {name: x.tolist() for name, x in guide._asdict().items()}
    file = GuideFile(format=1, features=list(FEATURES), training=training, **tables)
    with writing(path):
        write_text(path, file.model_dump_json(indent=1))
