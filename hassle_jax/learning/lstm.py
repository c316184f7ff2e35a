"""RL-LSTM (Bakker, 2002): memory cells beside ordinary hidden units, trained online.

The cells and their gates read the inputs and the cells' last outputs. The hidden units read the
inputs and the cells' new outputs. The linear outputs read the hidden units and the cells.

Learning is truncated real-time recurrent learning (RTRL): the gradient reaches back in time through
the cells' states only, so it is carried forward in a few partial derivatives.
"""

from typing import Annotated, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field

from envs_jax._config.settings import STATIC, Fraction, NonNegative, Real, Settings
from envs_jax._xla.arrays import largest
from envs_jax.interface import Spec
from hassle_jax.learning.layers import apply, one_hot, random_weights, with_bias


class LstmSettings(Settings):
    hidden: Annotated[int, STATIC] = Field(27, ge=1, le=256, description="ordinary hidden units")
    cells: Annotated[int, STATIC] = Field(3, ge=1, le=32, description="memory cells")
    spread: NonNegative = Field(0.5, description="inner weights start within this of zero")
    output_spread: NonNegative = Field(0.1, description="output weights start within this of zero")
    input_bias: Real = Field(0.0, description="added to the input gates' first bias")
    forget_bias: Real = Field(1.0, description="added to the forget gates' first bias")
    traces: Annotated[bool, STATIC] = Field(False, description="use Advantage(lambda) traces")
    trace_decay: Fraction = Field(0.8, description="lambda of those traces")

    def unused(self, spec: Spec) -> dict[str, str]:
        return {} if self.traces else {"trace_decay": "agent.lstm.traces is off"}


class Weights(NamedTuple):
    """The last column of each is the bias.

    `cells` has four blocks of rows: cell inputs, input gates, forget gates and output gates.
    """

    cells: Array  # f32[4 * cells, inputs + cells + 1]
    hidden: Array  # f32[hidden, inputs + cells + 1]
    output: Array  # f32[outputs, hidden + cells + 1]


class Learner(NamedTuple):
    weights: Weights
    trace: Weights | None  # of eligibility


class Pass(NamedTuple):
    """The network after one time step."""

    cell_inputs: Array  # f32[inputs + cells + 1]
    state: Array  # f32[cells]
    partials: Array  # f32[3, cells, inputs + cells + 1], of the state by the first three blocks
    output_gate: Array  # f32[cells]
    cell_outputs: Array  # f32[cells]
    hidden_inputs: Array  # f32[inputs + cells + 1]
    hidden: Array  # f32[hidden]
    outputs: Array  # f32[outputs]
    first: Array  # bool[], of its episode
    blank: Array  # bool[], no step has been taken


def init(
    key: Array, s: LstmSettings, inputs: int, outputs: int, initial_value: ArrayLike
) -> tuple[Learner, Pass]:
    keys, width = jax.random.split(key, 3), inputs + s.cells + 1

    def bias(columns: int, value: ArrayLike) -> Array:
        return one_hot(jnp.int32(columns - 1), columns, value)

    gate_biases = jnp.repeat(jnp.float32([0, s.input_bias, s.forget_bias, 0]), s.cells)
    top = s.hidden + s.cells + 1
    weights = Weights(
        random_weights(keys[0], s.spread, 4 * s.cells, width) + bias(width, gate_biases[:, None]),
        random_weights(keys[1], s.spread, s.hidden, width),
        random_weights(keys[2], s.output_spread, outputs, top) + bias(top, initial_value),
    )
    shapes = width, s.cells, (3, s.cells, width), s.cells, s.cells, width, s.hidden, outputs
    now = Pass._make(
        [*(jnp.zeros(shape, jnp.float32) for shape in shapes), jnp.bool(True), jnp.bool(True)]
    )
    return Learner(weights, jax.tree.map(jnp.zeros_like, weights) if s.traces else None), now


def forget(last: Pass) -> Pass:
    """Clears the memory for a new episode."""
    return jax.tree.map(jnp.zeros_like, last)._replace(blank=jnp.bool(True))


def forward(weights: Weights, last: Pass, inputs: Array) -> Pass:
    source = with_bias(inputs, last.cell_outputs)
    drive = apply(weights.cells, source).reshape(4, -1)
    content = jnp.tanh(drive[0])
    let_in, keep, let_out = jax.nn.sigmoid(drive[1:])
    state = keep * last.state + let_in * content
    slopes = (
        let_in * (1 - content**2),
        content * let_in * (1 - let_in),
        last.state * keep * (1 - keep),
    )
    partials = keep[:, None] * last.partials + jnp.stack(slopes)[..., None] * source
    cell_outputs = let_out * jnp.tanh(state)
    hidden_inputs = with_bias(inputs, cell_outputs)
    hidden = jnp.tanh(apply(weights.hidden, hidden_inputs))
    outputs = apply(weights.output, with_bias(hidden, cell_outputs))
    return Pass(
        source,
        state,
        partials,
        let_out,
        cell_outputs,
        hidden_inputs,
        hidden,
        outputs,
        last.blank,
        jnp.bool(False),
    )


def gradient(weights: Weights, now: Pass, errors: Array) -> Weights:
    """The truncated gradient of `errors . outputs`."""
    units, cells = len(now.hidden), len(now.state)
    back = apply(weights.output.T, errors)
    at_hidden = back[:units] * (1 - now.hidden**2)
    at_cells = back[units:-1] + apply(weights.hidden[:, -1 - cells : -1].T, at_hidden)
    at_state = at_cells * now.output_gate * (1 - jnp.tanh(now.state) ** 2)
    at_gate = at_cells * now.cell_outputs * (1 - now.output_gate)
    inner = (at_state[:, None] * now.partials).reshape(3 * cells, -1)
    return Weights(
        jnp.concatenate([inner, jnp.outer(at_gate, now.cell_inputs)]),
        jnp.outer(at_hidden, now.hidden_inputs),
        jnp.outer(errors, with_bias(now.hidden, now.cell_outputs)),
    )


def ascend(
    learner: Learner,
    now: Pass,
    output: Array,
    step: Array,
    decay: Array,
    others: Array | None = None,
) -> Learner:
    """Moves one output by a temporal-difference `step`, and any `others` by their own steps.

    With traces, the earlier outputs of the episode share in `step`, each `decay` times less.
    """
    weights, trace = learner
    size = len(now.outputs)
    if trace is None:
        steps = (
            one_hot(output, size, step) if others is None else one_hot(output, size, step) + others
        )
        return Learner(_add(weights, 1, gradient(weights, now, steps)), None)
    trace = _add(
        gradient(weights, now, one_hot(output, size)), jnp.where(now.first, 0, decay), trace
    )
    if others is not None:
        weights = _add(weights, 1, gradient(weights, now, others))
    return Learner(_add(weights, step, trace), trace)


def _add(a: Weights, factor: ArrayLike, b: Weights) -> Weights:
    return jax.tree.map(lambda x, y: x + factor * y, a, b)


class Lstm(NamedTuple):
    """The network as an approximator for a flat learner."""

    learner: Learner
    now: Pass
    decay: Array  # f32[], gamma times lambda

    @property
    def outputs(self) -> Array:
        return self.now.outputs

    def start(self, inputs: Array) -> "Lstm":
        return self._replace(now=forget(self.now)).forward(inputs)

    def forward(self, inputs: Array) -> "Lstm":
        return self._replace(now=forward(self.learner.weights, self.now, inputs))

    def ascend(self, output: Array, step: Array, ahead: "Lstm") -> "Lstm":
        """As in any online recurrent learner, the step that was taken ahead is not taken again."""
        greedy = output == largest(self.outputs)[1]
        decay = jnp.where(greedy, self.decay, 0)
        return ahead._replace(learner=ascend(self.learner, self.now, output, step, decay))
