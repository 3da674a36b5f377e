"""Copying and fitting scikit-learn objects of any kind, and handing them settings."""

import copy
import inspect
from collections.abc import Iterator, Mapping
from typing import Any

from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.metrics import get_scorer, get_scorer_names
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

WEIGHT = "sample_weight"


def with_settings(target: Any, settings: Mapping[str, Any]) -> Any:
    """Return a splitter or estimator with the settings that it takes and lacks.

    An estimator that takes none of them, such as a pipeline or a search, hands them to
    its parameters. What changes is copied first.
    """
    if isinstance(target, type | FrozenEstimator):
        return target
    if type(target) in (list, tuple):
        parts = [with_settings(part, settings) for part in target]
        is_same = all(new is old for new, old in zip(parts, target, strict=True))
        return target if is_same else type(target)(parts)
    if type(target) is dict:
        changes = _changes(target, settings)
        return target | changes if changes else target
    if any(hasattr(target, name) for name in settings):
        takes = getattr(target, "_takes_setting", lambda name: True)
        changes = {
            name: value
            for name, value in settings.items()
            if value is not None and getattr(target, name, value) is None
            if takes(name)
        }
    elif isinstance(target, BaseEstimator):
        changes = _changes(target.get_params(deep=False), settings)
    else:
        return target
    target = copy.copy(target) if changes else target
    for name, value in changes.items():
        setattr(target, name, value)
    return target


def _changes(values: dict[Any, Any], settings: Mapping[str, Any]) -> dict[Any, Any]:
    new = {name: with_settings(value, settings) for name, value in values.items()}
    return {name: value for name, value in new.items() if value is not values[name]}


def clone_model(model: Any) -> Any:
    """Clone, also where `get_params` returns copies, as CatBoost's does."""
    try:
        return clone(model, safe=False)
    except RuntimeError:  # a parameter came back as another object
        if isinstance(model, list | tuple):
            return type(model)(map(clone_model, model))
        if isinstance(model, dict):
            return {name: clone_model(value) for name, value in model.items()}
        params = clone_model(model.get_params(deep=False))
        rebuilt = type(model)(**params)
        kept = rebuilt.get_params(deep=False)
        if any(repr(kept.get(name)) != repr(params[name]) for name in params):
            raise
        return rebuilt


def estimator_type(estimator: Any) -> str | None:
    """Return "classifier", "regressor" and so on, if the estimator says what it is."""
    try:
        kind: str | None = estimator.__sklearn_tags__().estimator_type
    except (AttributeError, TypeError):  # no tags, or a class
        return None
    return kind


def is_search(estimator: Any) -> bool:
    """Tell whether `estimator` is a search, fitted or not."""
    return all(
        hasattr(estimator, name) for name in ("estimator", "refit", "error_score")
    )


def walk(estimator: Any) -> Iterator[Any]:
    """Yield the estimator, and all that its `fit` may fit."""
    yield estimator
    for part in _parts(estimator):
        yield from walk(part)


def _parts(estimator: Any) -> list[Any]:
    """Return the estimators among the parameters of a meta-estimator."""
    if isinstance(estimator, FrozenEstimator) or not isinstance(
        estimator, BaseEstimator
    ):
        return []
    try:
        params = estimator.get_params(deep=False)
    except (AttributeError, RuntimeError):  # it came as a class, as it won't clone
        return []
    return list(_estimators_in(list(params.values())))


def _estimators_in(value: Any) -> Iterator[Any]:
    if isinstance(value, list | tuple):
        for element in value:
            yield from _estimators_in(element)
    elif not isinstance(value, type) and hasattr(type(value), "fit"):
        yield value


def fit_weighted(
    estimator: Any, X: Any, y: Any, weights: Any, /, **fit_params: Any
) -> None:
    """Fit a private copy, so that the weights reach every `fit` that takes them."""
    if weights is None:
        estimator.fit(X, y, **fit_params)
        return
    keywords = _weight_keywords(estimator)
    is_routed = get_config()["enable_metadata_routing"] and bool(_parts(estimator))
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
    models = [part for part in _parts(estimator) if hasattr(part, "predict")]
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
