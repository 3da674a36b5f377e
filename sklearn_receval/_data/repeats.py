"""Make one value of the rows that repeat a pair."""

import numpy as np

from sklearn_receval._data.sets import ItemSets
from sklearn_receval._utils.groups import combine_runs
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
    return sets, combine_runs(ordered, runs, how)
