"""How many users each item has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from sklearn_receval._data.ids import Vocabulary, factorize
from sklearn_receval._utils.typing import Array, Ints


class Popularity(NamedTuple):
    """Each item's number of distinct users, out of the `n_users` who have any."""

    items: Vocabulary
    counts: Ints
    n_users: int

    @classmethod
    def join(cls, parts: Sequence["Popularity"]) -> "Popularity":
        """Add up the counts of disjoint users."""
        parts = [part for part in parts if part.n_users] or parts
        codes, ids = factorize(np.concatenate([part.items.ids for part in parts]))
        counts = np.bincount(codes, np.concatenate([part.counts for part in parts]))
        n_users = sum(part.n_users for part in parts)
        return cls(Vocabulary(ids, "item"), counts.astype(np.int64), n_users)

    @property
    def n_pairs(self) -> int:
        """The number of distinct (user, item) pairs."""
        return int(self.counts.sum())

    def of(self, items: Array) -> Ints:
        """Count the users of each of some item ids."""
        return self.items.look_up(self.counts, items)
