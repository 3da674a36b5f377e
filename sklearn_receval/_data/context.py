"""The context in which a user is asked for a ranking."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_receval._data.columns import Column
from sklearn_receval._data.frames import Columns, column_like
from sklearn_receval._data.ids import locate
from sklearn_receval._data.table import Table
from sklearn_receval._data.times import read_times
from sklearn_receval._utils.groups import order_within, starts_run
from sklearn_receval._utils.typing import Array, Bools


class UserContext:
    """One value per user of some columns of a table.

    The column `time` gives the user's earliest time or, with `latest`, the table's
    last time. Any other must be constant over the rows of a user who is asked about.
    """

    def __init__(
        self, table: Table, names: Sequence[Any], time: Any, *, latest: bool = False
    ) -> None:
        codes, self.users = table.users
        self.source, self.latest = table.name, latest
        self.values: Columns = {}
        self.varies: dict[Any, Bools] = {}
        self.common: Columns = {}
        some_row = np.zeros(len(self.users), dtype=np.intp)
        some_row[codes] = np.arange(len(codes))
        for name in names:
            column = column_like(table, name)
            if name != time:
                self.values[name] = column[some_row]
                differing = codes[_differ(column, column[some_row[codes]])]
                self.varies[name] = np.bincount(differing, minlength=len(some_row)) > 0
            elif latest:
                last = np.array([read_times(table).values.argmax()])
                self.common[name] = column[last]
            else:
                order = order_within(codes, read_times(table).values)
                self.values[name] = column[order[starts_run(codes[order])]]

    def of(self, users: Array) -> Columns:
        """Return the context of the given users."""
        rows = locate(users, self.users, "user")
        for name, varies in self.varies.items():
            # A test user without test rows has no target, so any value will do.
            if (unclear := np.append(varies, self.latest)[rows]).any():
                first = unclear.argmax()
                raise ValueError(
                    f"The context column {name!r} has "
                    f"{'no value' if rows[first] < 0 else 'several values'} for user "
                    f"{users.item(first)!r} in {self.source}, so there is no telling "
                    "which to rank with. Make it constant per user, or score rows that "
                    'bring their own: candidates="test", a candidate table or predict.'
                )
        own = {name: column[rows] for name, column in self.values.items()}
        first_row = np.zeros(len(users), dtype=np.intp)
        return own | {name: column[first_row] for name, column in self.common.items()}


def _differ(first: Column, second: Column) -> Bools:
    """Compare two columns, in which missing values equal each other."""
    if isinstance(first, np.ndarray) or isinstance(second, np.ndarray):
        present = np.logical_or(first == first, second == second)
        return np.asarray(np.logical_and(first != second, present))
    nulls = first.is_null().to_numpy(), second.is_null().to_numpy()
    differ: Bools = nulls[0] != nulls[1]
    filled = np.flatnonzero(~(nulls[0] | nulls[1]))
    differ[filled] = _differ(first[filled].to_numpy(), second[filled].to_numpy())
    return differ
