"""Build tables like the one that came in, and read the tables that go with it."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any, TypeAlias

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse

from sklearn_receval._interactions.columns import Column, as_column, to_numpy
from sklearn_receval._interactions.table import Role, Table
from sklearn_receval._utils.typing import Array

Columns: TypeAlias = dict[Any, Column]


def native(table: Table) -> Any:
    """Return the table as the type that came in."""
    return table.data if table.is_array else table.data.to_native()


def library(table: Table) -> str | None:
    """Name the dataframe library, or None for an array."""
    return None if table.is_array else str(table.data.implementation.value)


def related(table: Table, other: Any, name: str) -> Table:
    """Read `other`, whose columns are those of `table` or have the usual names."""
    read = Table(other, name=name)
    if read.names == table.names:
        return Table(other, name=name, **table.keys)
    if not read.is_array:
        for argument, key in table.keys.items():
            with suppress(ValueError):
                if isinstance(own := table.resolve(key, argument), str):
                    read.keys[argument] = read.resolve(own, argument)
    return read


def is_one_column(values: Any) -> bool:
    """Tell whether `values` is a series, a flat collection or a one-column array."""
    frame = nw.from_native(values, pass_through=True)
    if isinstance(frame, nw.DataFrame | nw.LazyFrame) or sparse.issparse(values):
        return False
    if isinstance(values, list | tuple):
        return not values or np.ndim(values[0]) == 0
    return getattr(values, "shape", ())[1:] in ((), (1,))


def read_id_list(values: Any, like: Table, role: Role, name: str) -> Column:
    """Return the ids in a flat collection, or in a table's column for `role`."""
    if is_one_column(values):
        return as_column(values, name)
    table = related(like, values, name)
    return table.column(table.require(role))


class Layout:
    """The type of a table and of its id columns, to build others like it."""

    def __init__(self, table: Table) -> None:
        self.names: dict[Role, Any] = {r: table.require(r) for r in ("user", "item")}
        self.empty = table.subset(np.zeros(0, dtype=np.intp))
        self.library = library(table)

    def ids(self, role: Role, ids: Array) -> Column:
        """Return `ids` as a column of the original dtype, if that holds them."""
        like = self.empty.column(self.names[role])
        if isinstance(like, np.ndarray):
            return ids
        column = self.adopt(ids)
        assert not isinstance(column, np.ndarray)
        if like.implementation.is_pandas_like():
            return as_column(_cast_pandas(ids, like.to_native()), role)
        with suppress(Exception):  # each library has its own for a value out of range
            return column.cast(like.dtype)
        return column

    def adopt(self, column: Column) -> Column:
        """Return `column` as this type of table holds it."""
        if self.library is None:
            return to_numpy(column)
        if (
            isinstance(column, nw.Series)
            and column.implementation.value == self.library
        ):
            return column
        values = to_numpy(column)
        listed = values.tolist() if values.dtype == object else values
        return nw.new_series("", listed, backend=self.library)  # type: ignore[arg-type]

    def build(self, columns: Mapping[Any, Column], *, exact: bool = False) -> Any:
        """Return a table; in an `exact` array no integer becomes a float."""
        adopted = {name: self.adopt(column) for name, column in columns.items()}
        if self.library is None:
            return _stack(list(map(to_numpy, adopted.values())), exact)
        return make_frame(adopted, self.library)


def make_frame(columns: Mapping[Any, Any], library: str) -> Any:
    """Return a dataframe of the named library."""
    plain = {
        name: nw.maybe_reset_index(column) if isinstance(column, nw.Series) else column
        for name, column in columns.items()
    }
    return nw.from_dict(plain, backend=library).to_native()  # type: ignore[arg-type]


def _cast_pandas(ids: Array, like: Any) -> Any:
    series = type(like)(ids)
    if hasattr(like, "cat"):
        # The known categories keep their codes.
        new = series[~series.isin(like.cat.categories)].unique()
        like = like.cat.add_categories(new) if len(new) else like
    with suppress(TypeError, ValueError, OverflowError):
        cast = series.astype(like.dtype)
        if np.array_equal(np.asarray(cast).astype(ids.dtype), ids):
            return cast
    return series


def _stack(columns: list[Array], exact: bool) -> Array:
    kinds = {column.dtype.kind for column in columns}
    integers = (column for column in columns if column.dtype.kind in "iu")
    if kinds <= set("biuf") and (
        np.result_type(*columns).kind != "f"
        or not (exact or any(np.abs(c).max(initial=0) >= 2**53 for c in integers))
    ):
        return np.column_stack(columns)
    return np.column_stack([column.astype(object) for column in columns])
