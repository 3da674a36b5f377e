"""Errors of predicted ratings."""

from typing import Literal, TypeAlias

import numpy as np

from sklearn_receval._utils.typing import Floats
from sklearn_receval.metrics._rows import PerUser, Rows, row_metric

Average: TypeAlias = Literal["row", "user"]


def _mean(rows: Rows, errors: Floats, average: str) -> PerUser:
    mass = rows.sum(rows.weight)
    if rows.weight is not None:
        errors = np.where(rows.weight > 0, errors, 0) * rows.weight
    means = np.divide(
        rows.sum(errors), mass, np.full_like(mass, np.nan), where=mass > 0
    )
    return PerUser(means, mass if average == "row" else rows.user_weights())


@row_metric(greater_is_better=False)
def mse(rows: Rows, *, average: Average = "row") -> PerUser:
    """Compute the mean squared error.

    Parameters
    ----------
    {rows}
    {sample_weight}
    average : {"row", "user"}, default="row"
        Take all rows together, or the mean of each user's own figure.

    Returns
    -------
    float
        Lower is better.

    Examples
    --------
    >>> from sklearn_receval.metrics import mse
    >>> mse([4, 2], [3, 5])
    5.0
    """
    return _mean(rows, np.square(rows.y - rows.prediction), average)


@row_metric(greater_is_better=False)
def rmse(rows: Rows, *, average: Average = "row") -> PerUser:
    """Compute the root mean squared error.

    Parameters
    ----------
    {rows}
    {sample_weight}
    average : {"row", "user"}, default="row"
        Take all rows together, or the mean of each user's own figure.

    Returns
    -------
    float
        Lower is better.

    Examples
    --------
    >>> from sklearn_receval.metrics import rmse
    >>> rmse([4, 2], [3, 5], users=["a", "b"], average="user")
    2.0
    """
    squares = _mean(rows, np.square(rows.y - rows.prediction), average)
    return PerUser(
        np.sqrt(squares.values), squares.weights, 2 if average == "row" else 1
    )


@row_metric(greater_is_better=False)
def mae(rows: Rows, *, average: Average = "row") -> PerUser:
    """Compute the mean absolute error.

    Parameters
    ----------
    {rows}
    {sample_weight}
    average : {"row", "user"}, default="row"
        Take all rows together, or the mean of each user's own figure.

    Returns
    -------
    float
        Lower is better.

    Examples
    --------
    >>> from sklearn_receval.metrics import mae
    >>> mae([4, 2], [3, 5])
    2.0
    """
    return _mean(rows, np.abs(rows.y - rows.prediction), average)
