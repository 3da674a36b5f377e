"""Tables with one row of features per user or per item."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from sklearn_receval._data.columns import is_missing, read_numbers, to_numpy
from sklearn_receval._data.frames import Columns, related
from sklearn_receval._data.ids import Vocabulary, factorize
from sklearn_receval._data.table import Role, Table
from sklearn_receval._utils.typing import Array, Floats, Ints


class Features:
    """A table with an id column (the first, in an array) and feature columns."""

    def __init__(self, features: Any, like: Table, role: Role) -> None:
        self.role = role
        table = related(like, features, f"{role}_features").check_not_empty()
        key = 0 if table.is_array else table.require(role)
        self.names = [name for name in table.names if name != key]
        coded = table.code(key)
        if (twice := coded.repeated_id()) is not None:
            raise ValueError(
                f"{role}_features has several rows for {role} {twice!r}; keep one."
            )
        if not self.names:
            raise ValueError(f"{role}_features has no column but the ids; add some.")
        self.ids, self._key = coded.ids, table.names.index(key)
        #: A copy, in the order of `ids`, which later changes to the table can't reach.
        self.table = table.subset(np.argsort(coded.codes))

    def rows(self, ids: Array) -> Ints:
        """Return the row of each id, or -1."""
        return Vocabulary(self.ids, self.role).find(ids)

    def columns(self, ids: Array) -> Columns:
        """Return the features of `ids`, as missing values where there is no row."""
        rows, data = self.rows(ids), self.table.data
        if self.table.is_array:
            data = data[rows]
            if (rows < 0).any():
                data = data.astype(float if data.dtype.kind in "biuf" else object)
                data[rows < 0] = np.nan
            return {f"{self.role}_feature_{n - 1}": data[:, n] for n in self.names}
        if (rows < 0).any():
            # A last row with only an id gets each dtype's own missing value.
            data = nw.concat([data, data[:1, [self._key]]], how="diagonal")
        return {name: data.get_column(name)[rows % len(data)] for name in self.names}

    def matrix(self, ids: Array) -> Floats:
        """Return the features of `ids`, which must all be there and be numbers."""
        rows = self.rows(ids)
        if (rows < 0).any():
            raise ValueError(
                f"{self.role}_features has no row for {self.role} "
                f"{ids.item(rows.argmin())!r}; add one."
            )
        table = self.table
        columns = [read_numbers(table.column(n), table.describe(n)) for n in self.names]
        return np.column_stack([column[rows] for column in columns]).astype(np.float64)

    def encoded(self, ids: Array) -> Any:
        """Return the features as sparse numbers; what is missing is left empty."""
        columns = [_encode(self.table, name) for name in self.names]
        matrix = sparse.hstack(columns, format="csr")[self.rows(ids)]
        matrix.eliminate_zeros()
        return matrix


def _encode(table: Table, name: Any) -> Any:
    """Return numbers as one column, or categories as indicators.

    An empty last row serves the ids that the table lacks.
    """
    column, rows, is_category = table.column(name), np.arange(len(table)), False
    if isinstance(column, nw.Series):
        # As NumPy values, the nulls of a pyarrow dictionary would become a category.
        rows = np.flatnonzero(~to_numpy(column.is_null()))
        column, is_category = column[rows], column.dtype in (nw.Categorical, nw.Enum)
    values = to_numpy(column)
    present = ~is_missing(values) if values.dtype == object else values == values
    rows, values = rows[present], values[present]
    if is_category or any(isinstance(value, str) for value in values[:1]):
        columns, values = factorize(values.astype(str))[0], np.ones(len(rows))
    else:
        columns = np.zeros(len(rows), dtype=np.intp)
        values = read_numbers(values, table.describe(name)).astype(np.float64)
    shape = (len(table) + 1, columns.max(initial=0) + 1)
    return sparse.csr_matrix((values, (rows, columns)), shape=shape)
