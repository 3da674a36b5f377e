"""Tell whether a table or a column still holds what it held."""

import copy
from pickle import dumps
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from sklearn_receval._utils.typing import Array


def snapshot(values: Any) -> Any:
    """Return a copy to compare with later."""
    if values is None:
        return None
    if nw.dependencies.is_pyarrow_table(values):  # which can't change
        return values.slice()
    return copy.deepcopy(values) if hasattr(values, "equals") else _array(values).copy()


def is_unchanged(values: Any, before: Any) -> bool:
    """Tell whether `values` equal a snapshot."""
    if values is None or before is None:
        return values is before
    if hasattr(values, "equals") or hasattr(before, "equals"):
        if type(values) is not type(before) or len(values) != len(before):
            return False
        is_arrow = nw.dependencies.is_pyarrow_table(values)  # whose NaN equals nothing
        return values.equals(before) or (is_arrow and dumps(values) == dumps(before))
    array = _array(values)
    if (array.shape, array.dtype) != (before.shape, before.dtype):
        return False
    if array.dtype.kind in "biu":
        return bool(np.array_equal(array, before))
    # By their bytes, under which NaN equals itself.
    return bool(array.tobytes() == before.tobytes())


def _array(values: Any) -> Array:
    return np.asarray(values, object if isinstance(values, list | tuple) else None)
