"""Arrays of other libraries (torch, CuPy), which may live on a GPU."""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_receval._utils.extras import import_extra
from sklearn_receval._utils.typing import Array


def is_foreign(array: Any) -> bool:
    """Tell whether `array` is a tensor of a library other than NumPy."""
    return not isinstance(array, np.ndarray) and all(
        hasattr(array, name) for name in ("device", "__dlpack__")
    )


def on_accelerator(array: Any) -> bool:
    """Tell whether `array` lives outside main memory."""
    return is_foreign(array) and "cpu" not in str(array.device).lower()


def namespace(array: Any) -> Any:
    """Return the Array API functions for `array`."""
    if isinstance(array, np.ndarray):
        return np
    return import_extra("array_api_compat", extra="array-api").array_namespace(array)


def as_array(values: Any) -> Any:
    """Return `values` as a dense array, leaving a tensor on its device."""
    if is_foreign(values):
        return values.detach() if hasattr(values, "detach") else values
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def to_host(values: Any) -> Array:
    """Return `values` as a dense NumPy array."""
    values = as_array(values)
    if hasattr(values, "cpu"):  # torch; NumPy has no bfloat16
        values = values.to_dense().cpu()
        values = values.float() if "bfloat" in str(values.dtype) else values
    elif hasattr(values, "get"):  # CuPy
        values = values.get()
    return np.asarray(values)
