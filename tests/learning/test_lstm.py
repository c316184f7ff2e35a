"""RL-LSTM against automatic differentiation of its truncated graph."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from hassle_jax.learning import lstm
from hassle_jax.learning.high_level import Update
from hassle_jax.learning.high_values import Recurrent

SETTINGS = lstm.LstmSettings(hidden=5, cells=3, spread=1, output_spread=1)
INPUTS = jax.random.normal(jax.random.key(1), (12, 4))


def textbook(weights, sequence, truncate=True):
    """The outputs after a sequence."""
    state = y = jnp.zeros(3)
    for x in sequence:
        source = jnp.concatenate([x, jax.lax.stop_gradient(y) if truncate else y, jnp.ones(1)])
        content, let_in, keep, let_out = jnp.split((weights.cells * source).sum(1), 4)
        state = jax.nn.sigmoid(keep) * state + jax.nn.sigmoid(let_in) * jnp.tanh(content)
        y = jax.nn.sigmoid(let_out) * jnp.tanh(state)
    hidden = jnp.tanh((weights.hidden * jnp.concatenate([x, y, jnp.ones(1)])).sum(1))
    return (weights.output * jnp.concatenate([hidden, y, jnp.ones(1)])).sum(1)


def slope(weights, sequence, errors, truncate=True):
    return flat(jax.grad(lambda w: (textbook(w, sequence, truncate) * errors).sum())(weights))


def flat(weights):
    return np.concatenate([np.ravel(w) for w in weights])


def start(**changes):
    return lstm.init(jax.random.key(0), SETTINGS.model_copy(update=changes), 4, 4, 1.5)


@pytest.mark.parametrize("length", [1, 2, 12])
def test_outputs_and_gradient(length):
    (weights, _), now = start()
    for x in INPUTS[:length]:
        now = lstm.forward(weights, now, x)
    np.testing.assert_allclose(now.outputs, textbook(weights, INPUTS[:length]), atol=1e-5)
    errors = jnp.float32([0.5, 0, -2, 1])
    ours = flat(lstm.gradient(weights, now, errors))
    np.testing.assert_allclose(ours, slope(weights, INPUTS[:length], errors), atol=1e-5)
    full = slope(weights, INPUTS[:length], errors, truncate=False)
    assert np.allclose(ours, full, atol=1e-5) == (length == 1)


def test_forgetting_starts_afresh():
    (weights, _), blank = start()
    used = lstm.forward(weights, lstm.forward(weights, blank, INPUTS[0]), INPUTS[1])
    a, b = (lstm.forward(weights, x, INPUTS[2]) for x in (blank, lstm.forget(used)))
    np.testing.assert_equal(jax.device_get(a), jax.device_get(b))


def test_traces_share_a_step_with_the_earlier_outputs_of_the_episode():
    learner, now = start(traces=True)
    learner = learner._replace(
        trace=jax.tree.map(jnp.ones_like, learner.weights)
    )  # an old episode's
    weights = learner.weights
    for t, step in enumerate([0, 0, 0.1]):
        now = lstm.forward(weights, now, INPUTS[t])
        learner = lstm.ascend(learner, now, t, step, 0.5)
    trace = sum(0.5 ** (2 - t) * slope(weights, INPUTS[: t + 1], np.eye(4)[t]) for t in range(3))
    np.testing.assert_allclose(flat(learner.weights), flat(weights) + 0.1 * trace, atol=1e-5)


@pytest.mark.parametrize("traces", [False, True])
def test_the_high_level_takes_a_gradient_step_for_each_equation(traces):
    high = Recurrent(1.5, SETTINGS.model_copy(update={"traces": traces}), hlos=4)
    learner, context = high.init(jax.random.key(0))
    for hlo in 1, 3:
        context, _ = high.forward(learner, context, hlo)
    lesson = Update(2, step=0.1, penalty=jnp.float32([-0.02, 0, 0, 0]), trace=0.9)
    change = slope(learner.weights, jnp.eye(4)[jnp.array([1, 3])], jnp.float32([-0.02, 0, 0.1, 0]))
    for ended in True, False:
        after = flat(high.update(learner, context, lesson, ended).weights)
        np.testing.assert_allclose(after, flat(learner.weights) + ended * change, atol=1e-6)
