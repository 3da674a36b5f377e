"""Placements from a pair of users x items arrays."""

from functools import partial
from typing import Any

import numpy as np

from sklearn_receval._data.matrices import check_same_labels, read_matrix
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._ranking.kernels.block import NaNScoreError, Query, Ranked
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._ranking.scores import MatrixScores, Scores
from sklearn_receval._utils.groups import blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval.metrics._spec import Spec


def check_same_shape(
    name: str, shape: tuple[int, ...], truth: ItemSets, truth_name: str = "y_true"
) -> None:
    """Raise unless a matrix has the shape of the test data."""
    if shape != truth.shape:
        raise ValueError(
            f"{truth_name} has shape {truth.shape} but {name} has shape {shape}; both "
            "must have one row per user and one column per item."
        )


def place_arrays(y_true: Any, y_score: Any, depth: Spec | int) -> Placements:
    """Place the positive cells of `y_true` among all items."""
    check_same_labels(y_true, y_score, "y_score")
    truth, values = read_matrix(y_true, "y_true")
    scores = MatrixScores(y_score, "y_score")
    check_same_shape("y_score", scores.shape, truth)
    targets = truth.keep(values > 0)
    if not targets.size:
        raise ValueError("No user has a target: y_true needs a value above 0.")
    if isinstance(depth, Spec):
        depth = depth.depth(int(targets.sizes.max()))

    workers = Workers(None, thread_safe=scores.thread_safe, local=True)
    work = list(blocks(len(targets), 4 * scores.block_rows))
    try:
        ranked = list(workers.map(partial(_rank, scores, targets, depth), work))
    except NaNScoreError as error:
        raise error.named(*map(np.arange, targets.shape)) from None
    above = np.concatenate([part.above for part in ranked])
    tied = np.concatenate([part.tied for part in ranked])
    n_candidates = np.full(len(targets), targets.n_items)
    return Placements.cut(
        targets.rows, values[values > 0], above, tied, n_candidates, depth
    )


def _rank(scores: Scores, targets: ItemSets, depth: int, rows: slice) -> Ranked:
    own = targets[rows]
    query = Query(
        np.arange(rows.start, rows.stop), own, ItemSets.empty(*own.shape), depth
    )
    return query.only(own.sizes > 0, scores.rank)
