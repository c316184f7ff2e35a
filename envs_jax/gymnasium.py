"""The office for Gymnasium. Importing this module registers `HassleOffice-v0`."""

from functools import partial
from pathlib import Path
from typing import Any, ClassVar

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax._xla.arrays import read, write
from envs_jax._xla.compiling import as_one_function
from envs_jax.hosted import Hosted
from envs_jax.interface import Observation, Outcome
from envs_jax.office import Office, OfficeMap, find_map, lay_out
from envs_jax.office.env import FEATURE_RANGE, OfficeState, settings_for
from envs_jax.office.maps import Goal
from envs_jax.office.render import Painter

ACTIONS = 3
LABEL, REWARD = 5, 6  # columns of `_row`, after the state, `terminated` and `truncated`
DEPTH = 4  # steps that one compiled call looks ahead
FIRST, TREE = range(2)  # indices of the compiled functions


class OfficeEnv(gymnasium.Env):
    """The observation is the office's `features`. `info["senses"]` is its whole `Observation`.

    A call into JAX costs as much as hundreds of steps. So one call simulates every sequence of the
    next few actions, all with the same noise, and `step` looks its result up in that tree.
    """

    metadata: ClassVar = {"render_modes": ["rgb_array", "ansi"], "render_fps": 15}  # type: ignore[misc, unused-ignore]

    def __init__(
        self,
        map: str | Path | OfficeMap = "office",
        goal: Goal | None = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        """`settings` are the office's, such as `slip=0.1`."""
        office = find_map(map, goal)
        self.layout, self.render_mode = lay_out(office), render_mode
        self.painter = Painter(office) if render_mode else None
        env = Office.build(self.layout, settings_for(office, settings))
        self.action_space = gymnasium.spaces.Discrete(ACTIONS)
        features, place = sum(env.spec.feature_groups.values()), env.spec.place_size
        self.observation_space = gymnasium.spaces.Box(*FEATURE_RANGE, (features,), np.float32)
        ends = np.cumsum([REWARD + 1, features, place]).tolist()
        self._parts = slice(*ends[:2]), slice(*ends[1:]), slice(ends[2], None)
        self._words = env.reset_noise.words, DEPTH * env.step_noise.words
        self._compiled = Hosted(partial(_first, env), partial(_tree_at_once, env))
        self._integers: list[int] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        self._rows = self._compiled.call(FIRST, self._draw(self._words[0]))
        self._depth = DEPTH
        return self._arrive(0)[:2]

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if not self._integers:
            raise gymnasium.error.ResetNeeded("Call reset before step.")
        if action not in range(ACTIONS):
            raise gymnasium.error.InvalidAction(f"The actions are 0, 1 and 2, and not {action!r}.")
        if self._depth == DEPTH:
            numbers = self._draw(3 + self._words[1])
            numbers[:3] = self._integers[:3]
            self._rows = self._compiled.call(TREE, numbers)
            self._node = self._depth = 0
        self._node, self._depth = ACTIONS * self._node + int(action) + 1, self._depth + 1
        observation, info, reward = self._arrive(self._node)
        return observation, reward, bool(self._integers[3]), bool(self._integers[4]), info

    def render(self) -> Any:
        if self.painter is None:
            return None
        draw = self.painter.text if self.render_mode == "ansi" else self.painter.image
        row, column = self.layout.position[self._integers[0]]
        return draw(row, column, self._integers[1])

    def close(self) -> None:
        self._compiled.close()

    def _arrive(self, node: int) -> tuple[np.ndarray, dict[str, Any], float]:
        row, (features, place, tiles) = self._rows[node].copy(), self._parts
        self._integers, reals = row[:LABEL].tolist(), row.view(np.float32)
        senses = Observation._make((reals[features], reals[place], row[LABEL], row[tiles]))
        return reals[features].copy(), {"senses": senses}, reals.item(REWARD)

    def _draw(self, words: int) -> np.ndarray:
        return self.np_random.bit_generator.random_raw(words).astype(np.uint32)


def _first(env: Office, words: Array) -> Array:
    state, observation = env.reset(env.reset_noise.draw(words))
    no = jnp.bool(False)
    return _row(state, Outcome(observation, jnp.float32(0), no, no, no))[None]


def _tree_at_once(env: Office, numbers: Array) -> Array:
    return as_one_function(partial(_tree, env))(numbers)


def _tree(env: Office, numbers: Array) -> Array:
    """A row for each node of the tree, breadth first. `numbers` is a state, then random words."""
    noises = jax.vmap(env.step_noise.draw)(numbers[3:].reshape(DEPTH, -1))
    level = np.repeat(np.arange(DEPTH), ACTIONS ** np.arange(1, DEPTH + 1))
    blank = jax.eval_shape(_first, env, numbers[:4])

    def grow(i: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        rows, parent = carry
        noise = jax.tree.map(lambda x: read(x, read(level, i)), noises)
        state = OfficeState(*parent)
        rows = write(rows, i + 1, value=_row(*env.step(state, i % ACTIONS, noise)))
        return rows, read(rows, (i + 1) // ACTIONS)[:3]

    rows = jnp.zeros((1 + len(level), blank.shape[1]), jnp.int32)
    root = lax.bitcast_convert_type(numbers[:3], jnp.int32)
    rows = write(rows, 0, value=jnp.pad(root, (0, blank.shape[1] - 3)))
    return lax.fori_loop(0, len(level), grow, (rows, root))[0]


def _row(state: OfficeState, outcome: Outcome) -> Array:
    """Packs a step into one int32 array, as each output costs a transfer. Floats are bit-cast."""
    features, place, label, tiles = outcome.observation
    assert tiles is not None
    reals = jnp.concatenate([outcome.reward[None], features, place])
    integers = jnp.stack([*state, outcome.terminated, outcome.truncated, label])
    return jnp.concatenate([integers, lax.bitcast_convert_type(reals, jnp.int32), tiles])


gymnasium.register("HassleOffice-v0", f"{__name__}:OfficeEnv")
