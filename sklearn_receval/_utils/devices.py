"""Arrays of other libraries (torch, CuPy), which may live on a GPU."""

from importlib.util import find_spec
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
    if hasattr(values, "detach"):  # torch
        values = values.detach().to_dense()
    if is_foreign(values):
        # Without the extra, NumPy can still rank what lies in main memory.
        stays = on_accelerator(values) or find_spec("array_api_compat")
        return values if stays else to_host(values)
    return values.toarray() if sparse.issparse(values) else np.asarray(values)


def to_host(values: Any) -> Array:
    """Return `values` as a dense NumPy array."""
    if hasattr(values, "detach"):  # torch; NumPy has no bfloat16
        values = values.detach().to_dense().cpu()
        values = (values.float() if "bfloat" in str(values.dtype) else values).numpy()
    elif on_accelerator(values) and hasattr(values, "get"):  # CuPy
        values = values.get()
    return values.toarray() if sparse.issparse(values) else np.asarray(values)
