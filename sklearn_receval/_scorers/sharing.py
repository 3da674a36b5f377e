"""Let scorers that are called one after another share one evaluation."""

import threading
import weakref
from collections.abc import Callable
from typing import Any

from sklearn_receval._evaluation.subject import SupportsRanking, unwrap

_local = threading.local()


def shared_score(
    group: str,
    key: str,
    inputs: tuple[Any, ...],
    compute: Callable[[], dict[str, float | Exception]],
) -> float | Exception:
    """Return the score under `key`, computing its whole `group` only when needed.

    `inputs` starts with the estimator. Each score is handed out once, and only for
    the very objects and the very fit that it was computed from.
    """
    state = [*inputs, *_fitted_state(inputs[0])]
    last_group, references, scores = getattr(_local, "memo", (None, [], {}))
    _local.memo = None, [], {}
    if not (
        last_group == group
        and key in scores
        and len(references) == len(state)
        and all(ref() is now for ref, now in zip(references, state, strict=True))
    ):
        references, scores = list(map(_reference, state)), compute()
    score: float | Exception = scores.pop(key)
    if scores:
        _local.memo = group, references, scores
    return score


def _fitted_state(estimator: Any) -> list[Any]:
    """Return objects of which a new fit replaces at least one."""
    last, steps = unwrap(estimator)
    state = [
        value for step in steps for value in getattr(step, "__dict__", {}).values()
    ]
    if isinstance(last, SupportsRanking):
        return [*state, last._subject()]
    if type(last).__module__.startswith("sklearn."):
        return [*state, *vars(last).values()]
    # Any other class may refit in place, which nothing would show.
    return [[]]


def _reference(value: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(value)
    except TypeError:
        return lambda: value
