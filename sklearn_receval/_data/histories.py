"""Ordered histories, each a range of a log that is sorted by sequence and time."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_receval._data.ids import Coded, Vocabulary
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.queries import code_queries
from sklearn_receval._data.sequences import Sequences
from sklearn_receval._data.table import Table
from sklearn_receval._utils.groups import (
    bounds_of,
    ranges,
    run_bounds,
    stable_order_within,
)
from sklearn_receval._utils.typing import Bools, Ints


@dataclass(frozen=True, eq=False)
class Histories:
    """History `h` has the rows ``rows[starts[h]:stops[h]]`` of `log`, oldest first.

    Histories may overlap, so the prefixes of a sequence cost nothing.
    """

    log: Interactions
    rows: Ints
    starts: Ints
    stops: Ints

    @classmethod
    def of_groups(cls, log: Interactions, groups: Ints) -> "Histories":
        """Make a history of all rows of each user or session, by their codes."""
        assert log.times is not None
        rows = stable_order_within(groups, log.times)
        bounds = run_bounds(groups[rows])
        return cls(log, rows, bounds[:-1], bounds[1:])

    @property
    def sizes(self) -> Ints:
        """Each history's number of rows."""
        return self.stops - self.starts

    def take(self, histories: Ints | Bools) -> "Histories":
        """Keep some histories."""
        return replace(self, starts=self.starts[histories], stops=self.stops[histories])

    def keep(self, rows: Bools) -> "Histories":
        """Drop from every history the rows of the log that are not marked."""
        is_kept = rows[self.rows]
        if is_kept.all():
            return self
        n_before = bounds_of(is_kept)
        starts, stops = n_before[self.starts], n_before[self.stops]
        return Histories(self.log, self.rows[is_kept], starts, stops)

    def usable(self, items: Vocabulary) -> "Histories":
        """Keep what a sequence has: the rows of `items` with a `y` above 0."""
        log = self.log
        is_usable = (items.find(log.items.ids) >= 0)[log.item_codes]
        return self.keep(is_usable if log.y is None else is_usable & (log.y > 0))

    def sequences(self, items: Vocabulary, *, writable: bool = False) -> Sequences:
        """Return the usable rows, as positions in `items`."""
        usable = self.usable(items)
        numbers = items.find(self.log.items.ids)[self.log.item_codes[usable.rows]]
        numbers.flags.writeable = writable
        return Sequences._of_ranges(numbers, usable.starts, usable.stops, len(items))

    def as_log(self) -> Interactions:
        """Return a log whose user `h` has history `h`; only a block can afford it."""
        log, sizes = self.log, self.sizes
        rows, users = self.rows[ranges(self.starts, sizes)], np.arange(len(sizes))
        return Interactions(
            Coded(np.repeat(users, sizes), users),
            Coded(log.item_codes[rows], log.items.ids),
            None if log.y is None else log.y[rows],
            None if log.weights is None else log.weights[rows],
        )


def code_sessions(table: Table, session_col: Any) -> Coded:
    """Code the column of sessions."""
    return table.code_groups(table.resolve(session_col, "session_col"))


def code_sequences(log: Interactions, sessions: Coded | None) -> Ints:
    """Code each row's user or, within its user, its session."""
    if sessions is None:
        return log.user_codes
    return code_queries(Coded(log.user_codes, log.users.ids), sessions)[0]
