"""Evaluate scores or factors against users x items matrices."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from sklearn_receval._data.columns import read_weights
from sklearn_receval._data.frames import native
from sklearn_receval._data.ids import locate
from sklearn_receval._data.interactions import History
from sklearn_receval._data.matrices import check_same_labels, read_matrix
from sklearn_receval._data.table import COLUMN_KEYWORDS, Table
from sklearn_receval._evaluation.holdout import MatrixHoldout
from sklearn_receval._evaluation.model import Context, Model, Subject
from sklearn_receval._evaluation.offers import call_candidates, read_offer
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._evaluation.run import Run
from sklearn_receval._protocol.options import Protocol
from sklearn_receval._ranking.factors import read_factors
from sklearn_receval._ranking.scores import MatrixScores, Scores
from sklearn_receval._utils.typing import Array, Ints
from sklearn_receval.metrics._arrays import check_same_shape
from sklearn_receval.metrics._spec import parse_specs


def evaluate_scores(
    y_true: Any,
    y_score: Any,
    *,
    metrics: Any,
    train: Any = None,
    sample_weight: Any = None,
    **protocol: Any,
) -> Evaluation:
    """Evaluate a users x items array of scores.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_users, n_items)
        The test interactions; zero means none. A 1-D array is one user.
    y_score : array-like or tensor of shape (n_users, n_items)
        Higher scores rank first. A torch or CuPy array is ranked on its device.
    metrics : str or list of str
        Specs such as ``"ndcg@10"``.
    train : array-like or sparse matrix of shape (n_users, n_items), default=None
        The training interactions.
    sample_weight : array-like of shape (n_users,), default=None
        The users' weights.
    **protocol
        As in `evaluate`, except `given` and the column names. Ids are row and column
        numbers, and `item_features` is a matrix with one row per item.

    Returns
    -------
    Evaluation
        The figures, per-user values and counts.

    Examples
    --------
    >>> from sklearn_receval import evaluate_scores
    >>> y_true, train = [[0, 1, 0]], [[1, 0, 0]]
    >>> evaluate_scores(y_true, [[9, 5, 1]], metrics=["mrr"], train=train).scores
    {'mrr': 1.0}
    """
    check_same_labels(y_true, y_score, "y_score")
    scores = MatrixScores(y_score, "y_score")
    model = _GivenScores(scores, scores.shape[0], "y_score")
    return _run(y_true, model, metrics, train, sample_weight, protocol).finish()


def evaluate_factors(
    y_true: Any,
    user_factors: Any,
    item_factors: Any,
    *,
    metrics: Any,
    train: Any = None,
    item_bias: Any = None,
    sample_weight: Any = None,
    **protocol: Any,
) -> Evaluation:
    """Evaluate the scores ``user_factors @ item_factors.T + item_bias``.

    Only the part of that product that can matter is computed. Results are those of
    double precision, and items with identical factors tie.

    Parameters
    ----------
    y_true : array-like or sparse matrix of shape (n_users, n_items)
        The test interactions; zero means none.
    user_factors : array-like of shape (n_users, n_factors)
        One vector per user.
    item_factors : array-like of shape (n_items, n_factors)
        One vector per item.
    metrics : str or list of str
        Specs such as ``"ndcg@10"``.
    train : array-like or sparse matrix of shape (n_users, n_items), default=None
        The training interactions.
    item_bias : array-like of shape (n_items,), default=None
        Added to each user's scores.
    sample_weight : array-like of shape (n_users,), default=None
        The users' weights.
    **protocol
        As in `evaluate_scores`.

    Returns
    -------
    Evaluation
        The figures, per-user values and counts.

    Examples
    --------
    >>> from sklearn_receval import evaluate_factors
    >>> users, items = [[1.0, 0.0]], [[0.9, 0.1], [0.5, 0.5], [0.1, 0.9]]
    >>> evaluate_factors([[0, 1, 0]], users, items, metrics=["mrr"]).scores
    {'mrr': 0.5}
    """
    scores = read_factors(user_factors, item_factors, item_bias)
    model = _GivenScores(scores, len(scores.users), "the product of the factors")
    return _run(y_true, model, metrics, train, sample_weight, protocol).finish()


class _GivenScores(Model):
    """Scores whose ids are their row and column numbers."""

    def __init__(self, source: Scores, n_users: int, name: str) -> None:
        self.source, self.shape, self.name = source, (n_users, source.n_items), name

    def scores(self, users: Array, items: Array, context: Context) -> Scores:
        return self.source.select(self._columns(items))

    def score_rows(self, table: Table, context: Context) -> Array:
        users, items = table.users, table.items
        columns = self._columns(items.ids)[items.codes]
        with np.errstate(over="ignore", invalid="ignore"):
            return self.source.pairs(users.ids[users.codes], columns)

    def _columns(self, items: Array) -> Ints:
        columns = locate(items, np.arange(self.source.n_items), "item")
        if (columns < 0).any():
            raise ValueError(
                f"candidates has the item {items.item(columns.argmin())!r}, but the "
                f"items are the columns 0 to {self.source.n_items - 1}. Drop it."
            )
        return columns


def _run(
    y_true: Any,
    model: _GivenScores,
    metrics: Any,
    train: Any,
    sample_weight: Any,
    keywords: dict[str, Any],
) -> Run:
    specs, protocol = parse_specs(metrics), Protocol.read(keywords)
    protocol.refuse(("given", *COLUMN_KEYWORDS), "users x items matrices")
    cells, values = read_matrix(y_true, "y_true")
    check_same_shape(model.name, model.shape, cells)
    if not cells.size:
        raise ValueError("No user has a target: y_true has nothing but zeros.")
    holdout = MatrixHoldout(cells, values, read_weights(sample_weight, len(cells)))
    items, history = holdout.items.ids, None
    if train is not None:
        check_same_labels(y_true, train, "train")
        seen, _ = read_matrix(train, "train")
        check_same_shape("train", seen.shape, cells)
        history = History(holdout.user_ids, items, seen)

    run = Run(specs, holdout, protocol, history)
    if run.ranks:
        candidates = protocol.candidates
        if callable(candidates):
            candidates = call_candidates(candidates, native(holdout.table))
        offer = read_offer(candidates, holdout, Subject(model, items, history))
        run.rank(offer, _read_item_features(protocol.item_features, len(items)))
    run.predict(model)
    return run


def _read_item_features(features: Any, n_items: int) -> Callable[[Array], Any] | None:
    if features is None:
        return None
    matrix = check_array(
        features, accept_sparse=True, dtype=float, input_name="item_features"
    )
    if matrix.shape[0] != n_items:
        raise ValueError(
            f"item_features has {matrix.shape[0]} rows for {n_items} items; give one "
            "row per column of y_true."
        )
    rows = sparse.csr_array(matrix) if sparse.issparse(matrix) else matrix
    return lambda items: rows[items]
