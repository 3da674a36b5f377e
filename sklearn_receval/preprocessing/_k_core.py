"""Drop rare users and items until none is left."""

from typing import Any

import numpy as np

from sklearn_receval._data.frames import take_rows
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._data.table import Table
from sklearn_receval._utils.checks import check_int
from sklearn_receval._utils.groups import ranges
from sklearn_receval._utils.typing import Bools, ColumnKey, Ints

#: Up to this many nodes, a plain loop takes less time than NumPy's calls.
_FEW = 32


def k_core(
    X: Any,
    y: Any = None,
    *,
    min_user: int = 5,
    min_item: int = 5,
    user_col: ColumnKey = None,
    item_col: ColumnKey = None,
) -> Any:
    """Keep the users who have enough items, and the items that have enough users.

    Dropping an item can leave a user with too few, and the reverse, so this repeats
    until nothing changes. A pair that occurs in several rows counts once.

    Parameters
    ----------
    X : dataframe or array of shape (n_rows, n_columns)
        One row per interaction.
    y : array-like of shape (n_rows,), default=None
        The rows' ratings or strengths. Every row counts, whatever its value.
    min_user : int, default=5
        The fewest distinct items that a user may have.
    min_item : int, default=5
        The fewest distinct users that an item may have.
    user_col, item_col : str or int, default=None
        The columns' names or positions, if they are not found by name.

    Returns
    -------
    X_core : same type as `X`
        The rows that remain, in their order and with all columns and pandas labels.
        There may be none.
    y_core : same type as `y`
        Only if `y` is given.

    Examples
    --------
    >>> from sklearn_receval.preprocessing import k_core
    >>> X = [(1, "tea"), (1, "jam"), (2, "tea"), (2, "jam"), (3, "jam"), (3, "rye")]
    >>> k_core(X, min_user=2, min_item=2)
    [(1, 'tea'), (1, 'jam'), (2, 'tea'), (2, 'jam')]
    """
    min_user = check_int("min_user", min_user, low=0)
    min_item = check_int("min_item", min_item, low=0)
    table = Table(X, user_col=user_col, item_col=item_col)
    table.read_y(y)
    users, items = table.users, table.items
    shape = len(users.ids), len(items.ids)
    pairs = ItemSets.from_pairs(users.codes, items.codes, shape)
    keeps_user, keeps_item = _find_core(pairs, min_user, min_item)
    rows = np.flatnonzero(keeps_user[users.codes] & keeps_item[items.codes])
    if y is None:
        return take_rows(X, rows)
    return take_rows(X, rows), take_rows(y, rows)


def _find_core(pairs: ItemSets, min_user: int, min_item: int) -> tuple[Bools, Bools]:
    """Mark the users and the items that stay, visiting each pair at most twice."""
    graph = _Graph(pairs, min_user, min_item)
    leaving: Ints = np.flatnonzero(graph.spare < 0)
    while len(leaving):
        remove = graph.remove_all if len(leaving) > _FEW else graph.remove_in_turn
        leaving = remove(leaving)
    stays = graph.spare >= 0
    return stays[: len(pairs)], stays[len(pairs) :]


class _Graph:
    """Users and then items as nodes, each with the neighbours that it can spare.

    Both ways to remove nodes return those that must leave next.
    """

    def __init__(self, pairs: ItemSets, min_user: int, min_item: int) -> None:
        by_item = pairs.to_csr().tocsc()
        self.bounds = np.append(pairs.bounds, by_item.indptr[1:] + np.int64(pairs.size))
        self.neighbours = np.append(pairs.items + len(pairs), by_item.indices)
        self.spare = np.diff(self.bounds) - np.repeat([min_user, min_item], pairs.shape)

    def remove_all(self, nodes: Ints) -> Ints:
        """Remove many nodes at once."""
        starts = self.bounds[nodes]
        touched = self.neighbours[ranges(starts, self.bounds[nodes + 1] - starts)]
        touched, lost = np.unique(touched[self.spare[touched] >= 0], return_counts=True)
        self.spare[touched] -= lost
        leaving: Ints = touched[self.spare[touched] < 0]
        return leaving

    def remove_in_turn(self, nodes: Ints) -> Ints:
        """Follow a chain, in which each node frees the next, until it branches out."""
        bounds, neighbours = self.bounds.data, self.neighbours.data
        spare, leaving = self.spare.data, nodes.tolist()
        while 0 < len(leaving) <= _FEW:
            node = leaving.pop()
            for neighbour in neighbours[bounds[node] : bounds[node + 1]]:
                spare[neighbour] -= 1
                if spare[neighbour] == -1:
                    leaving.append(neighbour)
        return np.array(leaving, dtype=np.intp)
