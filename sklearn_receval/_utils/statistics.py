"""Intervals and tests for ratios of sums over clusters, and Holm's correction.

A figure such as a mean over rows is ``sum(numerators) / sum(denominators)``, with one
entry per cluster (user). `linearize_ratio` gives each cluster's *influence*: the
figure errs as the mean of those does. Influences follow the figure's arithmetic, so
a paired difference has ``first - second`` and a root has ``influence / (2 * root)``.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from sklearn_receval._utils.typing import Array, Floats


class Estimate(NamedTuple):
    """A value with its confidence interval."""

    value: float
    low: float
    high: float


def linearize_ratio(numerators: Array, denominators: Array) -> tuple[float, Floats]:
    """Return a ratio of sums, and each cluster's influence on it (delta method)."""
    ratio = float(numerators.sum() / denominators.sum())
    return ratio, (numerators - ratio * denominators) / denominators.mean()


def standard_error(influence: Floats) -> float:
    """Return the standard error of a figure; infinite with a single cluster."""
    if len(influence) < 2:
        return math.inf
    return float(influence.std(ddof=1)) / math.sqrt(len(influence))


def t_quantile(confidence: float, df: float) -> float:
    """Return how many standard errors a two-sided interval reaches either way."""
    return float(stats.t.isf((1 - confidence) / 2, df))


def t_interval(value: float, influence: Floats, confidence: float) -> Estimate:
    """Return `value` with Student's interval, from its clusters' influences."""
    df = max(len(influence) - 1, 1)
    reach = t_quantile(confidence, df) * standard_error(influence)
    return Estimate(value, value - reach, value + reach)


def t_p_value(value: float, influence: Floats) -> float:
    """Return the two-sided p-value for a true value of 0, to match `t_interval`."""
    error = standard_error(influence)
    if error == 0:
        return float(value == 0)
    return float(2 * stats.t.sf(abs(value) / error, max(len(influence) - 1, 1)))


def holm(p_values: ArrayLike) -> Floats:
    """Adjust p-values so that the chance of any false rejection keeps its level."""
    raw = np.asarray(p_values, dtype=np.float64)
    order = np.argsort(raw)
    adjusted = np.empty_like(raw)
    adjusted[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return adjusted.clip(max=1)
