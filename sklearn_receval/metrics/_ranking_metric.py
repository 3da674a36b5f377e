"""The decorator that makes a metric of a function of Placements."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, overload

import numpy as np

from sklearn_receval._utils.typing import Array
from sklearn_receval.metrics._arrays import place_arrays
from sklearn_receval.metrics._registry import Metric, register
from sklearn_receval.metrics._spec import make_spec

_DOCS = {
    "{arrays}": """y_true : array-like or sparse matrix of shape (n_users, n_items)
        The targets are the cells above 0. A 1-D array is one user.
    y_score : array-like or tensor of shape (n_users, n_items)
        Higher scores rank first. Ties give the mean over all their orders.""",
    "{k}": """k : int, default=None
        The cutoff; by default the whole ranking counts.""",
    "{returns}": """Returns
    -------
    float
        The mean over the users who have a target.""",
}


@overload
def ranking_metric(function: Callable[..., Array], /) -> Callable[..., float]: ...
@overload
def ranking_metric(
    *,
    name: str | None = None,
    aliases: Sequence[str] = (),
    greater_is_better: bool = True,
    graded: bool = True,
) -> Callable[[Callable[..., Array]], Callable[..., float]]: ...
def ranking_metric(
    function: Callable[..., Array] | None = None,
    /,
    *,
    name: str | None = None,
    aliases: Sequence[str] = (),
    greater_is_better: bool = True,
    graded: bool = True,
) -> Any:
    """Turn a function of `Placements` into a metric function with a spec name.

    Parameters
    ----------
    function : callable
        ``function(placements, k=None, ...)`` returns one value per user, NaN to leave
        the user out. Without a parameter `k` the metric takes no cutoff; without a
        default for it, the metric needs one. Its other named parameters are the
        options. It is called on blocks of users.
    name : str, default=None
        The name in specs; by default the function's.
    aliases : sequence of str, default=()
        Other names for it.
    greater_is_better : bool, default=True
        If False, scorers negate it.
    graded : bool, default=True
        Whether it reads the targets' values.

    Returns
    -------
    callable
        ``metric(y_true, y_score, k=None, **options)``, which returns the mean over the
        users of two users x items arrays.

    Examples
    --------
    >>> from sklearn_receval import evaluate_scores, metrics
    >>> @metrics.ranking_metric
    ... def rbp(placements, k=None, *, patience=0.8):
    ...     worth = placements.expect(lambda rank: patience ** (rank - 1), k)
    ...     return (1 - patience) * placements.sum(worth)
    >>> rbp([0, 1, 0], [3, 2, 1], patience=0.5)
    0.25
    >>> evaluate_scores([0, 1, 0], [3, 2, 1], metrics="rbp(patience=0.5)@2").scores
    {'rbp(patience=0.5)@2': 0.25}
    """

    def decorate(compute: Callable[..., Array]) -> Callable[..., float]:
        @functools.wraps(compute, assigned=("__module__", "__name__", "__qualname__"))
        def metric(y_true: Any, y_score: Any, k: Any = None, **options: Any) -> float:
            spec = make_spec(metric, k, **options)
            if spec.targets != "all":
                raise ValueError(
                    f"targets={spec.targets!r} needs the users' history. Use "
                    "evaluate_scores with train=."
                )
            values = spec.per_user(place_arrays(y_true, y_score, spec))
            return mean_over_users(spec.key, values)

        definition = Metric(
            name or compute.__name__, compute, "placements", greater_is_better, graded
        )
        present(metric, definition, ("y_true", "y_score"), _DOCS)
        register(metric, definition, aliases)
        return metric

    return decorate if function is None else decorate(function)


def present(
    function: Any, metric: Metric, inputs: Sequence[Any], docs: dict[str, str]
) -> None:
    """Give a metric's public function its signature and docstring."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    first = [inspect.Parameter(i, kind) if isinstance(i, str) else i for i in inputs]
    rest = [p.replace(annotation=p.empty) for p in metric.parameters.values()]
    function.__signature__ = inspect.Signature(first + rest)
    # Python 3.13 strips a docstring's indentation; earlier versions keep it.
    function.__doc__ = inspect.cleandoc(metric.compute.__doc__ or "")
    for marker, text in docs.items():
        function.__doc__ = function.__doc__.replace(
            marker, text.replace("\n    ", "\n")
        )
    del function.__wrapped__  # or documentation tools would show the inner function


def mean_over_users(key: str, values: Array) -> float:
    """Average the users who were not left out."""
    if np.isnan(values).all():
        raise no_user_error(key)
    return float(np.nanmean(values))


def no_user_error(key: str) -> ValueError:
    """Explain that a metric left every user out."""
    return ValueError(
        f"{key} is defined for none of the users, so it has no value. Correlations "
        "need a user with two distinct y, roc_auc a candidate that is not a target, "
        "diversity and personalization two items or lists, and targets=repeat a seen "
        "target with exclude_seen=False. A user whose sample_weight is 0 doesn't count."
    )
