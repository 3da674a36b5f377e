"""What row metrics read, how per-user values make a figure, and their decorator."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from sklearn_receval._data.columns import (
    check_length,
    read_numbers,
    read_weights,
)
from sklearn_receval._data.ids import code_ids
from sklearn_receval._utils.typing import Array, Floats, Ints
from sklearn_receval.metrics._ranking_metric import no_user_error, present
from sklearn_receval.metrics._registry import Metric, register
from sklearn_receval.metrics._spec import make_spec

_DOCS = {
    "{rows}": """y_true : array-like of shape (n_rows,)
        The true values.
    y_pred : array-like of shape (n_rows,)
        The predictions.
    users : array-like of shape (n_rows,), default=None
        Each row's user; by default all rows are one user's.""",
    "{sample_weight}": """sample_weight : array-like of shape (n_rows,), default=None
        The rows' weights. A user weighs the mean of their rows.""",
}


class PerUser(NamedTuple):
    """One value per user, NaN if left out, and how they make one figure.

    The figure is the weighted mean of ``values ** power``, to the ``1 / power``.
    """

    values: Floats
    weights: Floats
    power: int = 1

    @property
    def figure(self) -> float:
        """The figure for all users together; NaN if none counts."""
        counted = ~np.isnan(self.values) & (self.weights > 0)
        if not counted.any():
            return np.nan
        mean = np.average(
            self.values[counted] ** self.power, weights=self.weights[counted]
        )
        return float(mean ** (1 / self.power))

    def take(self, users: Array) -> "PerUser":
        """Keep some users."""
        return PerUser(self.values[users], self.weights[users], self.power)

    @staticmethod
    def stack(parts: Sequence["PerUser"]) -> "PerUser":
        """Put the users of several parts one after the other."""
        values, weights, powers = zip(*parts, strict=True)
        return PerUser(np.concatenate(values), np.concatenate(weights), powers[0])


class Rows(NamedTuple):
    """Test rows with their predictions; `user` counts from 0."""

    user: Ints
    y: Floats
    prediction: Array
    weight: Floats | None
    n_users: int
    n_jobs: int | None = None

    def sum(self, values: Array | None = None) -> Floats:
        """Add up one value per row (by default 1) into one per user."""
        return np.bincount(self.user, values, self.n_users).astype(np.float64)

    def user_weights(self) -> Floats:
        """Return the mean weight of each user's rows."""
        return user_weights(self.user, self.weight, self.n_users)


def user_weights(user: Ints, weight: Floats | None, n_users: int) -> Floats:
    """Return the mean weight of each user's rows."""
    if weight is None:
        return np.ones(n_users)
    n_rows = np.bincount(user, minlength=n_users)
    means: Floats = np.bincount(user, weight, n_users) / n_rows.clip(min=1)
    return means


def row_metric(
    *, greater_is_better: bool
) -> Callable[[Callable[..., PerUser]], Callable[..., float]]:
    """Turn a function of `Rows` into a metric function with a spec name."""

    def decorate(compute: Callable[..., PerUser]) -> Callable[..., float]:
        @functools.wraps(compute, assigned=("__module__", "__name__", "__qualname__"))
        def metric(
            y_true: Any,
            y_pred: Any,
            users: Any = None,
            *,
            sample_weight: Any = None,
            **options: Any,
        ) -> float:
            spec = make_spec(metric, **options)
            per_user: PerUser = spec.compute(
                _read(y_true, y_pred, users, sample_weight)
            )
            if np.isnan(figure := per_user.figure):
                raise no_user_error(spec.key)
            return figure

        definition = Metric(compute.__name__, compute, "rows", greater_is_better)
        inputs = inspect.signature(metric, follow_wrapped=False).parameters.values()
        present(metric, definition, list(inputs)[:-1], _DOCS)
        register(metric, definition, ())
        return metric

    return decorate


def _read(y_true: Any, y_pred: Any, users: Any, sample_weight: Any) -> Rows:
    y = read_numbers(y_true, "y_true").astype(np.float64, copy=False)
    if not len(y):
        raise ValueError("y_true has no rows; give at least one.")
    prediction = read_numbers(y_pred, "y_pred", len(y), finite=False)
    codes, ids = code_ids(np.zeros(len(y), int) if users is None else users, "users")
    check_length(codes, "users", len(y))
    return Rows(codes, y, prediction, read_weights(sample_weight, len(y)), len(ids))
