"""Read the test rows for a fitted estimator, and prepare their queries."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from sklearn_receval._data.features import Features
from sklearn_receval._data.ids import Coded
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.core import evaluate_model
from sklearn_receval._evaluation.fitted import Training
from sklearn_receval._evaluation.model import Model
from sklearn_receval._evaluation.pipelines import Steps
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._evaluation.shown import ItemVectors
from sklearn_receval._protocol.candidates import (
    NO_CANDIDATES,
    call_candidates,
    read_candidates,
)
from sklearn_receval._protocol.given import reveal
from sklearn_receval._protocol.leaks import check_user_col, check_whole_queries
from sklearn_receval._protocol.options import Protocol
from sklearn_receval._protocol.queries import Queries, prepare
from sklearn_receval._utils.typing import Array, Floats
from sklearn_receval.metrics._spec import Spec


class PreparedTest(NamedTuple):
    """Queries, with what else it takes to evaluate any model on them."""

    queries: Queries
    #: Gives the `item_features` of item ids, if there are any.
    item_vectors: ItemVectors | None
    #: The original ids of the users, if a pipeline renamed them.
    raw_users: Array | None

    def evaluate(self, model: Model, specs: Sequence[Spec]) -> Evaluation:
        """Evaluate one model."""
        result = evaluate_model(model, self.queries, specs, self.item_vectors)
        return result if self.raw_users is None else result._with_users(self.raw_users)


def prepare_test(
    training: Training | None,
    X: Any,
    y: Any,
    sample_weight: Any,
    specs: Sequence[Spec],
    protocol: Protocol,
    *,
    for_scorer: bool = False,
) -> PreparedTest:
    """Prepare the queries. For a scorer, the training rows give a training score."""
    steps = Steps(training, X, protocol.columns)
    table, ranks = steps.table, any(spec.ranks for spec in specs)
    y, weights = table.read_y(y), table.read_weights(sample_weight)
    candidates = protocol.candidates if ranks or protocol.ranks_test_rows else None
    if callable(candidates):
        candidates = call_candidates(candidates, X)
    query_col = steps.find_query_col(candidates)

    if training is None:
        pooled = for_scorer and all(
            spec.average in ("row", None) and not spec.ranks for spec in specs
        )
        test = _read_bare(table, y, weights, query_col, ranks=ranks, pooled=pooled)
        log, catalog = None, test.items
    else:
        check_user_col(table, training.table)
        test = Interactions.read(table, y, weights, query_col=query_col)
        log, catalog = training.log, training.catalog

    is_training_score = for_scorer and log is not None and log.same_rows(test)
    revealed = None
    if log is not None and not is_training_score:
        check_whole_queries(log, test)
        if protocol.given is not None:
            test, revealed = reveal(protocol.given, test, log, steps.transform)

    resolved, item_vectors = NO_CANDIDATES, None
    if ranks:
        resolved = read_candidates(steps.candidates(candidates), test, catalog, log)
        if protocol.item_features is not None:
            steps.check_unchanged(["item"], "item_features")
            item_vectors = Features(protocol.item_features, table, "item").matrix
    queries = prepare(
        test,
        resolved,
        protocol,
        log,
        revealed,
        is_training_score=is_training_score,
        fingerprint=not for_scorer,
    )
    return PreparedTest(queries, item_vectors, steps.raw_users)


def _read_bare(
    table: Table,
    y: Array | None,
    weights: Floats | None,
    query_col: Any,
    *,
    ranks: bool,
    pooled: bool,
) -> Interactions:
    """Read the rows of a bare estimator, which need no items; if `pooled`, no users."""
    if pooled:
        everyone = Coded(np.zeros(len(table), dtype=np.intp), np.arange(1))
        return Interactions(everyone, None, y, weights, table=table)
    try:
        has_items = table.find("item") is not None and len(table.items.ids) > 0
    except ValueError:  # for row metrics, an array's second column may be a feature
        if ranks:
            raise
        has_items = False
    return Interactions.read(
        table, y, weights, query_col=query_col, with_items=has_items
    )
