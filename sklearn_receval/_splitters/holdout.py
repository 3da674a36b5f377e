"""One split, returned as tables."""

from typing import Any

from sklearn_receval._data.columns import (
    as_column,
    check_complete,
    check_length,
)
from sklearn_receval._data.frames import take_rows
from sklearn_receval._splitters.base import last_fold, read_table
from sklearn_receval._splitters.per_user import PerUserHoldout
from sklearn_receval._utils.estimators import with_settings
from sklearn_receval._utils.typing import ColumnKey


def holdout_split(
    X: Any,
    y: Any = None,
    *,
    cv: Any = None,
    random_state: Any = None,
    user_col: ColumnKey = None,
    item_col: ColumnKey = None,
    time_col: ColumnKey = None,
) -> tuple[Any, ...]:
    """Split interactions once, into training and test tables.

    Parameters
    ----------
    X : dataframe or array of shape (n_rows, n_columns)
        One row per interaction.
    y : array-like of shape (n_rows,), default=None
        The rows' ratings or strengths.
    cv : splitter, default=None
        Its last fold is returned. By default a random fifth of each user's items is
        tested, as by ``PerUserHoldout(n_splits=1)``.
    random_state : int, RandomState, Generator or None, default=None
        The seed, for a splitter that takes one and has none.
    user_col, item_col, time_col : str or int, default=None
        The columns' names or positions, likewise. `time_col` needs a `cv`.

    Returns
    -------
    X_train, X_test : same type as `X`
        The rows of each side, in their order and with all columns.
    y_train, y_test : same type as `y`
        Only if `y` is given.

    Examples
    --------
    >>> from sklearn_receval import LeaveLastOut, holdout_split
    >>> X = [["u1", "tea", 9], ["u1", "jam", 5], ["u2", "tea", 7]]
    >>> X_train, X_test, y_train, y_test = holdout_split(
    ...     X, [4, 2, 5], cv=LeaveLastOut(time_col=2)
    ... )
    >>> X_test, y_test
    ([['u1', 'tea', 9]], [4])
    """
    columns = {"user_col": user_col, "item_col": item_col, "time_col": time_col}
    table = read_table(X, y, columns)
    if y is not None:
        column = as_column(y, "y")
        check_length(column, "y", len(table))
        check_complete(column, "y")
    if cv is None and time_col is not None:
        raise ValueError(
            f"time_col={time_col!r} has no effect on the default split, which is "
            "random. Add cv=TemporalSplit(1) or cv=LeaveLastOut(), or leave it out."
        )
    cv = PerUserHoldout(n_splits=1) if cv is None else cv
    settings = {"random_state": random_state, **columns}
    for name, value in settings.items():
        if value is not None and getattr(cv, name, None) not in (None, value):
            raise ValueError(
                f"{name}={value!r} conflicts with that of cv={cv!r}. Give it only once."
            )
    cv = with_settings(cv, settings)
    fold = last_fold(cv, X, y)
    parts = [X] if y is None else [X, y]
    return tuple(take_rows(part, rows) for part in parts for rows in fold)
