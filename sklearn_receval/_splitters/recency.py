"""Finding the latest rows of each group without ordering all of them."""

import numpy as np

from sklearn_receval._data.hashing import scramble
from sklearn_receval._utils.groups import (
    bounds_of,
    is_sorted,
    stable_order_within,
    ticks,
)
from sklearn_receval._utils.typing import Array, Ints


def latest_rows(
    groups: Ints, sizes: Ints, times: Array, depth: int, seed: int | None = None
) -> tuple[Ints, Ints]:
    """Return the last `depth` rows of each group, and how many rows follow each.

    `sizes` counts the rows of each group; none is empty. Equal times keep their row
    order, or take a random one if there is a `seed`.
    """
    rows = _shortlist(groups, sizes, times, depth)
    if seed is not None:
        salt = np.random.default_rng(seed).integers(2**62)
        rows = rows[np.argsort(scramble(rows + salt))]
    rows = rows[stable_order_within(groups[rows], times[rows])]
    listed = np.bincount(groups[rows])
    later = np.repeat(listed.cumsum(), listed) - np.arange(1, len(rows) + 1)
    return rows[later < depth], later[later < depth]


def _shortlist(groups: Ints, sizes: Ints, times: Array, depth: int) -> Ints:
    """Return the last `depth` rows of each group, and those as good as tied."""
    if depth == 1:
        last = np.full(len(sizes), times.min())
        np.maximum.at(last, groups, times)
        return np.flatnonzero(times == last.take(groups))
    # Dropping low bits to make room for the group only lengthens the list.
    bits = 63 - len(sizes).bit_length()
    keys = ticks(times)
    keys >>= max(int(keys.max()).bit_length() - bits, 0)
    keys |= np.left_shift(groups, bits, dtype=np.int64)
    ordered = keys if is_sorted(keys) else np.sort(keys)
    earliest = ordered[bounds_of(sizes)[1:] - np.minimum(sizes, depth)]
    return np.flatnonzero(keys >= earliest.take(groups))
