"""The context in which a ranking is asked for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from sklearn_receval._data.columns import Column
from sklearn_receval._data.frames import Columns, column_like
from sklearn_receval._data.ids import Coded
from sklearn_receval._data.table import Table
from sklearn_receval._data.times import read_times
from sklearn_receval._utils.groups import order_within, starts_run
from sklearn_receval._utils.typing import Bools, Ints


class GroupContext:
    """One value of some columns for each group of rows: a query, or a training user.

    The column `time` gives the group's earliest time or, with `latest`, the table's
    last time. Any other must be constant over the rows of a group that is asked about.
    """

    def __init__(
        self,
        table: Table,
        groups: Ints,
        n_groups: int,
        names: Sequence[Any],
        time: Any,
        *,
        latest: bool = False,
    ) -> None:
        self.source = table.name
        self.values: Columns = {}
        self.varies: dict[Any, Bools] = {}
        some_row = np.zeros(n_groups, dtype=np.intp)
        some_row[groups] = np.arange(len(groups))
        for name in names:
            column, rows = column_like(table, name), some_row
            if name != time:
                differing = groups[_differ(column, column[some_row[groups]])]
                self.varies[name] = np.bincount(differing, minlength=n_groups) > 0
            elif latest:
                rows = np.full(n_groups, read_times(table).values.argmax())
            else:
                order = order_within(groups, read_times(table).values)
                earliest, rows = order[starts_run(groups[order])], some_row.copy()
                rows[groups[earliest]] = earliest
            self.values[name] = column[rows]

    def of(self, groups: Ints, users: Coded, names: Sequence[Any]) -> Columns:
        """Return the context of some groups (-1 if unknown), whose users are given."""
        for name in filter(self.varies.__contains__, names):
            if (unclear := self.varies[name][groups] | (groups < 0)).any():
                first = unclear.argmax()
                raise ValueError(
                    f"The context column {name!r} has "
                    f"{'no value' if groups[first] < 0 else 'several values'} for user "
                    f"{users.ids.item(users.codes[first])!r} in {self.source}, so "
                    "there is no telling which to rank with. Make it constant per "
                    "user, set query_col= to rank each request on its own, or score "
                    'rows that bring their own: candidates="test", a candidate table '
                    "or predict."
                )
        return {name: self.values[name][groups.clip(0)] for name in names}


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
