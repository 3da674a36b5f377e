"""The ways to fit a wrapped model: one module each, named as the interface.

The modules of `libraries` are interfaces too. Each is imported only when one of its
library's models turns up.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import Any, Protocol, cast

from sklearn_receval._evaluation.model import Model
from sklearn_receval._models.training import TrainingData
from sklearn_receval._utils.checks import check_choice
from sklearn_receval._utils.typing import ColumnKey


def _modules(package: str) -> dict[str, str]:
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return {m.name: f"{package}.{m.name}" for m in found if not m.name.startswith("_")}


_LIBRARIES = _modules("sklearn_receval._models.libraries")
_INTERFACES = _modules(__name__) | _LIBRARIES


@dataclass(frozen=True, eq=False)
class Options:
    """The adapter's parameters that concern the wrapped model."""

    fit_params: dict[str, Any]
    n_negatives: int
    context: list[Any]
    user_features: Any
    item_features: Any
    random_state: Any
    session_col: ColumnKey
    validation: Any


class Interface(Protocol):
    """What a module of this package provides."""

    #: Which of the adapter's optional parameters it can use.
    OPTIONS: tuple[str, ...]

    def fit(self, estimator: Any, data: TrainingData, options: Options) -> Model:
        """Fit `estimator`, a private copy that may still hold an earlier fit."""


def find_interface(name: str, estimator: Any) -> tuple[str, Interface]:
    """Return the interface with its name; "auto" goes by the estimator's library."""
    check_choice("interface", name, ["auto", *sorted(_INTERFACES)])
    if name == "auto":
        packages = (
            kind.__module__.partition(".")[0] for kind in type(estimator).__mro__
        )
        name = next((package for package in packages if package in _LIBRARIES), "table")
    return name, cast(Interface, importlib.import_module(_INTERFACES[name]))
