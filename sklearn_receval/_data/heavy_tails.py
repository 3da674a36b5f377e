"""Tell counts and amounts, of which a few dwarf the rest, from ratings and clicks."""

import numpy as np

from sklearn_receval._utils.typing import Array

#: A tail is heavy if its largest value is over this many times the median.
HEAVY_TAIL = 20


def is_heavy_tailed(values: Array) -> bool:
    """Tell whether the largest value is over 20 times the median positive one."""
    limit = float(values.max(initial=0)) / HEAVY_TAIL
    if limit <= 0 or (values.dtype.kind != "f" and limit <= 1):
        return False
    # Counting spares ratings and clicks the search for the median.
    if 2 * np.count_nonzero(values >= limit) > np.count_nonzero(values > 0):
        return False
    return bool(np.median(values[values > 0].astype(np.float64)) < limit)
