"""Tell whether a table or a column was edited in place."""

import copy
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sklearn_receval._utils.typing import Array


def snapshot(values: Any) -> Any:
    """Return a copy to compare with later, or None if `values` can't change."""
    if values is None or nw.dependencies.is_pyarrow_table(values):
        return None
    return copy.deepcopy(values) if hasattr(values, "equals") else _array(values).copy()


def is_unchanged(values: Any, before: Any) -> bool:
    """Tell whether `values` still equal their snapshot."""
    if isinstance(before, np.ndarray):
        # By their bytes, under which NaN equals itself.
        return _array(values).tobytes() == before.tobytes()
    return before is None or bool(values.equals(before))


def _array(values: Any) -> Array:
    return np.asarray(values, object if isinstance(values, list | tuple) else None)
