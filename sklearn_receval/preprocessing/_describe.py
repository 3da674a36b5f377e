"""What a log holds."""

from typing import Any

import numpy as np

from sklearn_receval._data.table import Table
from sklearn_receval._data.times import read_times
from sklearn_receval._utils.typing import ColumnKey


def describe(
    X: Any,
    y: Any = None,
    *,
    user_col: ColumnKey = None,
    item_col: ColumnKey = None,
    time_col: ColumnKey = None,
) -> dict[str, Any]:
    """Count a log's rows, users and items, and give the range of its ratings and times.

    This is what ``receval compare`` says of a file.

    Parameters
    ----------
    X : dataframe or array of shape (n_rows, n_columns)
        One row per interaction.
    y : array-like of shape (n_rows,), default=None
        The rows' ratings or strengths.
    user_col, item_col, time_col : str or int, default=None
        The columns' names or positions, if they are not found by name.

    Returns
    -------
    facts : dict
        The numbers of ``"rows"``, ``"users"`` and ``"items"``. With `y`, ``"ratings"``
        is the lowest and the highest. With a time column, ``"times"`` is the first and
        the last: numbers, or ISO 8601 text to the second, in UTC if they have a zone.

    Examples
    --------
    >>> from sklearn_receval.preprocessing import describe
    >>> X = [("ann", "tea", 9), ("ann", "jam", 5), ("bob", "tea", 7)]
    >>> describe(X, [4, 2.5, 5], time_col=2)
    {'rows': 3, 'users': 2, 'items': 2, 'ratings': [2.5, 5], 'times': [5, 9]}
    """
    table = Table(X, user_col=user_col, item_col=item_col, time_col=time_col)
    facts: dict[str, Any] = {
        "rows": len(table.check_not_empty()),
        "users": len(table.users.ids),
        "items": len(table.items.ids),
    }
    if (ratings := table.read_y(y)) is not None:
        facts["ratings"] = _extent(ratings)
    if table.find("time") is not None:
        times = read_times(table)
        facts["times"] = _extent(times.values)
        if times.unit is not None:
            ends = times.to_axis(facts["times"]).astype("datetime64[s]").tolist()
            facts["times"] = [f"{end}{'+00:00' if times.zones else ''}" for end in ends]
    return facts


def _extent(numbers: Any) -> list[Any]:
    ends = np.min(numbers).item(), np.max(numbers).item()
    return [int(end) if float(end).is_integer() else end for end in ends]
