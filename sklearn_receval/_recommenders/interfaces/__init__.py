"""The ways to fit a wrapped model: one module each, named as the interface.

A module named after a library serves that library's models, and is imported only when
one of them turns up. To add a library, add such a module that meets `Interface`.
"""

import importlib
import pkgutil
from dataclasses import dataclass
from typing import Any, Protocol, cast

from sklearn_receval._evaluation.subject import Model
from sklearn_receval._recommenders.training import TrainingData
from sklearn_receval._utils.checks import check_choice

NAMES = [m.name for m in pkgutil.iter_modules(__path__) if not m.name.startswith("_")]


@dataclass(frozen=True, eq=False)
class Options:
    """The adapter's parameters that concern the wrapped model."""

    fit_params: dict[str, Any]
    n_negatives: int
    context: list[Any]
    user_features: Any
    item_features: Any
    random_state: Any


class Interface(Protocol):
    """What a module of this package provides."""

    #: Which of n_negatives, context, user_features and item_features it can use.
    OPTIONS: tuple[str, ...]

    def fit(self, estimator: Any, data: TrainingData, options: Options) -> Model:
        """Fit `estimator`, a private copy that may still hold an earlier fit."""


def find_interface(name: str, estimator: Any) -> tuple[str, Interface]:
    """Return the interface with its name; "auto" goes by the estimator's library."""
    check_choice("interface", name, ["auto", *NAMES])
    if name == "auto":
        libraries = (
            kind.__module__.partition(".")[0] for kind in type(estimator).__mro__
        )
        known = set(NAMES) - {"table", "matrix"}
        name = next((library for library in libraries if library in known), "table")
    return name, cast(Interface, importlib.import_module(f"{__name__}.{name}"))
