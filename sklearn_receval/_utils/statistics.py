"""Intervals and tests for ratios of sums over clusters, and Holm's correction.

A value such as a mean over rows is ``sum(numerators) / sum(denominators)``, with one
entry per cluster (user). `linearize_ratio` gives each cluster's *influence*: the
value errs as the mean of those does. Influences follow the value's arithmetic, so
a paired difference has ``first - second`` and a root has ``influence / (2 * root)``.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from sklearn_receval._utils.typing import Array, Bools, Floats


class Estimate(NamedTuple):
    """A value with its confidence interval."""

    value: float
    low: float
    high: float


def linearize_ratio(numerators: Array, denominators: Array) -> tuple[float, Floats]:
    """Return a ratio of sums, and each cluster's influence on it (delta method)."""
    ratio = float(numerators.sum() / denominators.sum())
    return ratio, (numerators - ratio * denominators) / denominators.mean()


class Ratios(NamedTuple):
    """A value that is the mean over folds of a root of a ratio of sums over clusters.

    `terms` has shape (2, n_folds, n_clusters): numerators, then denominators, both 0
    where a cluster doesn't count. A fold in which none counts is left out.
    """

    terms: Floats
    power: int = 1

    @property
    def counted(self) -> Bools:
        """Which clusters count in any fold."""
        return np.asarray(self.terms[1].any(axis=0))

    def take(self, clusters: Bools) -> "Ratios":
        """Keep the marked clusters."""
        return Ratios(self.terms[..., clusters], self.power)

    def value_of(self, sums: Floats) -> Floats:
        """Return the values that sums of shape (..., 2, n_folds) would give."""
        numerators, denominators = np.moveaxis(sums, -2, 0)
        filled = denominators > 0
        with np.errstate(divide="ignore", invalid="ignore"):
            roots = np.where(filled, numerators / denominators, 0) ** (1 / self.power)
            return np.asarray(roots.sum(axis=-1) / filled.sum(axis=-1))

    def linearize(self) -> tuple[float, Floats]:
        """Return the value and each cluster's influence; NaN unless it is finite."""
        value = float(self.value_of(self.terms.sum(axis=-1)))
        if not math.isfinite(value):
            return math.nan, np.full(self.terms.shape[-1], np.nan)
        influences = []
        for numerators, denominators in zip(*self.terms, strict=True):
            if denominators.any():
                ratio, influence = linearize_ratio(numerators, denominators)
                slope = ratio ** (1 / self.power - 1) / self.power if ratio else 1
                influences.append(slope * influence)
        return value, np.mean(influences, axis=0)

    def interval(self, confidence: float) -> tuple[float, float]:
        """Return Student's interval of the value, over the clusters that count."""
        _, low, high = t_interval(*self.take(self.counted).linearize(), confidence)
        return (low if self.power == 1 else max(low, 0.0)), high


def standard_error(influence: Floats) -> float:
    """Return the standard error of a value; infinite with a single cluster."""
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
