"""Rank and measure prepared `Queries`, and put the values into an `Evaluation`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sklearn_receval._evaluation.asking import (
    ask_scores,
    ask_test_predictions,
    with_history,
)
from sklearn_receval._evaluation.cautions import (
    UNUSED_WEIGHTS,
    find_cautions,
    short_lists_caution,
)
from sklearn_receval._evaluation.checks import (
    check_predicts_ratings,
    check_queries,
    no_list_error,
)
from sklearn_receval._evaluation.fingerprints import fingerprint
from sklearn_receval._evaluation.model import Model
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._ranking.shortlists import Answers
from sklearn_receval._utils.typing import Ints
from sklearn_receval.metrics._averages import MetricValues, average, no_value_error
from sklearn_receval.metrics._exposure import PooledValue
from sklearn_receval.metrics._measure import reading
from sklearn_receval.metrics._registry import BUILT_IN
from sklearn_receval.metrics._rows import Rows
from sklearn_receval.metrics._spec import Spec
from sklearn_receval.metrics._values import measure_rankings


def evaluate_model(model: Model, queries: Queries, specs: Sequence[Spec]) -> Evaluation:
    """Ask a model about the queries, and compute the metrics."""
    if queries.is_training_score:  # its targets are both new and repeated
        specs = [replace(spec, targets="all") for spec in specs]
    check_queries(specs, queries)
    check_predicts_ratings(specs, model)
    model = with_history(model, queries)

    scores = (
        ask_scores(model, queries)
        if any(spec.needs_ranking for spec in specs)
        else None
    )
    rows = _predict_rows(model, queries) if reading(specs, "rows") else None
    return evaluate_answers(queries, specs, scores, rows)


def evaluate_answers(
    queries: Queries, specs: Sequence[Spec], scores: Answers | None, rows: Rows | None
) -> Evaluation:
    """Compute the ranking metrics from `scores`, and the row metrics from `rows`."""
    values: dict[str, MetricValues | PooledValue] = {}
    n_candidates = queries.census.n_candidates
    if scores is not None:
        values, n_ranked = measure_rankings(specs, queries, scores)
        if queries.candidates.kind == "lists":
            n_candidates = n_ranked
            if not n_candidates[queries.is_included].any():
                raise no_list_error()
    for spec in reading(specs, "rows"):
        values[spec.key] = average(spec, spec.compute(rows), queries.test)

    result = make_evaluation(
        queries, specs, n_candidates, {s.key: values[s.key] for s in specs}
    )
    check_values(result)
    return result


def check_values(result: Evaluation) -> None:
    """Raise if a metric has no value; an empty item group beside others only warns."""
    missing = [key for key, value in result.scores.items() if np.isnan(value)]
    for key in missing:
        if result.specs[key].group is None or len(missing) == len(result.scores):
            raise no_value_error(key)


def _predict_rows(model: Model, queries: Queries) -> Rows:
    test = queries.test
    if not (is_included := queries.is_included[test.query_codes]).all():
        test = test.take(np.flatnonzero(is_included))
    assert test.y is not None
    return Rows(
        test.query_codes,
        test.y.astype(np.float64),
        ask_test_predictions(model, test),
        test.weights,
        len(queries),
        queries.protocol.n_jobs,
    )


def make_evaluation(
    queries: Queries,
    specs: Sequence[Spec],
    n_candidates: Ints,
    values: dict[str, MetricValues | PooledValue],
) -> Evaluation:
    """Record the metrics' values with the protocol, and with what was counted."""
    test, protocol, kind = queries.test, queries.protocol, queries.candidates.kind
    keys, cautions = test.query_keys, find_cautions(queries)
    k = max(spec.k or 0 for spec in specs) if kind == "lists" else 0
    if (longest := int(n_candidates.max())) < k:
        cautions["short lists"] = short_lists_caution(k, longest)
    needs = {need for spec in specs for need in spec.metric.needs}
    describes_training = (
        needs & {"training", "item vectors"}
        or protocol.groups_by_popularity
        or callable(protocol.target_weight)
    )
    training = queries.training if describes_training else None
    if protocol.target_weight is not None and not any(map(_may_read_weights, specs)):
        cautions["unused weights"] = UNUSED_WEIGHTS
    counts = {
        "queries": np.ones(len(queries), dtype=bool),
        "rows": test.query_sizes,
        "scored_queries": queries.is_scored,
        "cold_queries": queries.is_cold,
        "queries_without_list": queries.is_included
        & (n_candidates == 0)
        & (kind != "none"),
        "short_lists": queries.is_scored & (n_candidates > 0) & (n_candidates < k),
        "targets": queries.targets.sets.sizes,
        "seen_targets": queries.n_seen_targets,
        "unreachable_targets": queries.census.n_unreachable,
    }
    if queries.steps is not None:
        counts["steps_without_history"] = queries.steps.lacks_history
        counts["steps_without_target"] = queries.is_included & ~queries.is_scored
    return Evaluation(
        users=test.users.ids,
        protocol={
            "threshold": protocol.threshold,
            "exclude_seen": queries.exclude_seen,
            "candidates": queries.candidates.sampler or kind,
            "cold_users": protocol.cold_users,
            "given": protocol.given if queries.steps else queries.revealed is not None,
            "query_col": test.query_col,
            "target_repeats": protocol.target_repeats,
        },
        specs={spec.key: spec.name for spec in specs},
        query_ids=test.users.ids if keys.ids is None else keys.ids.ids[keys.ids.codes],
        query_weights=test.query_weights,
        user_counts={name: keys.sum_by_user(each) for name, each in counts.items()},
        metric_values=values,
        fingerprints=fingerprint(queries, with_rows=bool(reading(specs, "rows"))),
        cautions=cautions,
        n_training_pairs=None if training is None else training.popularity.n_pairs,
        item_col=None
        if test.library is None or test.rows_are_items
        else test.table.find("item"),
        library=test.library,
    )


def _may_read_weights(spec: Spec) -> bool:
    return spec.gain == "weight" or spec.function not in BUILT_IN.values()
