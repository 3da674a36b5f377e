"""The forms in which a model is wrapped: an instance, a class, a factory, a partial."""

import copy
import inspect
import warnings
from collections.abc import Set
from functools import partial
from typing import Any

from sklearn.base import BaseEstimator, clone

from sklearn_receval._utils.checks import suggest


def is_factory(estimator: Any) -> bool:
    """Tell whether `estimator` makes models rather than being one."""
    return isinstance(estimator, type) or (
        callable(estimator) and not hasattr(estimator, "fit")
    )


def fresh(estimator: Any) -> Any:
    """Return a model that shares nothing with `estimator`."""
    if is_factory(estimator):
        with warnings.catch_warnings():
            # implicit's constructor asks for one BLAS thread, which its fit will get.
            warnings.filterwarnings("ignore", ".*BLAS", RuntimeWarning, "implicit")
            model = copy.deepcopy(estimator)()
    else:
        model = clone(estimator, safe=False)
    if not hasattr(model, "fit"):
        raise TypeError(
            "estimator must be a model with a fit method, or a class or function that "
            f"makes one, got {model!r:.80}."
        )
    return model


def with_params(estimator: Any, keywords: dict[str, Any]) -> Any:
    """Return a model or factory like `estimator`, but with these parameters."""
    if is_factory(estimator) or not hasattr(estimator, "get_params"):
        return _rebind(estimator, keywords)
    _refuse_fit_params(estimator, keywords.keys() - estimator.get_params().keys())
    model = fresh(estimator)
    model.set_params(**keywords)
    if isinstance(model, BaseEstimator):
        return model
    # Other constructors convert their arguments: LightFM's makes a generator of a seed.
    return type(model)(**model.get_params(deep=False))


def _refuse_fit_params(estimator: Any, unknown: Set[str]) -> None:
    """Point out a keyword that belongs to `fit`, not to the constructor."""
    model = estimator.func if isinstance(estimator, partial) else estimator
    fit = getattr(model, "fit", None)
    if not unknown or not inspect.isroutine(fit):
        return
    if misplaced := unknown & inspect.signature(fit).parameters.keys():
        name = min(misplaced)
        raise ValueError(
            f"{name!r} is an argument of the wrapped model's fit, not of its "
            f"constructor. Write fit_params__{name} instead of estimator__{name}."
        )


def _rebind(estimator: Any, keywords: dict[str, Any]) -> Any:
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
        unknown = keywords.keys() - parameters.keys()
        _refuse_fit_params(estimator, unknown)
        if unknown:
            keyword = min(unknown)
            raise ValueError(
                f"Invalid parameter {keyword!r} for the wrapped model; it takes "
                f"{list(parameters)}.{suggest(keyword, parameters)}"
            )
    return partial(estimator, **keywords)
