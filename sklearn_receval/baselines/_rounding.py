"""Keep rounding errors from ordering items that should tie."""

import numpy as np

from sklearn_receval._utils.typing import Floats


def snap(values: Floats, largest: float | Floats | None = None) -> Floats:
    """Round in place to a binary grid, about 1e-11 of the `largest` value apart.

    Noise becomes zero, and counts or ratings times these values add up exactly, so
    that a score doesn't depend on the order of the ids.
    """
    if largest is None:
        largest = max(values.max(initial=0), -values.min(initial=0))
    step = np.ldexp(1.0, np.frexp(largest)[1] - 37)
    values /= step
    np.rint(values, out=values)
    values *= step
    return values
