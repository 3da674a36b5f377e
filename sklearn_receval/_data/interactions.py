"""Training rows as integer codes, and who has seen what."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_receval._data.ids import (
    Coded,
    hash_with,
    locate,
    scramble,
    union,
    values_of,
)
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._data.table import Table
from sklearn_receval._utils.typing import Array, Floats, Ints

#: Up to this share, repeated or already seen pairs are taken for stray duplicates.
STRAY_SHARE = 0.05
REPEATS = (None, "sum", "mean", "max", "last")


@dataclass(frozen=True, eq=False)
class History:
    """The items that each user has interacted with."""

    users: Array
    items: Array
    sets: ItemSets

    def of(self, users: Array, items: Array) -> ItemSets:
        """Return the history of the given users, among the given items."""
        sets = self.sets.take(locate(users, self.users, "user"))
        return sets.recode(locate(self.items, items, "item"), len(items))

    @cached_property
    def _popularity(self) -> Ints:
        return np.bincount(self.sets.items, minlength=len(self.items))

    def popularity(self, items: Array) -> Ints:
        """Count the users of each of the given items."""
        return values_of(items, self.items, self._popularity, "item")


@dataclass(frozen=True, eq=False)
class Interactions:
    """Rows of (user, item, y)."""

    users: Coded
    items: Coded
    y: Floats | None

    @classmethod
    def of(cls, table: Table, y: Array | None = None) -> "Interactions":
        """Code the rows of a table, with a copy of their checked `y`."""
        floats = None if y is None else y.astype(np.float64)
        return cls(table.users, table.items, floats)

    def __len__(self) -> int:
        return len(self.users.codes)

    def without_y(self) -> "Interactions":
        """Return the rows as implicit feedback."""
        return self if self.y is None else Interactions(self.users, self.items, None)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of users and items."""
        return len(self.users.ids), len(self.items.ids)

    @property
    def mean(self) -> float:
        """The mean of `y`; a row of implicit feedback counts as 1."""
        return 1.0 if self.y is None else float(self.y.mean())

    @cached_property
    def history(self) -> History:
        """Every pair, whatever its `y`."""
        sets = ItemSets.from_pairs(self.users.codes, self.items.codes, self.shape)
        return History(self.users.ids, self.items.ids, sets)

    @property
    def repeat_share(self) -> float:
        """The share of the rows that repeat an earlier pair."""
        return (len(self) - self.history.sets.size) / len(self)

    def pair_values(self, repeats: str | None) -> Floats:
        """Return one value for each pair of the history."""
        if self.y is None and not self.repeat_share:
            return np.ones(len(self))
        _, order, runs = ItemSets.group(self.users.codes, self.items.codes, self.shape)
        if self.y is None:
            return np.diff(runs).astype(np.float64)
        if repeats is None and self.repeat_share > STRAY_SHARE:
            raise ValueError(
                f"{self.repeat_share:.1%} of the rows repeat a (user, item) pair, and "
                "a matrix holds one value per pair. Choose how to combine their y "
                'with repeats="sum", "mean", "max" or "last".'
            )
        if repeats == "last" or not self.repeat_share:
            return self.y[order[runs[1:] - 1]]
        if repeats == "max":
            return np.maximum.reduceat(self.y[order], runs[:-1])
        sums = np.add.reduceat(self.y[order], runs[:-1])
        return sums if repeats == "sum" else sums / np.diff(runs)

    def matrix(self, repeats: str | None, items: Array | None = None) -> Any:
        """Return a new users x items `csr_matrix`, on other sorted `items` if given."""
        sets, values = self.history.sets, self.pair_values(repeats)
        items = self.items.ids if items is None else items
        columns = locate(self.items.ids, items, "item")[sets.items]
        kept = (columns >= 0) & (values != 0)
        cells = (values[kept], columns[kept], sets.keep(kept).bounds.copy())
        return sparse.csr_matrix(cells, shape=(len(sets), len(items)))

    def __add__(self, later: "Interactions") -> "Interactions":
        if self.y is not None and later.y is None:
            raise ValueError(
                "The model was fitted with y, but the given rows have none. Pass "
                "given=(X, y), or y along with the test rows."
            )
        return Interactions(
            _concat(self.users, later.users, "user"),
            _concat(self.items, later.items, "item"),
            None if self.y is None or later.y is None else np.append(self.y, later.y),
        )

    def same_rows(self, other: "Interactions") -> bool:
        """Tell whether both hold the same pairs and `y`, in any order."""
        return (
            len(self) == len(other)
            and np.array_equal(self.users.ids, other.users.ids)
            and np.array_equal(self.items.ids, other.items.ids)
            and self._checksum() == other._checksum()
        )

    def _checksum(self) -> int:
        keys = self.users.codes.astype(np.int64) * self.shape[1] + self.items.codes
        hashes = scramble(keys)
        if self.y is not None:
            hashes = hash_with(hashes, self.y)
        return int(hashes.sum())


def _concat(first: Coded, second: Coded, role: str) -> Coded:
    ids = union(first.ids, second.ids, role)
    codes = [locate(part.ids, ids, role)[part.codes] for part in (first, second)]
    return Coded(np.concatenate(codes), ids)
