"""The failure model: a wafer has one hidden class, given which its dice are independent."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from envs_jax._config.errors import InputError
from envs_jax.sensing.wafers import FAIL, PASS

CANDIDATES = 1, 2, 4, 8, 16  # numbers of classes
RESTARTS = 4
PRIOR = 2.0  # wafers that pull each class's probabilities to those over all classes
MIN_FAILURE = (
    2.0**-24
)  # the least probability of failing, as less would round to none in single precision
MAX_ROUNDS, TOLERANCE = 200, 1e-3  # in nats per wafer


class Mixture(NamedTuple):
    weight: Any  # f32[classes]
    chance: Any  # f32[classes, dice], the probability of passing

    def log_joint(self, passed: Array, failed: Array) -> Array:
        """f32[..., classes], from indicators f32[..., dice]."""
        return (
            jnp.log(self.weight)
            + passed @ jnp.log(self.chance).T
            + failed @ jnp.log1p(-self.chance).T
        )


def indicators(results: Any) -> tuple[Array, Array]:
    return jnp.float32(results == PASS), jnp.float32(results == FAIL)


def maximise(member: Array, passed: Array, failed: Array) -> Mixture:
    """The M step, from each wafer's probabilities of the classes."""
    good, bad = member.T @ passed, member.T @ failed
    overall = (good.sum(axis=0) + 1) / ((good + bad).sum(axis=0) + 2)
    p_pass = (good + PRIOR * overall) / (good + bad + PRIOR)
    return Mixture(member.sum(axis=0) / member.sum(), jnp.minimum(p_pass, 1 - MIN_FAILURE))


def fit(results: np.ndarray, classes: int | None, seed: int) -> Mixture:
    """Without `classes`, takes the number that best predicts a quarter of these wafers."""
    n, most = len(results), classes or max(CANDIDATES)
    draws = np.random.default_rng(seed).random((RESTARTS, n, most), np.float32)
    run = partial(_best_of_restarts, *jax.device_put((results, draws)))
    if classes is None:
        aside = np.random.default_rng(seed).permutation(n) % 4 == 0
        classes = max(CANDIDATES, key=lambda k: float(run(~aside, k)[1]))
    weight, p_pass = map(np.asarray, run(np.ones(n, bool), classes)[0])
    if not (np.isfinite(weight).all() and np.isfinite(p_pass).all()):
        raise InputError("EM diverged on these wafers. Try another --seed, or fewer --classes.")
    order = np.argsort(-weight)[: (weight * n > 0.01).sum()]
    return Mixture(weight[order] / weight[order].sum(), p_pass[order])


@jax.jit
def _best_of_restarts(
    results: Array, draws: Array, used: Array, classes: Array
) -> tuple[Mixture, Array]:
    """EM on the wafers that are `used`, and the log likelihood of the others."""
    data = indicators(results)

    def improve(x: tuple[Array, Array, Array, Array]) -> tuple[Array, Array, Array, Array]:
        joint = maximise(x[0] * used[:, None], *data).log_joint(*data)
        each = jax.nn.logsumexp(joint, axis=1)
        return jnp.exp(joint - each[:, None]), each, (each - x[1]).mean(where=used), x[3] + 1

    def em(start: Array) -> tuple[Array, Array]:
        first = start, jnp.full(len(used), -1e9, jnp.float32), jnp.float32(1), jnp.int32(0)
        last = lax.while_loop(lambda x: (x[2] > TOLERANCE) & (x[3] < MAX_ROUNDS), improve, first)
        return last[:2]

    starts = draws**8 * (jnp.arange(draws.shape[2]) < classes)  # each wafer leans to a few classes
    with jax.default_matmul_precision("highest"):  # keeps TF32 out
        member, each = jax.vmap(em)(starts / jnp.maximum(starts.sum(axis=2, keepdims=True), 1e-30))
        best = each.sum(axis=1, where=used).argmax()
        return maximise(member[best] * used[:, None], *data), each[best].sum(where=~used)
