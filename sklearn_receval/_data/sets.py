"""One set of items per user."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_receval._utils.groups import (
    bounds_of,
    run_bounds,
    stable_order,
    starts_run,
)
from sklearn_receval._utils.typing import Array, Bools, Ints


@dataclass(frozen=True, eq=False)
class ItemSets:
    """The pattern of a CSR matrix: row `r` has ``items[bounds[r]:bounds[r + 1]]``.

    Items are sorted and distinct within a row. Values live in separate arrays,
    aligned with `items`. Unlike a SciPy matrix, this slices for next to nothing and
    gives a zero no special meaning.
    """

    bounds: Ints
    items: Ints
    n_items: int

    @classmethod
    def empty(cls, n_rows: int, n_items: int) -> "ItemSets":
        """Give every row no items."""
        return cls(np.zeros(n_rows + 1, np.int32), np.zeros(0, np.int32), n_items)

    @classmethod
    def from_sorted(cls, rows: Ints, items: Ints, shape: tuple[int, int]) -> "ItemSets":
        """Build from distinct pairs, sorted by row and then by item."""
        bounds = np.searchsorted(rows, np.arange(shape[0] + 1))
        return cls(bounds, items.astype(np.int32, copy=False), shape[1])

    @classmethod
    def from_pairs(cls, rows: Ints, items: Ints, shape: tuple[int, int]) -> "ItemSets":
        """Build from pairs in any order, repeated or not."""
        keys = _pack(rows, items, shape)
        keys.sort()
        is_new = starts_run(keys)
        return cls._from_keys(keys if is_new.all() else keys[is_new], shape)

    @classmethod
    def group(
        cls, rows: Ints, items: Ints, shape: tuple[int, int]
    ) -> tuple["ItemSets", Ints, Ints]:
        """Build from pairs, and tell which of them make each entry.

        Entry `e` is made of the pairs ``order[runs[e]:runs[e + 1]]``, in their order.
        """
        keys = _pack(rows, items, shape)
        order = stable_order(keys)
        keys = keys[order]
        runs = run_bounds(keys)
        return cls._from_keys(keys[runs[:-1]], shape), order, runs

    @classmethod
    def with_largest(
        cls, rows: Ints, items: Ints, values: Array, shape: tuple[int, int]
    ) -> tuple["ItemSets", Array]:
        """Build from pairs, keeping the largest value of a repeated one."""
        sets, order, runs = cls.group(rows, items, shape)
        if sets.size == len(order):
            return sets, values[order]
        return sets, np.maximum.reduceat(values[order], runs[:-1])

    @classmethod
    def stack(cls, parts: Sequence["ItemSets"]) -> "ItemSets":
        """Put the rows of several parts one after the other."""
        bounds = bounds_of(np.concatenate([part.sizes for part in parts]))
        return cls(bounds, np.concatenate([p.items for p in parts]), parts[0].n_items)

    @classmethod
    def _from_keys(cls, keys: Ints, shape: tuple[int, int]) -> "ItemSets":
        bits = shape[1].bit_length()
        bounds = np.searchsorted(
            keys, np.arange(shape[0] + 1, dtype=keys.dtype) << bits
        )
        return cls(bounds, (keys & (2**bits - 1)).astype(np.int32), shape[1])

    def __len__(self) -> int:
        return len(self.bounds) - 1

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of possible items."""
        return len(self), self.n_items

    @property
    def size(self) -> int:
        """The number of entries."""
        return len(self.items)

    @property
    def sizes(self) -> Ints:
        """The number of items in each row."""
        return self.bounds[1:] - self.bounds[:-1]

    @cached_property
    def rows(self) -> Ints:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def rows_of(self, entries: Ints) -> Ints:
        """Return the rows of some entries, without the memory that `rows` takes."""
        return np.searchsorted(self.bounds, entries, side="right") - 1

    @cached_property
    def _keys(self) -> Ints:
        return _pack(self.rows, self.items, self.shape)

    def span(self, rows: slice) -> slice:
        """Return the entries of consecutive rows."""
        return slice(int(self.bounds[rows.start]), int(self.bounds[rows.stop]))

    def __getitem__(self, rows: slice) -> "ItemSets":
        span = self.span(rows)
        bounds = self.bounds[rows.start : rows.stop + 1] - span.start
        return ItemSets(bounds, self.items[span], self.n_items)

    def take(self, rows: Ints) -> "ItemSets":
        """Return the given rows, with -1 standing for an empty one."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        known = rows >= 0
        taken = self.to_csr()[rows[known]]
        sizes = np.zeros(len(rows), dtype=np.int64)
        sizes[known] = np.diff(taken.indptr)
        return ItemSets(bounds_of(sizes), taken.indices, self.n_items)

    def keep(self, entries: Bools) -> "ItemSets":
        """Drop the entries that are not marked."""
        if entries.all():
            return self
        return ItemSets(
            bounds_of(entries)[self.bounds], self.items[entries], self.n_items
        )

    def narrow(self, n_items: int) -> "ItemSets":
        """Keep the items below `n_items`, which may also exceed the current number."""
        kept = self if n_items >= self.n_items else self.keep(self.items < n_items)
        return ItemSets(kept.bounds, kept.items, n_items)

    def recode(self, codes: Ints, n_items: int) -> "ItemSets":
        """Rename each item `i` to ``codes[i]``, or drop it if that is -1."""
        if np.array_equal(codes, np.arange(self.n_items)):
            return self.narrow(n_items)
        items = codes.astype(np.int32)[self.items]
        renamed = ItemSets(self.bounds, items, n_items).keep(items >= 0).to_csr()
        renamed.sort_indices()
        return ItemSets(renamed.indptr, renamed.indices, n_items)

    def __or__(self, other: "ItemSets") -> "ItemSets":
        either = self.to_csr() + other.to_csr()
        return ItemSets(either.indptr, either.indices, self.n_items)

    def find(self, rows: Ints, items: Ints) -> Ints:
        """Return the entry of each pair, or -1."""
        entries = np.full(len(rows), -1)
        found, own = self.locate_in(rows, items)
        entries[found] = own
        return entries

    def locate_in(self, rows: Ints, items: Ints) -> tuple[Ints, Ints]:
        """Return which of some pairs are in the sets, and their entries."""
        if not self.size or not len(rows):
            return np.zeros(0, dtype=np.intp), np.zeros(0, dtype=np.intp)
        if 8 * len(rows) < self.size:  # SciPy would scan whole rows for so few
            keys = _pack(rows, items, self.shape)
            entries = np.searchsorted(self._keys, keys).clip(max=self.size - 1)
            found = np.flatnonzero(self._keys[entries] == keys)
            return found, entries[found]
        numbered = self.to_csr(np.arange(1, self.size + 1))
        # A table of the items' low bits rules out most pairs faster than a search
        # would. Each row has its own part, so rows in order stay in the cache.
        bits = min(
            (16 * self.size // len(self)).bit_length(), self.n_items.bit_length()
        )
        taken = np.zeros(len(self) << bits, dtype=bool)
        taken[_slots(self.rows, self.items, bits)] = True
        maybe = np.flatnonzero(taken.take(_slots(rows, items, bits)))
        numbers = numbered[rows[maybe], items[maybe]] if len(maybe) else maybe
        return maybe[numbers > 0], numbers[numbers > 0] - 1

    def within(self, other: "ItemSets") -> Bools:
        """Mark the entries that `other` has too."""
        marks = np.zeros(self.size, dtype=bool)
        if other.size:
            numbered = self.to_csr(np.arange(1, self.size + 1, dtype=np.uint32))
            marks[numbered.multiply(other.to_csr()).data - 1] = True
        return marks

    def total(self, values: Array) -> Array:
        """Sum integers or booleans, one per entry, over each row."""
        dtype = np.uint64 if values.dtype == np.uint64 else np.int64
        filled = self.sizes > 0
        totals = np.zeros(len(self), dtype=dtype)
        totals[filled] = np.add.reduceat(values, self.bounds[:-1][filled], dtype=dtype)
        return totals

    def to_csr(self, values: Array | None = None) -> Any:
        """Return a SciPy array that shares this memory."""
        values = np.ones(self.size, dtype=bool) if values is None else values
        bounds = self.bounds.astype(np.int32 if self.size < 2**31 else np.int64)
        return sparse.csr_array((values, self.items, bounds), shape=self.shape)


def _pack(rows: Ints, items: Ints, shape: tuple[int, int]) -> Ints:
    """Return keys that sort by row and then by item, in 32 bits if they fit."""
    bits = shape[1].bit_length()
    dtype = np.uint32 if shape[0].bit_length() + bits <= 32 else np.int64
    keys: Ints = np.left_shift(rows, bits, dtype=dtype, casting="unsafe")
    np.bitwise_or(keys, items, out=keys, dtype=dtype, casting="unsafe")
    return keys


def _slots(rows: Ints, items: Ints, bits: int) -> Ints:
    slots: Ints = np.left_shift(rows, bits, dtype=np.int64)
    slots |= items & (2**bits - 1)
    return slots
