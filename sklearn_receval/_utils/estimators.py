"""Handing settings and sample weights to scikit-learn objects of any kind."""

import copy
import inspect
from collections.abc import Mapping
from typing import Any

from sklearn import get_config
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object


def with_settings(target: Any, settings: Mapping[str, Any]) -> Any:
    """Return a splitter or estimator with the settings that it takes and lacks."""
    for name, value in settings.items():
        if value is not None and getattr(target, name, value) is None:
            target = copy.copy(target)
            setattr(target, name, value)
    return target


def weight_parameter(estimator: Any) -> str | None:
    """Return the name under which `fit` takes sample weights, if it does."""
    if isinstance(estimator, Pipeline):
        name, last = estimator.steps[-1]
        inner = weight_parameter(last)
        inner = None if inner is None else f"{name}__{inner}"
    elif is_search(estimator):
        inner = weight_parameter(estimator.estimator)
    else:
        takes = "sample_weight" in inspect.signature(estimator.fit).parameters
        return "sample_weight" if takes else None
    if not get_config()["enable_metadata_routing"]:
        return inner
    # If a step could use them but doesn't say, the router asks it to.
    wanted = get_routing_for_object(estimator).consumes("fit", ["sample_weight"])
    return "sample_weight" if wanted or inner else None


def is_search(estimator: Any) -> bool:
    """Tell whether `estimator` is a search, fitted or not."""
    return all(
        hasattr(estimator, name) for name in ("estimator", "refit", "error_score")
    )
