"""What is asked of a ranking, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from sklearn_receval._data.ids import hash_ids
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._utils.groups import blocks, stable_order
from sklearn_receval._utils.typing import Array, Bools, Floats, Ints


class NaNScoreError(ValueError):
    """A candidate's score is NaN; the arguments are its row and its item."""

    def named(self, users: Array, items: Array) -> ValueError:
        """Return the error in terms of the ids of the rows and items."""
        row, item = self.args
        return ValueError(
            f"The score of user {users.item(row)!r} and item {items.item(item)!r} is "
            "NaN, which has no rank. Fix the model, or score -inf to rank it last."
        )


class Pairs(NamedTuple):
    """Scored (row, item) pairs, grouped by ascending row."""

    rows: Ints
    items: Ints
    scores: Array

    def take(self, index: Array | slice) -> "Pairs":
        """Return some of the pairs."""
        return Pairs(self.rows[index], self.items[index], self.scores[index])

    def check(self) -> "Pairs":
        """Return the pairs if no score is NaN."""
        if self.scores.dtype.kind == "f" and (nan := np.isnan(self.scores)).any():
            raise NaNScoreError(self.rows[nan][0], self.items[nan][0])
        return self

    @staticmethod
    def join(parts: Sequence["Pairs"]) -> "Pairs":
        """Put parts together, keeping the order within each row."""
        parts = [part for part in parts if len(part.rows)] or [NO_PAIRS]
        joined = Pairs(*map(np.concatenate, zip(*parts, strict=True)))
        return joined.take(stable_order(joined.rows))


NO_PAIRS = Pairs(np.zeros(0, int), np.zeros(0, int), np.zeros(0))


class Ranked(NamedTuple):
    """Where each target of a query stands, and each row's best items in order.

    `above` is infinite for a target that is not a candidate. For one with `depth` or
    more candidates above it, it is only known to be at least `depth`.
    """

    above: Floats
    tied: Ints
    lists: Pairs = NO_PAIRS

    @classmethod
    def nowhere(cls, n_targets: int) -> "Ranked":
        """Place no target."""
        return cls(np.full(n_targets, np.inf), np.zeros(n_targets, dtype=np.int64))


@dataclass(frozen=True, eq=False)
class Query:
    """A request to rank the items for some users.

    Attributes
    ----------
    rows : the users' rows in the scores, ascending.
    targets : the items to place, down to rank `depth`.
    excluded : the items that are not candidates; never targets.
    list_size : how many of the best items to list.
    priority : of tied items, the one with the highest is listed first.
    """

    rows: Ints
    targets: ItemSets
    excluded: ItemSets
    depth: int
    list_size: int = 0
    priority: Ints = field(default_factory=lambda: NO_PAIRS.items)

    def __len__(self) -> int:
        return len(self.rows)

    def in_blocks(self, size: int, rank: Callable[["Query"], Ranked]) -> Ranked:
        """Rank at most `size` users at a time."""
        if len(self) <= size:
            return rank(self) if len(self) else Ranked.nowhere(0)
        parts = [rank(self.block(rows)) for rows in blocks(len(self), size)]
        above, tied, lists = zip(*parts, strict=True)
        return Ranked(np.concatenate(above), np.concatenate(tied), Pairs.join(lists))

    def block(self, rows: slice) -> "Query":
        """Return the query for consecutive users."""
        targets, excluded = self.targets[rows], self.excluded[rows]
        return replace(self, rows=self.rows[rows], targets=targets, excluded=excluded)

    def only(
        self,
        users: Bools,
        rank: Callable[["Query"], Ranked],
        others: Ranked | None = None,
    ) -> Ranked:
        """Rank the marked users; the rest keep their answer in `others`."""
        if users.all():
            return rank(self)
        others = others or Ranked.nowhere(self.targets.size)
        if not users.any():
            return others
        chosen = np.flatnonzero(users)
        targets, excluded = self.targets.take(chosen), self.excluded.take(chosen)
        rows = self.rows[chosen]
        part = rank(replace(self, rows=rows, targets=targets, excluded=excluded))
        entries = users[self.targets.rows]
        others.above[entries], others.tied[entries] = part.above, part.tied
        kept = others.lists.take(~np.isin(others.lists.rows, rows))
        return others._replace(lists=Pairs.join([kept, part.lists]))


def tie_priority(items: Array) -> Ints:
    """Return the fixed random order in which lists show tied items."""
    return np.argsort(np.argsort(hash_ids(items), kind="stable")).astype(np.int32)
