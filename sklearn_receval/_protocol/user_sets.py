"""A set of items for each query, stored once per user."""

from dataclasses import dataclass

import numpy as np

from sklearn_receval._data.ids import Coded
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._utils.typing import Array, Bools, Ints


@dataclass(frozen=True, eq=False)
class UserSets:
    """Query `q` has the items of row ``users[q]`` of `sets`; `users` ascend."""

    sets: ItemSets
    users: Ints

    @classmethod
    def empty(cls, users: Coded, n_items: int) -> "UserSets":
        """Give no items to the queries of these users."""
        return cls(ItemSets.empty(len(users.ids), n_items), users.codes)

    @property
    def sizes(self) -> Ints:
        """Each query's number of items."""
        return self.sets.sizes[self.users].astype(np.int64)

    def __getitem__(self, block: slice) -> "UserSets":
        users = self.users[block]
        if not len(users):
            return UserSets(self.sets[0:0], users)
        return UserSets(self.sets[users[0] : users[-1] + 1], users - users[0])

    def narrow(self, n_items: int) -> "UserSets":
        """Keep the items below `n_items`."""
        return UserSets(self.sets.narrow(n_items), self.users)

    def by_query(self) -> ItemSets:
        """Return one row per query, which only a block can afford."""
        return self.sets.take(self.users)

    def contains(self, queries: Ints, items: Ints) -> Bools:
        """Mark the (query, item) pairs that are in the sets."""
        if not self.sets.size:
            return np.zeros(len(items), dtype=bool)
        return self.sets.find(self.users[queries], items) >= 0

    def overlap(self, other: ItemSets) -> Bools:
        """Mark the entries of `other`, with one row per query, that are in the sets."""
        if len(self.users) == len(self.sets):  # merging rows beats searching them
            return other.within(self.sets)
        return self.contains(other.rows, other.items)

    def total(self, item_values: Array) -> Array:
        """Sum an integer per item over each query's set."""
        return self.sets.total(item_values[self.sets.items])[self.users]
