"""Rank a pair of users x items arrays, for the metric functions."""

from functools import partial
from typing import Any

from sklearn_receval._data.matrices import (
    MatrixInteractions,
    check_item_labels,
    check_same_labels,
    is_target_items,
    labels_of,
    read_test,
    shape_of,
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
    """Make a query of each row, with the targets that `y_true` marks or names."""
    check_same_labels(y_true, y_score, "y_score")
    scores, shape = MatrixScores(y_score, "y_score"), shape_of(y_score)
    if is_target_items(y_true, shape):
        check_item_labels(y_score=labels_of(y_score, 1))
    test = MatrixInteractions(*read_test(y_true, "y_true", shape, "y_score"))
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
