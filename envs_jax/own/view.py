"""Converts a plain observation to features, a place and tiles, with scales from a random walk."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field, field_validator

from envs_jax._config.errors import InputError
from envs_jax._config.settings import STATIC, Positive, Settings
from envs_jax._xla.hashing import fingerprint
from envs_jax.interface import Observation, Spec

MAX_FEATURES = 16_384
MAX_REAL_PLACE = 32  # most features in a default place; the learned metric's size is its square
LARGE = 2**23  # from here on, every single-precision number is whole
MODULUS = 16_777_213  # the largest prime that single precision can count up to
UNSEEN = 4  # tables allow for this many times the places that the walk saw
FEWEST_PLACES, MOST_PLACES = 255, 16_383  # bounds on that estimate


class ViewSettings(Settings):
    place: Annotated[str, STATIC] = Field(
        "all", description="indices of the features from which HLOs are formed, such as 0,1"
    )
    bins: Positive = Field(
        5.0, description="tiles across each real feature's range, as measured by a random walk"
    )
    tilings: Annotated[int, STATIC] = Field(
        4,
        ge=1,
        le=32,
        description="number of offset tilings; 1 is used if all features are integers",
    )
    places: Annotated[int, STATIC] = Field(
        0, ge=0, le=2**22, description="rough number of distinct observations; 0 estimates it"
    )

    @field_validator("place", mode="before")
    @classmethod
    def _numbers(cls, value: Any) -> str:
        parts = value if isinstance(value, list | tuple | range | np.ndarray) else [value]
        text = ",".join(re.split(r"[\s,;]+", ",".join(map(str, parts)).strip(" []()").lower()))
        if not re.fullmatch(r"all|\d{1,9}(,\d{1,9})*", text):
            raise ValueError("it should be all, or numbers of features from 0, such as 0,1")
        return text


def flatten(observation: Any) -> Array:
    """f32[features], the numbers of an array or of any pytree, in JAX's order."""
    return jnp.concatenate([jnp.ravel(x).astype(jnp.float32) for x in jax.tree.leaves(observation)])


def integers(observation: Any) -> Array:
    """i32[features], like `flatten`. Larger integers wrap around."""
    return jnp.concatenate([jnp.ravel(x).astype(jnp.int32) for x in jax.tree.leaves(observation)])


def is_integer(shapes: Any) -> tuple[bool, ...]:
    """For each feature, whether its type is an integer type."""
    leaves = jax.tree.leaves(shapes)
    return tuple(x.dtype.kind in "iu" for x in leaves for _ in range(x.size))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class View:
    mean: Array | np.ndarray  # f32[features]
    per_spread: Array | np.ndarray  # f32[features], one over the largest deviation
    per_width: Array | np.ndarray  # f32[features], one over a tile's width
    shifts: Array | np.ndarray  # f32[tilings, features], in tiles
    per_move: Array | np.ndarray  # f32[place_size], one over the typical change in a step
    place: tuple[int, ...] = field(metadata={"static": True})
    places: int = field(metadata={"static": True})
    discrete: bool = field(metadata={"static": True})
    # One per feature, or empty if loaded from format 3. `origin` is subtracted from large integers.
    integer: tuple[bool, ...] = field(default=(), metadata={"static": True})
    origin: tuple[int, ...] = field(default=(), metadata={"static": True})
    # Integers with too wide a range for float32. The place holds them modulo MODULUS.
    wide: tuple[bool, ...] = field(default=(), metadata={"static": True})

    @classmethod
    def fit(
        cls, s: ViewSettings, numbers: np.ndarray, exact: np.ndarray, integer: tuple[bool, ...]
    ) -> Self:
        """Measures the scales of a random walk.

        `numbers` is from `flatten` and `exact` from `integers`. Both are [2, steps, features]: the
        observations before and after each step.
        """
        origin = _origin(numbers, exact, integer)
        before, after = both = np.where(origin != 0, np.float32(exact - origin), numbers)
        whole = ((both == np.round(both)) & (np.abs(both) < LARGE)).all(axis=(0, 1)) | integer
        mean, change = after.mean(axis=0, dtype=float), np.abs(after - before)
        low = np.minimum(before.min(axis=0), after.min(axis=0))
        high = np.maximum(before.max(axis=0), after.max(axis=0))
        move = np.where(whole, 1, change.sum(axis=0) / np.maximum((change > 0).sum(axis=0), 1))
        per_width = np.where(whole, 1, s.bins * _inverse(high - low))
        # Offsets by odd multiples keep the tilings' corners off one diagonal.
        tilings, odd = 1 if whole.all() else s.tilings, 2 * np.cumsum(~whole) - 1
        shifts = np.outer(np.arange(tilings), odd) % tilings / tilings - mean * per_width
        shifts = np.where(whole, 0.5, shifts)
        seen = len({row.tobytes() for row in np.floor(after * per_width + shifts[0])})
        places = min(max(2 ** (UNSEEN * seen).bit_length() - 1, FEWEST_PLACES), MOST_PLACES)
        place = _choose(s.place, whole, move > 0)
        spread = np.maximum(high - mean, mean - low)
        tables = mean, _inverse(spread), per_width, shifts, _inverse(move[place])
        fixed = tuple(place), s.places or places, bool(whole[place].all())
        counting = (
            integer,
            tuple(origin.tolist()),
            tuple(((high - low >= 2 * LARGE) & integer).tolist()),
        )
        return cls(*(x.astype(np.float32) for x in tables), *fixed, *counting)  # type: ignore[call-arg, arg-type]

    def dump(self) -> dict[str, Any]:
        """The fields as plain lists and numbers, for JSON."""
        return {name: np.asarray(x).tolist() for name, x in vars(self).items()}

    @classmethod
    def load(cls, dumped: Mapping[str, Any]) -> Self:
        static = {k: tuple(dumped.get(k, ())) for k in ("place", "integer", "origin", "wide")}
        tables = {k: np.array(x, np.float32) for k, x in dumped.items() if isinstance(x, list)}
        return cls(**{**dumped, **tables, **static})

    def spec(self, actions: int, labels: int) -> Spec:
        groups, tilings = {"observation": len(self.mean)}, len(self.shifts)
        return Spec(actions, groups, len(self.place), labels, tilings, self.places, self.discrete)

    def sense(self, numbers: Array, exact: Array, label: Array) -> Observation:
        if any(self.origin):
            exact -= (origin := np.array(self.origin, np.int32))
            numbers = jnp.where(origin != 0, exact.astype(jnp.float32), numbers)
        cells = jnp.floor(numbers * self.per_width + self.shifts).astype(jnp.int32)
        tiles = fingerprint(jnp.where(np.array(self.integer or False), exact, cells))
        features = (numbers - self.mean) * self.per_spread
        if any(self.wide):
            numbers = jnp.where(np.array(self.wide), (exact % MODULUS).astype(jnp.float32), numbers)
        whole_of_it = self.place == tuple(range(len(numbers)))
        place = numbers if whole_of_it else jnp.stack([numbers[i] for i in self.place])
        return Observation(features, place * self.per_move, label, (tiles >> 1).astype(jnp.int32))


def _origin(numbers: np.ndarray, exact: np.ndarray, integer: tuple[bool, ...]) -> np.ndarray:
    """i32[features], the least value of an integer that is large but varies little, or else 0."""
    span = np.ptp(numbers.astype(float), axis=(0, 1))
    if (wide := np.flatnonzero((span > 2**32) & integer)).size:
        raise InputError(
            f"Feature {wide[0]} of the observation is an integer that takes over 32 bits. Split it "
            "into several numbers."
        )
    large = (np.abs(numbers).max(axis=(0, 1)) >= LARGE) & (span < 2**30) & integer
    first = exact[0, 0]
    return np.where(large, first + (exact - first).min(axis=(0, 1)), 0)


def _inverse(scale: np.ndarray) -> np.ndarray:
    """1 / scale, or 1 for a feature that never changed."""
    return 1 / np.where(scale > 0, scale, 1)


def _choose(place: str, whole: np.ndarray, moves: np.ndarray) -> list[int]:
    if place == "all":
        order = np.argsort(~moves, kind="stable")
        return sorted(order[: None if whole.all() else MAX_REAL_PLACE].tolist())
    chosen = [int(number) for number in place.split(",")]
    if max(chosen) >= len(whole):
        raise InputError(
            f"view.place = {place}: the observation has the features 0 to {len(whole) - 1}."
        )
    return chosen
