"""The forms in which a model is wrapped: an instance, a class, a factory, a partial."""

import copy
import inspect
from functools import partial
from typing import Any

from sklearn.base import clone

from sklearn_receval._utils.checks import suggest


def is_factory(estimator: Any) -> bool:
    """Tell whether `estimator` makes models rather than being one."""
    return isinstance(estimator, type) or (
        callable(estimator) and not hasattr(estimator, "fit")
    )


def fresh(estimator: Any) -> Any:
    """Return a model that shares nothing with `estimator`."""
    model = (
        copy.deepcopy(estimator)()
        if is_factory(estimator)
        else clone(estimator, safe=False)
    )
    if not hasattr(model, "fit"):
        raise TypeError(
            "estimator must be a model with a fit method, or a class or function that "
            f"makes one, got {model!r:.80}."
        )
    return model


def rebind(estimator: Any, keywords: dict[str, Any]) -> Any:
    """Return a factory like `estimator`, which passes these keywords too."""
    name = getattr(estimator, "__name__", type(estimator).__name__)
    if not is_factory(estimator):
        raise ValueError(
            f"Can't set {', '.join(keywords)} on an instance of {name}, which has no "
            f"get_params. Pass its class instead, as in RecommenderAdapter({name}) or "
            f"RecommenderAdapter(functools.partial({name}, ...))."
        )
    try:
        parameters = inspect.signature(estimator).parameters
    except ValueError:  # compiled code; it will check its keywords when called
        return partial(estimator, **keywords)
    if not any(p.kind is p.VAR_KEYWORD for p in parameters.values()):
        for keyword in keywords.keys() - parameters.keys():
            raise ValueError(
                f"Invalid parameter {keyword!r} for the wrapped model; it takes "
                f"{list(parameters)}.{suggest(keyword, parameters)}"
            )
    return partial(estimator, **keywords)
