"""The coded log: rows of users, items, queries, `y` and weights as integer codes."""

import copy
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_receval._data.frames import library
from sklearn_receval._data.hashing import hash_with, scramble
from sklearn_receval._data.heavy_tails import is_heavy_tailed
from sklearn_receval._data.ids import Coded, Vocabulary
from sklearn_receval._data.popularity import Popularity
from sklearn_receval._data.queries import QueryKeys, Runs, read_queries
from sklearn_receval._data.repeats import combine_repeats
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._data.table import Table
from sklearn_receval._data.times import copy_times, find_times
from sklearn_receval._utils.typing import Array, Bools, Floats, Ints

#: Up to this share, repeated or already seen pairs are taken for stray duplicates.
STRAY_SHARE = 0.05


class Interactions:
    """Training or test rows, whose ids are coded once. It is never changed.

    Attributes
    ----------
    users : the distinct users, sorted. A user may have no row.
    y, weights, times : one value per row, or None. Times are numbers or datetime64.
    query_keys : the queries, by default one per user.
    query_col : the column that the queries came from, if any.
    rows_are_items : whether each row is its own item, for want of an item column.
    library : the dataframe library that the rows came in, if any.
    """

    def __init__(
        self,
        owners: Coded | tuple[Runs, QueryKeys],
        items: Coded | None,
        y: Array | None = None,
        weights: Floats | None = None,
        *,
        times: Array | None = None,
        query_col: Any = None,
        table: Table | None = None,
    ) -> None:
        """Take each row's user or, in runs, its query."""
        if isinstance(owners, Coded):
            self.query_codes, self.query_keys = (
                owners.codes,
                QueryKeys.of_users(owners.ids),
            )
        else:
            self.query_runs, self.query_keys = owners
        self.users = Vocabulary(self.query_keys.users.ids, "user")
        self.rows_are_items = items is None
        if items is not None:
            self.items, self.item_codes = Vocabulary(items.ids, "item"), items.codes
        self.y, self.weights, self.times = y, weights, times
        self.query_col = query_col
        self.library = None if table is None else library(table)
        if table is not None:
            self.table = table

    @classmethod
    def read(
        cls,
        table: Table,
        y: Array | None = None,
        weights: Floats | None = None,
        *,
        query_col: Any = None,
        with_items: bool = True,
        with_times: bool = False,
        keep_table: bool = True,
    ) -> "Interactions":
        """Code the rows of a table; `query_col` is the exact name of a column."""
        if query_col is not None and query_col == table.require("user"):
            query_col = None
        return cls(
            table.users if query_col is None else read_queries(table, query_col),
            table.items if with_items else None,
            y,
            weights,
            times=find_times(table) if with_times else None,
            query_col=query_col,
            table=table if keep_table else None,
        )

    # What the constructor did not set follows when it is needed.
    @cached_property
    def item_codes(self) -> Ints:
        """Each row's position in `items`."""
        return np.arange(len(self.query_codes))

    @cached_property
    def items(self) -> Vocabulary:
        """The distinct items, sorted."""
        return Vocabulary(self.item_codes, "item")

    @cached_property
    def query_codes(self) -> Ints:
        """Each row's position in `query_keys`."""
        return self.query_runs.by_row()

    @cached_property
    def query_runs(self) -> Runs:
        """The same, once for each run of rows."""
        return Runs.of(self.query_codes)

    @cached_property
    def user_codes(self) -> Ints:
        """Each row's position in `users`."""
        if self.query_keys.ids is None:
            return self.query_codes
        return self.query_keys.users.codes[self.query_codes]

    @cached_property
    def table(self) -> Table:
        """The table that the rows were read from, or else one of their ids."""
        ids = self.users.ids[self.user_codes], self.items.ids[self.item_codes]
        return Table(np.column_stack(ids), name="y_true")

    def __len__(self) -> int:
        return len(self.item_codes)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and items."""
        return len(self.users), len(self.items)

    @property
    def mean(self) -> float:
        """The mean of `y`; a row of implicit feedback counts as 1."""
        return 1.0 if self.y is None else float(self.y.mean())

    @cached_property
    def has_heavy_tail(self) -> bool:
        """Whether a few values of `y` dwarf the others, as counts and amounts do."""
        return self.y is not None and is_heavy_tailed(self.y)

    def take(self, rows: Ints) -> "Interactions":
        """Keep some rows, and all users and queries."""
        table = self.table.subset(rows)
        return Interactions(
            (Runs.of(self.query_codes[rows]), self.query_keys),
            None if self.rows_are_items else table.items,
            None if self.y is None else self.y[rows],
            None if self.weights is None else self.weights[rows],
            times=None if self.times is None else self.times[rows],
            query_col=self.query_col,
            table=table,
        )

    def keep(self, rows: Bools) -> "Interactions":
        """Keep the marked rows, and all users and items, but not the table."""
        if rows.all():
            return self
        return Interactions(
            Coded(self.user_codes[rows], self.users.ids),
            Coded(self.item_codes[rows], self.items.ids),
            None if self.y is None else self.y[rows],
            None if self.weights is None else self.weights[rows],
            times=None if self.times is None else self.times[rows],
        )

    def with_queries(self, codes: Ints, keys: QueryKeys) -> "Interactions":
        """Group the same rows into other queries."""
        items = Coded(self.item_codes, self.items.ids)
        return Interactions(
            (Runs.of(codes), keys),
            items,
            self.y,
            self.weights,
            times=self.times,
            table=vars(self).get("table"),
        )

    def with_times(self, table: Table) -> "Interactions":
        """Return the log with the times in a table of the same rows."""
        timed = copy.copy(self)
        timed.times = copy_times(table)
        return timed

    def __add__(self, later: "Interactions") -> "Interactions":
        users = self.users.union(later.users.ids)
        items = self.items.union(later.items.ids)
        logs = self, later
        user_codes = [users.find(log.users.ids)[log.user_codes] for log in logs]
        item_codes = [items.find(log.items.ids)[log.item_codes] for log in logs]
        weights = times = None
        if self.weights is not None:  # which the later rows take the mean of
            weights = np.append(self.weights, np.full(len(later), self.weights.mean()))
        if (both := self.times_with(later)) is not None:
            times = np.concatenate(both)
        return Interactions(
            Coded(np.concatenate(user_codes), users.ids),
            Coded(np.concatenate(item_codes), items.ids),
            None if self.y is None or later.y is None else np.append(self.y, later.y),
            weights,
            times=times,
        )

    def times_with(self, other: "Interactions") -> tuple[Array, Array] | None:
        """Return the times of both logs, if both have dates or both have numbers."""
        if self.times is None or other.times is None:
            return None
        if (self.times.dtype.kind == "M") != (other.times.dtype.kind == "M"):
            return None
        return self.times, other.times

    def same_rows(self, other: "Interactions") -> bool:
        """Tell whether both hold the same pairs and `y`, in any order."""
        return (
            len(self) == len(other)
            and np.array_equal(self.users.ids, other.users.ids)
            and np.array_equal(self.items.ids, other.items.ids)
            and self._checksum == other._checksum
        )

    @cached_property
    def _checksum(self) -> int:
        keys = self.user_codes.astype(np.int64) * len(self.items) + self.item_codes
        hashes = scramble(keys)
        return int((hashes if self.y is None else hash_with(hashes, self.y)).sum())

    @cached_property
    def seen(self) -> ItemSets:
        """Each user's distinct items, whatever their `y`."""
        return ItemSets.from_pairs(self.user_codes, self.item_codes, self.shape)

    def seen_by(self, users: Array, items: Vocabulary) -> ItemSets:
        """Return what the given users have seen, coded as in `items`."""
        seen = self.seen.take(self.users.find(users))
        return seen.recode(items.find(self.items.ids), len(items))

    @cached_property
    def popularity(self) -> Popularity:
        """Each item's number of users."""
        counts = np.bincount(self.seen.items, minlength=len(self.items))
        return Popularity(self.items, counts, int(np.count_nonzero(self.seen.sizes)))

    def as_part_of(self, whole: Popularity) -> "Interactions":
        """Give these users' rows the items, and the popularity, of all users' rows."""
        users = Coded(self.user_codes, self.users.ids)
        items = Coded(
            whole.items.find(self.items.ids)[self.item_codes], whole.items.ids
        )
        part = Interactions(users, items, times=self.times, table=self.table)
        part.popularity = whole
        return part

    @property
    def repeat_share(self) -> float:
        """The share of the rows that repeat an earlier pair."""
        return (len(self) - self.seen.size) / max(len(self), 1)

    @cached_property
    def query_sizes(self) -> Ints:
        """Each query's number of rows."""
        if self.query_keys.ids is None:
            return np.bincount(self.query_codes, minlength=self.query_keys.size)
        return self.query_runs.sizes(self.query_keys.size)

    @cached_property
    def query_weights(self) -> Floats:
        """The mean weight of each query's rows."""
        if self.weights is None:
            return np.ones(self.query_keys.size)
        totals = np.bincount(self.query_codes, self.weights, self.query_keys.size)
        means: Floats = totals / self.query_sizes.clip(min=1)
        return means

    @cached_property
    def user_weights(self) -> Floats:
        """The mean weight of each user's rows."""
        if self.query_keys.ids is None:
            return self.query_weights
        users, sizes = self.query_keys.users.codes, self.query_sizes
        totals = np.bincount(users, self.query_weights * sizes)
        means: Floats = totals / np.bincount(users, sizes).clip(min=1)
        return means

    def items_by_query(
        self, rows: Bools, codes: Ints, n_items: int
    ) -> tuple[ItemSets, Array]:
        """Return each query's items among the marked rows, with their largest `y`.

        Item `i` gets the code ``codes[i]``.
        """
        kept = slice(None) if rows.all() else np.flatnonzero(rows)
        items = codes[self.item_codes[kept]]
        if self.query_keys.ids is None or isinstance(kept, slice):
            queries = self.query_codes[kept]
        else:
            queries = self.query_runs.at(kept)
        shape = self.query_keys.size, n_items
        if self.y is not None:
            return ItemSets.with_largest(queries, items, self.y[kept], shape)
        sets = ItemSets.from_pairs(queries, items, shape)
        return sets, np.ones(sets.size, dtype=np.int8)

    def pair_values(self, values: Array | None, repeats: str | None) -> Floats:
        """Combine one value per row into one per pair of `seen`; None counts rows."""
        if values is None and not self.repeat_share:
            return np.ones(len(self))
        pairs = self.user_codes, self.item_codes
        if values is None:
            _, _, runs = ItemSets.group(*pairs, self.shape)
            return np.diff(runs).astype(np.float64)
        how = self.settle_repeats(repeats)
        return combine_repeats(pairs, self.shape, values, how, self.times)[1]

    def settle_repeats(self, repeats: str | None) -> str:
        """Return how the values of a repeated pair combine; for strays, the mean."""
        if repeats is None and self.repeat_share > STRAY_SHARE:
            raise ValueError(
                f"{self.repeat_share:.1%} of the rows repeat a (user, item) pair, and "
                "a matrix holds one value per pair. Choose how to combine their y "
                'with repeats="sum", "mean", "max" or "last".'
            )
        return repeats or "mean"

    def matrix(self, values: Floats, items: Vocabulary | None = None) -> Any:
        """Return a new `csr_matrix` of `pair_values`, with `items` as columns."""
        items = self.items if items is None else items
        columns = items.find(self.items.ids)[self.seen.items]
        kept = (columns >= 0) & (values != 0)
        cells = (values[kept], columns[kept], self.seen.keep(kept).bounds.copy())
        return sparse.csr_matrix(cells, shape=(len(self.users), len(items)))
