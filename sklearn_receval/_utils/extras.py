"""Lazy imports of optional dependencies."""

import importlib
from typing import Any


def import_extra(module: str, *, extra: str) -> Any:
    """Import `module`, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This feature needs {module.partition('.')[0]}, which comes with the "
            f'{extra!r} extra. Install it with: pip install "sklearn-receval[{extra}]"'
        ) from error
