"""Give a model, and all that it holds, new seeds."""

import copy
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from sklearn_receval._models.adapter import RecommenderAdapter
from sklearn_receval._models.wrapped import fresh, is_factory, with_params
from sklearn_receval._utils.estimators import CONTAINERS, changes_by, map_container

_SEED_NAMES = ("random_state", "seed", "random_seed")
_NAMED = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


def with_seeds(value: Any, draw: Callable[[], int]) -> Any:
    """Return a copy with seeds from `draw`, or `value` itself if it takes none.

    Splitters keep their seeds, so that only the training differs.
    """
    reseed = partial(with_seeds, draw=draw)
    if type(value) is dict and (seeds := _seed_grid(value, draw)):
        value = value | seeds
    if type(value) in CONTAINERS:
        return map_container(reseed, value)
    if not hasattr(type(value), "fit") or isinstance(value, FrozenEstimator):
        return value
    if not hasattr(value, "get_params"):
        return _seed_instance(value, draw)

    params = value.get_params(deep=False)
    changes, name = changes_by(reseed, params), _seed_name(type(value), params)
    if isinstance(value, RecommenderAdapter):
        name = name if value.n_negatives else None
        if is_factory(value.estimator):
            changes |= _seed_factory(value.estimator, draw)
    if name is not None:
        changes[name] = draw()
    return with_params(value, changes) if changes else value


def _seed_grid(grid: dict[Any, Any], draw: Callable[[], int]) -> dict[str, list[int]]:
    """Replace the seeds that a search tries, which would overwrite its estimator's."""
    return {
        name: [draw() for _ in values]
        for name, values in grid.items()
        if str(name).split("__")[-1] in _SEED_NAMES and np.ndim(values) == 1
    }


def _seed_factory(factory: Any, draw: Callable[[], int]) -> dict[str, Any]:
    """Return the adapter's parameters that seed a class, a function or a partial."""
    keywords = getattr(factory, "keywords", {})
    changes = changes_by(partial(with_seeds, draw=draw), keywords)
    maker = getattr(factory, "func", factory)
    if (name := _seed_name(maker, keywords)) is not None:
        changes[name] = draw()
    # A function may hide a model that draws at random, so it is fitted anew anyway.
    may_draw = changes or not isinstance(maker, type)
    return {"estimator": partial(factory, **changes)} if may_draw else {}


def _seed_instance(model: Any, draw: Callable[[], int]) -> Any:
    """Seed a model without `get_params`, whose constructor may have used the seed."""
    if (name := _seed_name(type(model), {})) is None:
        return model
    kind: Any = type(model)
    others = [each for each in _arguments(kind) if each != name]
    if all(hasattr(model, each) for each in others):
        arguments = {each: getattr(model, each) for each in others}
        return fresh(partial(kind, **arguments, **{name: draw()}))
    if not hasattr(model, name):
        raise ValueError(
            f"Can't set the {name} of this {type(model).__name__}, which doesn't keep "
            "its arguments. Pass its class, or a functools.partial of it."
        )
    model = copy.copy(model)
    setattr(model, name, draw())
    return model


def _seed_name(maker: Any, given: dict[str, Any]) -> str | None:
    """Choose one spelling, as libraries with several refuse or ignore a second."""
    taken = [name for name in _SEED_NAMES if name in [*given, *_arguments(maker)]]
    in_use = [name for name in taken if given.get(name) is not None]
    return next(iter(in_use or taken), None)


def _arguments(maker: Any) -> list[str]:
    """Name the arguments of a function, or of a class and the bases it hands on to."""
    names: list[str] = []
    makers = [maker]
    if isinstance(maker, type):
        makers = [base for base in maker.__mro__[:-1] if "__init__" in vars(base)]
    for each in makers:
        try:
            parameters = inspect.signature(each).parameters.values()
        except ValueError:  # compiled code
            break
        names += [p.name for p in parameters if p.kind in _NAMED]
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):
            break
    return list(dict.fromkeys(names))
