"""The decorator that makes a metric of a function of Lists."""

from collections.abc import Callable, Sequence
from typing import Any, overload

from sklearn_receval._utils.typing import Array
from sklearn_receval.metrics._ranking_metric import define
from sklearn_receval.metrics._registry import Metric


@overload
def list_metric(function: Callable[..., Array], /) -> Callable[..., float]: ...
@overload
def list_metric(
    *,
    name: str | None = None,
    aliases: Sequence[str] = (),
    greater_is_better: bool = True,
) -> Callable[[Callable[..., Array]], Callable[..., float]]: ...
def list_metric(
    function: Callable[..., Array] | None = None,
    /,
    *,
    name: str | None = None,
    aliases: Sequence[str] = (),
    greater_is_better: bool = True,
) -> Any:
    """Turn a function of `Lists` into a metric function with a spec name.

    Parameters
    ----------
    function : callable
        ``function(lists, k, ...)`` returns one value per query, NaN to leave it out.
        The lists are already cut at `k`. Its other named parameters are the options.
    name, aliases, greater_is_better
        As in `ranking_metric`.

    Returns
    -------
    callable
        ``metric(y_true, y_score, k, **options)``, which returns the mean over the
        users of two users x items arrays.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_receval import evaluate_scores, metrics
    >>> prices = np.array([10, 20, 60])
    >>> @metrics.list_metric
    ... def mean_price(lists, k):
    ...     return lists.mean(prices[lists.item])
    >>> mean_price([0, 1, 0], [3, 2, 1], k=2)
    15.0
    >>> evaluate_scores([0, 1, 0], [3, 2, 1], metrics="mean_price@3").scores
    {'mean_price@3': 30.0}
    """

    def decorate(compute: Callable[..., Array]) -> Callable[..., float]:
        metric = Metric(name or compute.__name__, compute, "lists", greater_is_better)
        if "k" not in metric.parameters:
            raise ValueError(
                f"{metric.name} needs a parameter k, for the length of the lists: "
                f"def {compute.__name__}(lists, k)."
            )
        return define(metric, aliases)

    return decorate if function is None else decorate(function)
