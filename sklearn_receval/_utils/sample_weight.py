"""Fit any estimator so that `sample_weight` reaches all its parts that take it."""

import inspect
from typing import Any

from sklearn import config_context, get_config
from sklearn.compose import TransformedTargetRegressor
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from sklearn_receval._utils.estimators import is_search, parts_of, walk

WEIGHT = "sample_weight"


def fit_weighted(
    estimator: Any, X: Any, y: Any, weights: Any, /, **fit_params: Any
) -> None:
    """Fit a private copy, so that the weights reach every `fit` that takes them."""
    if weights is None:
        estimator.fit(X, y, **fit_params)
        return
    keywords = _weight_keywords(estimator)
    is_routed = get_config()["enable_metadata_routing"] and bool(parts_of(estimator))
    if keywords is not None and not is_routed:
        estimator.fit(X, y, **fit_params | dict.fromkeys(keywords, weights))
        return
    with config_context(enable_metadata_routing=True):
        for part in walk(estimator):
            if _takes_weights(part):
                _request_weights(part)
            elif is_search(part) and part.scoring in get_scorer_names():
                part.scoring = get_scorer(part.scoring)
                part.scoring.set_score_request(sample_weight=True)
        routing = get_routing_for_object(estimator)
        if _takes_weights(estimator) or routing.consumes("fit", [WEIGHT]):
            fit_params[WEIGHT] = weights
        estimator.fit(X, y, **fit_params)


def _weight_keywords(estimator: Any) -> list[str] | None:
    """Return the keywords that carry weights; None if only metadata routing can."""
    if isinstance(estimator, Pipeline):
        keywords = []
        for name, step in estimator.steps:
            if (inner := _weight_keywords(step)) is None and step is estimator[-1]:
                return None
            keywords += [f"{name}__{keyword}" for keyword in inner or ()]
        return keywords
    if _takes_weights(estimator):
        return [WEIGHT]
    if isinstance(estimator, TransformedTargetRegressor):
        regressor = estimator.regressor  # by default a linear regression
        return [WEIGHT] if regressor is None else _weight_keywords(regressor)
    if is_search(estimator):
        return _weight_keywords(estimator.estimator)
    models = [part for part in parts_of(estimator) if hasattr(part, "predict")]
    found = [_weight_keywords(model) for model in models]
    if all(inner == [] for inner in found) or not _takes_any(estimator.fit):
        return []
    # Ensembles hand one keyword to all members. Other people's wrappers hand on any,
    # but most of scikit-learn's own insist on routing.
    is_foreign = not type(estimator).__module__.startswith("sklearn.")
    agree = all(inner == found[0] for inner in found)
    is_ensemble = hasattr(estimator, "estimators") and found[0] == [WEIGHT]
    return found[0] if agree and (is_foreign or is_ensemble) else None


def _takes_weights(estimator: Any) -> bool:
    """Tell whether `fit` names the weights, or hands its keywords to one that does."""
    for kind in type(estimator).__mro__:
        if "fit" in vars(kind):
            fit = getattr(kind, "fit")  # noqa: B009
            if WEIGHT in inspect.signature(fit).parameters:
                return True
            if not _takes_any(fit):
                break
    return False


def _takes_any(function: Any) -> bool:
    parameters = inspect.signature(function).parameters.values()
    return any(p.kind is p.VAR_KEYWORD for p in parameters)


def _request_weights(estimator: Any) -> None:
    """Ask for the weights, unless the user has said whether to."""
    if not hasattr(estimator, "set_fit_request"):
        raise TypeError(
            f"sample_weight can reach {type(estimator).__name__} here only by metadata "
            "routing, which it doesn't support. Use it alone or in a pipeline, with "
            "routing off, or leave sample_weight out."
        )
    routing = get_routing_for_object(estimator)
    if not hasattr(routing, "fit"):  # a router that uses them too
        estimator.set_fit_request(sample_weight=True)
    for method in ("fit", "score"):  # a search scores with them
        requests = getattr(getattr(routing, method, None), "requests", {})
        if requests.get(WEIGHT, False) is None:
            getattr(estimator, f"set_{method}_request")(sample_weight=True)
