"""Evaluation from a batch loader, for training loops.

A loader yields ``(history, heldout)`` pairs of users x items arrays, sparse matrices or
tensors. ``model.predict(history)`` returns scores, or a tuple that starts with them.
"""

import copy
import inspect
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from sklearn_receval._data.matrices import (
    MatrixInteractions,
    check_same_shape,
    read_matrix,
)
from sklearn_receval._protocol.candidates import read_candidates
from sklearn_receval._protocol.options import OnePlusRandom, Protocol
from sklearn_receval._protocol.queries import Queries, prepare
from sklearn_receval._protocol.targets import decide_exclude_seen, no_target_error
from sklearn_receval._ranking.rank import rank_in_blocks
from sklearn_receval._ranking.scores import MatrixScores, Scores
from sklearn_receval._utils.checks import check_int
from sklearn_receval._utils.typing import Floats
from sklearn_receval.metrics._measure import check_gains, depth_of, measure
from sklearn_receval.metrics._spec import parse_specs

__all__ = ["ValidFunc", "evaluate", "one_plus_random"]


def evaluate(
    model: Any,
    test_loader: Iterable[Any],
    metric_list: Any,
    *,
    threshold: float | None = None,
    exclude_seen: bool | None = None,
) -> dict[str, Floats]:
    """Rank all items for each row of each batch.

    Parameters
    ----------
    model : object
        Has ``predict(history)``. Scores on a GPU are ranked there.
    test_loader : iterable of (history, heldout)
        The batches.
    metric_list : list of str
        Specs of ranking accuracy, such as ``"ndcg@100"``.
    threshold, exclude_seen : default=None
        As in `sklearn_receval.evaluate`, over all batches together.

    Returns
    -------
    dict of str to ndarray
        One value per row; NaN if nothing is held out.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_receval import batched
    >>> class Descending:
    ...     def predict(self, history):
    ...         return np.tile([3.0, 2.0, 1.0], (len(history), 1))
    >>> history = np.array([[1, 0, 0], [0, 1, 0]])
    >>> heldout = np.array([[0, 0, 1], [0, 0, 0]])
    >>> batched.evaluate(Descending(), [(history, heldout)], ["mrr@3"])
    {'mrr@3': array([0.5, nan])}
    """
    return _run(model, test_loader, metric_list, Protocol(threshold, exclude_seen))


def one_plus_random(
    model: Any,
    test_loader: Iterable[Any],
    metric_list: Any,
    r: int = 1000,
    random_state: int = 0,
    *,
    threshold: float | None = None,
    exclude_seen: bool | None = None,
) -> dict[str, Floats]:
    """Rank each held-out item on its own against `r` sampled negatives.

    Parameters
    ----------
    model : object
        Has ``predict(history)``.
    test_loader : iterable of (history, heldout)
        The batches.
    metric_list : list of str
        Specs of ranking accuracy, such as ``"hit@10"``.
    r : int, default=1000
        How many items to draw from those neither in the history nor held out; all of
        them if there are fewer.
    random_state : int, default=0
        The same seed gives every model the same draws, whatever the batches' size.
    threshold, exclude_seen : default=None
        As in `sklearn_receval.evaluate`, over all batches together.

    Returns
    -------
    dict of str to ndarray
        One value per target, row by row.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_receval import batched
    >>> class Descending:
    ...     def predict(self, history):
    ...         return np.tile([4.0, 3.0, 2.0, 1.0], (len(history), 1))
    >>> history, heldout = np.array([[1, 0, 0, 0]]), np.array([[0, 1, 0, 1]])
    >>> batched.one_plus_random(Descending(), [(history, heldout)], ["hit@1"], r=1)
    {'hit@1': array([1., 0.])}
    """
    sampler = OnePlusRandom(check_int("r", r, low=1), random_state=random_state)
    protocol = Protocol(threshold, exclude_seen, sampler)
    return _run(model, test_loader, metric_list, protocol)


class ValidFunc:
    """An evaluation function with its options bound, to validate on one metric.

    Parameters
    ----------
    func : callable
        `evaluate`, `one_plus_random`, or any function with their first three arguments.
    **kwargs
        Its other arguments.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_receval import batched
    >>> class Descending:
    ...     def predict(self, history):
    ...         return np.tile([3.0, 2.0, 1.0], (len(history), 1))
    >>> valid = batched.ValidFunc(batched.one_plus_random, r=5)
    >>> valid(Descending(), [(np.array([[1, 0, 0]]), np.array([[0, 0, 1]]))], "mrr@2")
    array([0.5])
    """

    def __init__(self, func: Callable[..., dict[str, Floats]], **kwargs: Any) -> None:
        # A wrong argument should show now, not after the first epoch.
        inspect.signature(func).bind(None, None, None, **kwargs)
        self.func, self.kwargs = func, kwargs

    def __call__(self, model: Any, test_loader: Iterable[Any], metric: str) -> Floats:
        """Return the values of one metric."""
        return self.func(model, test_loader, [metric], **self.kwargs)[metric]

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in self.kwargs.items())
        return f"ValidFunc({getattr(self.func, '__name__', self.func)}{options})"


def _run(
    model: Any,
    loader: Iterable[Any],
    metrics: Any,
    protocol: Protocol,
) -> dict[str, Floats]:
    specs = parse_specs(metrics)
    for spec in specs:
        if spec.metric.reads != "placements":
            raise ValueError(
                f"{spec.key} is not a metric of ranking accuracy, so it can't be "
                "computed batch by batch. Use evaluate_scores."
            )
    # Whether seen targets are too many to drop is judged on all batches together.
    per_batch = replace(protocol, exclude_seen=protocol.exclude_seen in (None, True))
    parts: list[dict[str, Floats]] = []
    n_rows = n_scored = n_seen = 0
    number = None
    for number, batch in enumerate(loader):
        if not isinstance(batch, tuple | list) or len(batch) != 2:
            raise ValueError(
                f"test_loader must yield (history, heldout) pairs, but batch {number} "
                f"is a {type(batch).__name__}."
            )
        queries = _prepare_batch(batch[0], batch[1], n_rows, per_batch)
        check_gains(specs, queries)
        scores = _predict(model, batch[0], queries)
        depth, on_block = depth_of(specs, queries), partial(measure, specs, queries)
        parts += rank_in_blocks(queries, scores, depth, on_block, local=True)
        n_rows += len(queries)
        n_scored += queries.targets.sets.size
        n_seen += int(queries.n_seen_targets.sum())
    if number is None:
        raise ValueError("test_loader gave no batches. A generator serves only once.")
    share = n_seen / max(n_scored + n_seen, 1)
    decide_exclude_seen(protocol.exclude_seen, share)
    if not n_scored:
        raise no_target_error(protocol.threshold, n_seen > 0)
    return {s.key: np.concatenate([part[s.key] for part in parts]) for s in specs}


def _predict(model: Any, history: Any, queries: Queries) -> Scores:
    """Ask the model about a copy of the history, which it may write to."""
    is_tensor = hasattr(history, "clone")
    output = model.predict(history.clone() if is_tensor else copy.deepcopy(history))
    name = "The model's output"
    scores = MatrixScores(output[0] if isinstance(output, tuple) else output, name)
    check_same_shape(name, scores.shape, queries.test.seen, "heldout")
    return scores


def _prepare_batch(
    history: Any, heldout: Any, first_row: int, protocol: Protocol
) -> Queries:
    """Make a query of each row, whose user is its number in all batches together."""
    seen, _ = read_matrix(history, "history")
    cells, values = read_matrix(heldout, "heldout")
    check_same_shape("history", seen.shape, cells, "heldout")
    users = first_row + np.arange(len(cells))
    test = MatrixInteractions(cells, values, users=users)
    training = MatrixInteractions(seen, users=users)
    candidates = read_candidates(protocol.candidates, test, test.items, training)
    return prepare(test, candidates, protocol, training)
