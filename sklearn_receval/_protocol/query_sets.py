"""A set of items for each query, stored so that queries share what they can."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from sklearn_receval._data.histories import Histories
from sklearn_receval._data.ids import Coded, Vocabulary
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._utils.groups import bounds_of, ranges, weighted_blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import Array, Bools, Ints


class QuerySets(ABC):
    """Each query's seen or excluded items."""

    @property
    @abstractmethod
    def is_empty(self) -> bool:
        """Whether it is plain that no query has an item."""

    @property
    @abstractmethod
    def sizes(self) -> Ints:
        """Each query's number of items."""

    @abstractmethod
    def __getitem__(self, block: slice) -> "QuerySets": ...

    @abstractmethod
    def narrow(self, n_items: int) -> "QuerySets":
        """Keep the items below `n_items`."""

    @abstractmethod
    def take(self, queries: Ints) -> ItemSets:
        """Return one row for each of some queries."""

    def by_query(self) -> ItemSets:
        """Return one row per query, which only a block can afford."""
        return self.take(np.arange(len(self.sizes)))

    @abstractmethod
    def items_in_use(self) -> Ints:
        """Return the sorted items that are in any query's set."""

    @abstractmethod
    def contains(self, queries: Ints, items: Ints) -> Bools:
        """Mark the (query, item) pairs that are in the sets."""

    @abstractmethod
    def overlap(self, other: ItemSets, n_jobs: int | None) -> Bools:
        """Mark the entries of `other`, with one row per query, that are in the sets."""

    @abstractmethod
    def total(self, item_values: Array) -> Array:
        """Sum an integer per item over each query's set."""


@dataclass(frozen=True, eq=False)
class UserSets(QuerySets):
    """Query `q` has the items of row ``users[q]`` of `sets`; `users` ascend."""

    sets: ItemSets
    users: Ints

    @classmethod
    def empty(cls, users: Coded, n_items: int) -> "UserSets":
        """Give no items to the queries of these users."""
        return cls(ItemSets.empty(len(users.ids), n_items), users.codes)

    @property
    def is_empty(self) -> bool:
        return not self.sets.size

    @property
    def sizes(self) -> Ints:
        return self.sets.sizes[self.users].astype(np.int64)

    def __getitem__(self, block: slice) -> "UserSets":
        users = self.users[block]
        if not len(users):
            return UserSets(self.sets[0:0], users)
        return UserSets(self.sets[users[0] : users[-1] + 1], users - users[0])

    def narrow(self, n_items: int) -> "UserSets":
        return UserSets(self.sets.narrow(n_items), self.users)

    def take(self, queries: Ints) -> ItemSets:
        return self.sets.take(self.users[queries])

    def items_in_use(self) -> Ints:
        return np.flatnonzero(np.bincount(self.sets.items))

    def contains(self, queries: Ints, items: Ints) -> Bools:
        return self.sets.find(self.users[queries], items) >= 0

    def overlap(self, other: ItemSets, n_jobs: int | None) -> Bools:
        work = weighted_blocks(other.sizes + self.sizes, 2**19)
        workers = Workers(n_jobs, local=True)
        marks = workers.map(lambda block: self[block]._overlap(other[block]), work)
        return np.concatenate(list(marks))

    def _overlap(self, other: ItemSets) -> Bools:
        if len(self.users) == len(self.sets):  # merging rows beats searching them
            return other.within(self.sets)
        return self.contains(other.rows, other.items)

    def total(self, item_values: Array) -> Array:
        return self.sets.total(item_values[self.sets.items])[self.users]


@dataclass(frozen=True, eq=False)
class PrefixSets(QuerySets):
    """Query `q` has the items ``items[starts[q]:stops[q]]``, which are distinct.

    The sequence a, b, a, c has the `items` a, b, c, and its steps stop at 0, 1, 2, 2.

    Attributes
    ----------
    items : each sequence's distinct items, in the order in which they first came.
    sequences : each query's sequence.
    sets, places : each sequence's items, sorted, and where each is in `items`.
    """

    items: Ints
    starts: Ints
    stops: Ints
    sequences: Ints
    sets: ItemSets
    places: Ints

    @classmethod
    def of(cls, histories: Histories, items: Vocabulary) -> "PrefixSets":
        """Take the `items` of histories that each begin where a sequence does."""
        log = histories.log
        codes = items.find(log.items.ids).astype(np.int32)[log.item_codes]
        histories = histories.keep(codes >= 0)
        codes = codes[histories.rows]
        is_start = np.zeros(len(codes) + 1, dtype=bool)
        is_start[histories.starts] = True
        sequences = is_start.cumsum(dtype=np.int32)
        shape = sequences[-1].item() + 1, len(items)
        sets, order, runs = ItemSets.group(sequences[:-1], codes, shape)
        first_rows = order[runs[:-1]]
        is_first = np.zeros(len(codes), dtype=bool)
        is_first[first_rows] = True
        n_before = bounds_of(is_first)
        starts, stops = n_before[histories.starts], n_before[histories.stops]
        own = sequences[histories.starts]
        places = n_before[first_rows]
        return cls(codes[is_first], starts, stops, own, sets, places)

    @property
    def is_empty(self) -> bool:
        return not len(self.items)

    @property
    def sizes(self) -> Ints:
        return self.stops - self.starts

    def __getitem__(self, block: slice) -> "PrefixSets":
        return replace(
            self,
            starts=self.starts[block],
            stops=self.stops[block],
            sequences=self.sequences[block],
        )

    def narrow(self, n_items: int) -> "PrefixSets":
        is_kept = self.items < n_items
        n_before = bounds_of(is_kept)
        return PrefixSets(
            self.items[is_kept],
            n_before[self.starts],
            n_before[self.stops],
            self.sequences,
            self.sets.narrow(n_items),
            n_before[self.places[self.sets.items < n_items]],
        )

    def take(self, queries: Ints) -> ItemSets:
        sizes = self.stops[queries] - self.starts[queries]
        rows = np.repeat(np.arange(len(sizes)), sizes)
        items = self.items[ranges(self.starts[queries], sizes)]
        return ItemSets.from_pairs(rows, items, (len(sizes), self.sets.n_items))

    def items_in_use(self) -> Ints:
        n_places = len(self.items) + 1
        n_opened = np.bincount(self.starts, minlength=n_places)
        n_open = (n_opened - np.bincount(self.stops, minlength=n_places)).cumsum()
        return np.flatnonzero(np.bincount(self.items[n_open[:-1] > 0]))

    def contains(self, queries: Ints, items: Ints) -> Bools:
        found, entries = self.sets.locate_in(self.sequences[queries], items)
        marks = np.zeros(len(items), dtype=bool)
        marks[found] = self.places[entries] < self.stops[queries[found]]
        return marks

    def overlap(self, other: ItemSets, n_jobs: int | None) -> Bools:
        return self.contains(other.rows, other.items)

    def total(self, item_values: Array) -> Array:
        first = self.starts.min()
        values = item_values[self.items[first : self.stops.max()]]
        sums = np.insert(values.cumsum(), 0, 0)
        totals: Array = sums[self.stops - first] - sums[self.starts - first]
        return totals
