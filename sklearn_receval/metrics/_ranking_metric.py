"""The decorator that makes a metric of a function of Placements."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import numpy as np

from sklearn_receval._utils.checks import check_choice
from sklearn_receval._utils.typing import Array
from sklearn_receval.metrics._arrays import measure_arrays
from sklearn_receval.metrics._averages import MetricValues, no_value_error
from sklearn_receval.metrics._registry import Metric, register
from sklearn_receval.metrics._spec import Spec, make_spec

_DOCS = {
    "{arrays}": """\
y_true : array-like or sparse matrix of shape (n_users, n_items) or (n_users,)
        The targets are the cells above 0, or one column number per row of `y_score`.
        Two 1-D arrays are one user.
    y_score : array-like or tensor of shape (n_users, n_items)
        Higher scores rank first. Ties give the mean over all their orders.""",
    "{k}": """k : int, default=None
        The cutoff; by default the whole ranking counts.""",
    "{gain}": """\
A target is worth its `y` (linear), 1 (binary), ``2**y - 1``, ``log2(1 + y)``
        or its `target_weight`, which `evaluate_scores` takes.""",
    "{returns}": """average : {"query", "user", "target"}, default="query"
        ``"target"`` weighs each user by their targets' total gain or, for a metric
        without `gain`, their number. Here a user is one query, so the others agree.

    Returns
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
    depth: Literal["cutoff", "targets"] = "cutoff",
    needs_all_scores: bool = False,
    self_normalized: Sequence[str] = (),
) -> Callable[[Callable[..., Array]], Callable[..., float]]: ...
def ranking_metric(
    function: Callable[..., Array] | None = None,
    /,
    *,
    name: str | None = None,
    aliases: Sequence[str] = (),
    greater_is_better: bool = True,
    graded: bool = True,
    depth: Literal["cutoff", "targets"] = "cutoff",
    needs_all_scores: bool = False,
    self_normalized: Sequence[str] = (),
) -> Any:
    """Turn a function of `Placements` into a metric function with a spec name.

    Parameters
    ----------
    function : callable
        ``function(placements, k=None, ...)`` returns one value per query, NaN to leave
        it out. Without a parameter `k` the metric takes no cutoff; without a
        default for it, the metric needs one. Its other named parameters are the
        options. It is called on blocks of queries.
    name : str, default=None
        The name in specs; by default the function's. It replaces a built-in metric of
        that name, with a warning.
    aliases : sequence of str, default=()
        Other names for it.
    greater_is_better : bool, default=True
        If False, scorers negate it.
    graded : bool, default=True
        Whether it reads the targets' values.
    depth : {"cutoff", "targets"}, default="cutoff"
        Whether it looks down to rank `k` (to the end, without one), or only as far as
        a query has targets.
    needs_all_scores : bool, default=False
        Whether it needs the score of every candidate, which ready lists don't have.
    self_normalized : sequence of str, default=()
        The choices of its option `gain` under which it is divided by the targets'
        gain. Sampled negatives rank each target alone, where that gain would cancel;
        so a query's targets then count in proportion to it.

    Returns
    -------
    callable
        ``metric(y_true, y_score, k=None, **options)``, which returns the mean over the
        users of two users x items arrays.

    Examples
    --------
    >>> from sklearn_receval import evaluate_scores, metrics
    >>> @metrics.ranking_metric
    ... def halving(placements, k=None, *, first=1.0):
    ...     return placements.sum(placements.expect(lambda rank: first / 2**rank, k))
    >>> halving([0, 1, 0], [3, 2, 1])
    0.25
    >>> evaluate_scores([0, 1, 0], [3, 2, 1], metrics="halving(first=2)@2").scores
    {'halving(first=2)@2': 0.5}
    """
    check_choice("depth", depth, ("cutoff", "targets"))

    def decorate(compute: Callable[..., Array]) -> Callable[..., float]:
        definition = Metric(
            name or compute.__name__,
            compute,
            "placements",
            greater_is_better,
            graded,
            needs=("all scores",) if needs_all_scores else (),
            depth=depth,
            self_normalized=tuple(self_normalized),
        )
        return define(definition, aliases)

    return decorate if function is None else decorate(function)


def define(definition: Metric, aliases: Sequence[str]) -> Callable[..., float]:
    """Register a metric, and return it as a function of two users x items arrays."""

    @functools.wraps(
        definition.compute, assigned=("__module__", "__name__", "__qualname__")
    )
    def metric(y_true: Any, y_score: Any, k: Any = None, **options: Any) -> float:
        spec = make_spec(metric, k, **options)
        if spec.targets != "all":
            raise ValueError(
                f"targets={spec.targets!r} needs the users' history. Use "
                "evaluate_scores with train=."
            )
        return checked_value(spec, measure_arrays(spec, y_true, y_score))

    present(metric, definition, ("y_true", "y_score"), _DOCS)
    register(metric, definition, aliases)
    return metric


def present(
    function: Any, metric: Metric, inputs: Sequence[Any], docs: dict[str, str]
) -> None:
    """Give a metric's public function its signature and docstring."""
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    first = [inspect.Parameter(i, kind) if isinstance(i, str) else i for i in inputs]
    rest = [p.replace(annotation=p.empty) for p in metric.parameters.values()]
    if "average" in metric.common_options:
        keyword = inspect.Parameter.KEYWORD_ONLY
        rest.append(inspect.Parameter("average", keyword, default=metric.averages[0]))
    function.__signature__ = inspect.Signature(first + rest)
    # Python 3.13 strips a docstring's indentation; earlier versions keep it.
    function.__doc__ = inspect.cleandoc(metric.compute.__doc__ or "")
    for marker, text in docs.items():
        function.__doc__ = function.__doc__.replace(
            marker, text.replace("\n    ", "\n")
        )
    del function.__wrapped__  # or documentation tools would show the inner function


def checked_value(spec: Spec, values: MetricValues) -> float:
    """Return the metric's value, if any user counts."""
    if np.isnan(value := values.value):
        raise no_value_error(spec.key)
    return value
