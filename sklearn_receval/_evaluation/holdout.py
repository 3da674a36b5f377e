"""The test data, from a table or from a matrix."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from sklearn_receval._data.ids import Coded
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._data.table import Table
from sklearn_receval._utils.typing import Array, Bools, Floats, Ints
from sklearn_receval.metrics._rows import user_weights


class Holdout(ABC):
    """Test rows, and the users that results are aligned with."""

    user_ids: Array
    #: One per user.
    weights: Floats
    has_rows: Bools
    #: One per row.
    y: Array | None
    row_weights: Floats | None

    @property
    def rows_are_items(self) -> bool:
        """Whether each row is its own item, for want of an item column."""
        return False

    @property
    @abstractmethod
    def table(self) -> Table:
        """The rows, as a table."""

    @property
    @abstractmethod
    def row_users(self) -> Ints:
        """Each row's position in `user_ids`."""

    @property
    @abstractmethod
    def items(self) -> Coded:
        """Each row's item."""

    def pairs(self, columns: Ints, n_items: int) -> tuple[ItemSets, Array]:
        """Return each pair once with its largest `y`, item `i` at ``columns[i]``."""
        rows, items = self.row_users, columns[self.items.codes]
        shape = len(self.user_ids), n_items
        if self.y is not None:
            return ItemSets.with_largest(rows, items, self.y, shape)
        pairs = ItemSets.from_pairs(rows, items, shape)
        return pairs, np.ones(pairs.size, dtype=np.int8)


class TableHoldout(Holdout):
    """Test rows from a table; `users` may hold ids that have no row.

    With `items_optional`, each row of a table without an item column is its own item.
    """

    def __init__(
        self,
        table: Table,
        y: Array | None,
        row_weights: Floats | None,
        users: Coded,
        *,
        items_optional: bool = False,
    ) -> None:
        self._table, self._items_optional = table, items_optional
        self.y, self.row_weights = y, row_weights
        self._row_users, self.user_ids = users
        self.weights = user_weights(users.codes, row_weights, len(users.ids))
        self.has_rows = np.bincount(users.codes, minlength=len(users.ids)) > 0

    @property
    def table(self) -> Table:
        """The rows, as a table."""
        return self._table

    @property
    def row_users(self) -> Ints:
        """Each row's position in `user_ids`."""
        return self._row_users

    @property
    def rows_are_items(self) -> bool:
        """Whether each row is its own item, for want of an item column."""
        return self._items_optional and self.table.find("item") is None

    @cached_property
    def items(self) -> Coded:
        """Each row's item."""
        if self.rows_are_items:
            rows = np.arange(len(self.table))
            return Coded(rows, rows)
        return self.table.items


class MatrixHoldout(Holdout):
    """Test rows from the non-zero cells of a matrix, with one weight per user."""

    def __init__(self, cells: ItemSets, values: Array, weights: Floats | None) -> None:
        self._cells, self._values = cells, values
        self.y, self.user_ids = values, np.arange(len(cells))
        self.weights = np.ones(len(cells)) if weights is None else weights
        self.row_weights = None if weights is None else weights[cells.rows]
        self.has_rows = cells.sizes > 0

    @cached_property
    def table(self) -> Table:
        """The rows, as a table."""
        return Table(
            np.column_stack([self.row_users, self._cells.items]), name="y_true"
        )

    @property
    def row_users(self) -> Ints:
        """Each row's position in `user_ids`."""
        return self._cells.rows

    @cached_property
    def items(self) -> Coded:
        """Each row's item."""
        return Coded(self._cells.items, np.arange(self._cells.n_items))

    def pairs(self, columns: Ints, n_items: int) -> tuple[ItemSets, Array]:
        """Return the cells, item `i` at ``columns[i]``."""
        if np.array_equal(columns, self.items.ids):
            return self._cells.narrow(n_items), self._values
        return super().pairs(columns, n_items)
