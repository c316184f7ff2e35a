"""Bootstrap intervals over seeds."""

import warnings
from collections.abc import Callable

import numpy as np
from scipy import stats

from hassle_jax.analysis.statistics import CONFIDENCE, Estimate

RESAMPLES = 2000
DRAWS = 2 * 10**7  # seeds times resamples; past 10,000 seeds there are fewer resamples, down to 200
BATCH = 2**21  # numbers that are resampled at a time


def bootstrap(statistic: Callable[..., np.ndarray], *samples: np.ndarray) -> Estimate:
    """A percentile interval for `statistic(*samples, axis=)`. Seeds lie along each first axis.

    The same data give the same interval. With one seed there is none, and its ends are NaN.
    """
    value = np.asarray(statistic(*samples, axis=0))
    if min(map(len, samples)) < 2:
        return Estimate(value, value * np.nan, value * np.nan, 0)
    size = max(sample.size for sample in samples)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", stats.DegenerateDataWarning)
        result = stats.bootstrap(
            samples,
            statistic,
            n_resamples=int(np.clip(DRAWS // max(map(len, samples)), 200, RESAMPLES)),
            batch=int(np.clip(BATCH // size, 1, 100)),
            confidence_level=CONFIDENCE,
            method="percentile",
            rng=0,
        )
    low, high = result.confidence_interval
    return Estimate(value, low, high, CONFIDENCE)
