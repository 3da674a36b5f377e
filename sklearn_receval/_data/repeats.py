"""Make one value of the rows that repeat a pair."""

import numpy as np

from sklearn_receval._data.sets import ItemSets
from sklearn_receval._utils.typing import Array, Floats, Ints

REPEATS = (None, "sum", "mean", "max", "last")


def combine_repeats(
    pairs: tuple[Ints, Ints],
    shape: tuple[int, int],
    values: Array,
    how: str,
    times: Array | None,
) -> tuple[ItemSets, Floats]:
    """Return the distinct pairs, and their values' "sum", "mean", "max" or "last".

    The last is the latest by `times` or, without them, by row.
    """
    rows: Ints | slice = slice(None)
    if how == "last" and times is not None:
        rows = np.argsort(times, kind="stable")
    sets, order, runs = ItemSets.group(pairs[0][rows], pairs[1][rows], shape)
    ordered = values[rows][order].astype(np.float64, copy=False)
    return sets, _combine_runs(ordered, runs, how)


def _combine_runs(values: Floats, bounds: Ints, how: str) -> Floats:
    if how == "last" or len(bounds) > len(values):
        return values[bounds[1:] - 1]
    if how == "max":
        return np.maximum.reduceat(values, bounds[:-1])
    sums = np.add.reduceat(values, bounds[:-1])
    return sums if how == "sum" else sums / np.diff(bounds)
