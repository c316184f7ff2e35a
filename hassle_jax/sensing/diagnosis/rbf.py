"""The report's radial-basis approximator, learned by SARSA(lambda) in the usual runner."""

from typing import Annotated, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field

from envs_jax._config.settings import STATIC, Fraction, NonNegative, Positive, Settings
from envs_jax._xla.arrays import largest, read, smallest
from envs_jax.noise import NO_NOISE, Sampler, uniform
from envs_jax.sensing.diagnosis import STOP, View
from hassle_jax.common.agent import Metrics
from hassle_jax.learning.layers import apply

SMOOTHING = 1e-3  # KL is infinite where a centre has no mass


class RbfSettings(Settings):
    centres: Annotated[int, Field(ge=1, le=4096), STATIC] = 128
    steps: Annotated[int, Field(ge=1, le=10**9)] = 300_000
    alpha: NonNegative = Field(0.07, description="The rate of w. Rates fall linearly to 0.")
    alpha_c: NonNegative = Field(3.0, description="The rate of log C1 and log C2.")
    lam: Fraction = 0.5
    epsilon: Fraction = Field(0.5, description="The probability of a random test. It falls to 0.")
    c1: Positive = Field(0.15, description="The first C1.")
    c2: Positive = Field(15.0, description="The first C2.")


class Weights(NamedTuple):
    w: Array  # f32[actions, centres]
    log_c1: Array  # f32[centres]
    log_c2: Array  # f32[centres]


class Basis(NamedTuple):
    """The representative states. Values are in units of the cost of testing nothing."""

    done: Array  # f32[actions, centres], M_j
    log_belief: Array  # f32[classes, centres], of b_j
    unit: Array  # f32[]

    @staticmethod
    def at(done: np.ndarray, belief: np.ndarray, unit: float) -> "Basis":
        """From the centres' M and b, as rows."""
        return Basis._make(
            np.array(x, np.float32) for x in (done.T, np.log(smoothed(belief)).T, unit)
        )

    def distances(self, view: View) -> tuple[Array, Array]:
        """HD(M, M_j) and KL(b || b_j)."""
        belief = smoothed(view.belief)
        hamming = sum(
            jnp.abs(m - row) for m, row in zip(jnp.float32(view.done), self.done, strict=True)
        )
        kl = sum(
            b * (log - row)
            for b, log, row in zip(belief, jnp.log(belief), self.log_belief, strict=True)
        )
        return jnp.asarray(hamming), jnp.asarray(kl)

    def costs(self, x: Weights, view: View) -> tuple[Array, Weights]:
        """-Q for each action. Also phi_j, and its derivatives by log C1 and log C2."""
        hamming, kl = self.distances(view)
        c1, c2 = (jnp.exp(jnp.minimum(log, 10)) for log in x[1:])  # it must not overflow
        first, second = c1 * hamming, c2 * jnp.maximum(kl, 0)
        phi = jnp.exp(-first - second)
        return -self.unit * apply(x.w, phi), Weights(phi, -phi * first, -phi * second)


def smoothed(belief: Any) -> Any:
    return (1 - SMOOTHING) * belief + SMOOTHING / belief.shape[-1]


class Carry(NamedTuple):
    weights: Weights
    trace: Weights
    view: View
    action: Array  # i32[], the next
    cost: Array  # f32[], -Q of that action
    slopes: Weights
    left: Array  # f32[], the share of the run that is to come
    noise: Array  # f32[actions + 1], of the last step


class Sarsa(NamedTuple):
    """An episode is an option. The value of stopping is known, so it is not learned."""

    settings: RbfSettings
    basis: Basis

    @property
    def step_noise(self) -> Sampler:
        return Sampler(len(self.basis.done) + 1, uniform)

    @property
    def option_noise(self) -> Sampler:
        """None: an episode's last step leaves its draw unused, and the next episode takes that."""
        return NO_NOISE

    def init(self, key: Array) -> tuple[None, Carry]:
        s, (actions, centres), zero = self.settings, self.basis.done.shape, jnp.float32(0)
        ones = jnp.ones(centres, jnp.float32)
        weights = Weights(
            jnp.zeros((actions, centres), jnp.float32), jnp.log(s.c1) * ones, jnp.log(s.c2) * ones
        )
        no, belief = jnp.zeros(actions, bool), jnp.zeros(len(self.basis.log_belief), jnp.float32)
        view = View(no, belief, jnp.float32(no), no, zero, jnp.int32(0))
        slopes, noise = Weights(ones, ones, ones), jnp.ones(actions + 1, jnp.float32)
        return None, Carry(weights, weights, view, jnp.int32(STOP), zero, slopes, zero, noise)

    def begin_episode(self, carry: Carry, observation: View) -> Carry:
        return carry._replace(view=observation)

    def begin_option(self, params: None, carry: Carry, time: Array, noise: None) -> Carry:
        trace = jax.tree.map(jnp.zeros_like, carry.trace)
        return self._choose(carry._replace(trace=trace, left=1 - time / self.settings.steps))

    def act(self, carry: Carry, noise: Array) -> Array:
        return carry.action

    def learn(
        self, carry: Carry, action: Array, outcome: Any, noise: Array
    ) -> tuple[Carry, Array, Metrics]:
        s, new = self.settings, self._choose(carry._replace(view=outcome.observation, noise=noise))
        delta = jnp.where(
            action == STOP, 0, (outcome.reward - new.cost + carry.cost) / self.basis.unit
        )
        phi, by_c1, by_c2 = carry.slopes
        w, taken = (
            read(carry.weights.w, jnp.maximum(action, 0)),
            jnp.arange(len(carry.view.done)) == action,
        )
        gradient = Weights(taken[:, None] * phi / ((phi * phi).sum() + 0.1), w * by_c1, w * by_c2)
        trace = jax.tree.map(lambda z, g: s.lam * z + g, carry.trace, gradient)
        rates = Weights._make([s.alpha, s.alpha_c, s.alpha_c])
        weights = jax.tree.map(
            lambda x, z, a: x + a * carry.left * delta * z, carry.weights, trace, rates
        )
        return new._replace(weights=weights, trace=trace), jnp.bool(False), {}

    def store(self, carry: Carry) -> Carry:
        return carry

    def end_option(self, params: None, carry: Carry, ended: Array) -> tuple[None, Metrics]:
        return None, {}

    def _choose(self, carry: Carry) -> Carry:
        view, noise = carry.view, carry.noise
        costs, slopes = self.basis.costs(carry.weights, view)
        least, best = smallest(jnp.where(view.useful, costs, jnp.inf))
        _, random = largest(jnp.where(view.useful, noise[1:], -1))
        explores = (noise[0] < self.settings.epsilon * carry.left) & view.useful.any()
        action = jnp.where(explores, random, jnp.where(least < view.risk, best, STOP))
        cost = jnp.where(action == STOP, view.risk, read(costs, jnp.maximum(action, 0)))
        return carry._replace(action=action, cost=cost, slopes=slopes)
