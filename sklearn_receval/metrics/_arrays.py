"""Rank a pair of users x items arrays, for the metric functions."""

from functools import partial
from typing import Any

from sklearn_receval._data.matrices import (
    MatrixInteractions,
    check_same_labels,
    check_same_shape,
    read_matrix,
)
from sklearn_receval._protocol.candidates import Candidates
from sklearn_receval._protocol.options import Protocol
from sklearn_receval._protocol.queries import Queries, prepare
from sklearn_receval._ranking.rank import rank_in_blocks
from sklearn_receval._ranking.scores import MatrixScores, Scores
from sklearn_receval.metrics._averages import MetricValues, average
from sklearn_receval.metrics._measure import check_gains, depth_of, join_blocks, measure
from sklearn_receval.metrics._spec import Spec


def prepare_arrays(y_true: Any, y_score: Any) -> tuple[Queries, Scores]:
    """Make a query of each row, whose targets are the positive cells of `y_true`."""
    check_same_labels(y_true, y_score, "y_score")
    test = MatrixInteractions(*read_matrix(y_true, "y_true"))
    scores = MatrixScores(y_score, "y_score")
    check_same_shape("y_score", scores.shape, test.seen)
    if test.y is None or not (test.y > 0).any():
        raise ValueError("No user has a target: y_true needs a value above 0.")
    return prepare(test, Candidates("catalog", test.items), Protocol()), scores


def measure_arrays(spec: Spec, y_true: Any, y_score: Any) -> MetricValues:
    """Compute a metric of ranking accuracy over all items."""
    queries, scores = prepare_arrays(y_true, y_score)
    check_gains([spec], queries)
    depth, on_block = depth_of([spec], queries), partial(measure, [spec], queries)
    parts = rank_in_blocks(queries, scores, depth, on_block, local=True)
    per_query = join_blocks([part[spec.key] for part in parts], queries)
    return average(spec, per_query, queries.test, queries.targets)
