"""Cut each user's rows into sessions, at long pauses."""

import math
from fractions import Fraction
from typing import Any

import numpy as np

from sklearn_receval._data.table import Table
from sklearn_receval._data.times import Times, read_times
from sklearn_receval._splitters.sizes import is_duration, read_duration
from sklearn_receval._utils.checks import check_real
from sklearn_receval._utils.groups import stable_order_within, starts_run
from sklearn_receval._utils.typing import ColumnKey, Ints


def sessionize(
    X: Any,
    gap: Any = "30min",
    *,
    user_col: ColumnKey = None,
    time_col: ColumnKey = None,
) -> Ints:
    """Give each row the number of its session.

    A user's session ends when more than `gap` passes before their next row.

    Parameters
    ----------
    X : dataframe or array of shape (n_rows, n_columns)
        One row per interaction, in any order.
    gap : str, timedelta or number, default="30min"
        The longest pause within a session. A number is on the scale of the times,
        which must then be numbers too.
    user_col, time_col : str or int, default=None
        The columns' names or positions, if they are not found by name.

    Returns
    -------
    sessions : ndarray of shape (n_rows,)
        Integers from 0, in order of user id and then of time. No two users share one.

    Examples
    --------
    >>> from sklearn_receval.preprocessing import sessionize
    >>> X = [
    ...     ("ann", "tea", "2024-01-31 09:00"),
    ...     ("bob", "tea", "2024-01-31 09:10"),
    ...     ("ann", "jam", "2024-01-31 09:20"),
    ...     ("ann", "rye", "2024-01-31 18:00"),
    ... ]
    >>> sessionize(X, time_col=2)
    array([0, 2, 0, 1])
    """
    table = Table(X, user_col=user_col, time_col=time_col).check_not_empty()
    users, times = table.users.codes, read_times(table)
    longest = _longest_pause(gap, times)
    order = stable_order_within(users, times.values)
    starts = starts_run(users[order])
    starts[1:] |= np.diff(times.values[order]) > longest
    sessions = np.empty(len(table), dtype=np.int64)
    sessions[order] = starts.cumsum() - 1
    return sessions


def _longest_pause(gap: Any, times: Times) -> float:
    """Return `gap` on the scale of the times, exactly if they are integers."""
    if is_duration(gap):
        pause = times.span(read_duration("gap", gap, low=0).seconds)
    else:
        pause = Fraction(check_real("gap", gap, low=0))
        if times.unit is not None:
            raise ValueError(
                f"gap={gap!r} has no unit, but {times.name} holds dates. Give a "
                "duration, such as '30min'."
            )
    return float(pause) if times.values.dtype.kind == "f" else math.floor(pause)
