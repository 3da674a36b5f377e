"""Draw items that users have not interacted with."""

import numpy as np

from sklearn_receval._data.sets import ItemSets
from sklearn_receval._utils.groups import blocks
from sklearn_receval._utils.typing import Array, Ints

_ROUNDS = 24
_CELLS = 2**21


def draw_negatives(
    blocked: ItemSets,
    rows: Ints,
    n: int,
    rng: np.random.Generator,
    weights: Array | None = None,
) -> tuple[Ints, Ints]:
    """Draw `n` distinct items for each of `rows`, none in that row of `blocked`.

    Each next item is drawn in proportion to `weights`, or uniformly. A row with too
    few items left gets them all. Returns the position in `rows` and the item of each.
    """
    n_items = blocked.n_items
    n = min(n, n_items)
    odds = None if weights is None else weights / weights.sum()
    drawn = np.full((len(rows), n), -1, dtype=np.int32)
    short = np.arange(len(rows) if n else 0)

    # While most draws succeed, it is cheapest to repeat those that don't.
    for _ in range(_ROUNDS if 3 * n < n_items else 0):
        if not len(short):
            break
        part = drawn[short]
        gaps = part < 0
        owners = np.repeat(rows[short], np.count_nonzero(gaps, axis=1))
        items = rng.choice(n_items, len(owners), p=odds)
        items[blocked.find(owners, items) >= 0] = -1
        part[gaps] = items
        part.sort(axis=1)
        part[:, 1:][part[:, 1:] == part[:, :-1]] = -1
        drawn[short] = part
        short = short[(part < 0).any(axis=1)]

    # A race of exponential clocks continues the same draw, however few items are left.
    for block in blocks(len(short), _CELLS // max(n_items, 1)):
        part, closed = drawn[short[block]], blocked.take(rows[short[block]])
        clocks = rng.standard_exponential((len(part), n_items))
        if odds is not None:
            clocks = np.divide(
                clocks, odds, np.full_like(clocks, np.inf), where=odds > 0
            )
        clocks[closed.rows, closed.items] = np.inf
        clocks[np.nonzero(part >= 0)[0], part[part >= 0]] = -1
        winners = np.argpartition(clocks, n - 1, axis=1)[:, :n]
        winners[np.take_along_axis(clocks, winners, axis=1) == np.inf] = -1
        drawn[short[block]] = winners

    filled = drawn >= 0
    return np.repeat(np.arange(len(rows)), filled.sum(axis=1)), drawn[filled]
