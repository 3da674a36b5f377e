"""Evaluate a fitted estimator."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from sklearn_receval._data.columns import read_weights, read_y
from sklearn_receval._data.features import Features
from sklearn_receval._data.frames import library, native, related
from sklearn_receval._data.ids import Coded
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.holdout import TableHoldout
from sklearn_receval._evaluation.model import (
    Given,
    cannot_fold_in,
    subject_of,
)
from sklearn_receval._evaluation.offers import call_candidates, read_offer
from sklearn_receval._evaluation.pipelines import Steps
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._evaluation.run import Run
from sklearn_receval._protocol.options import Protocol
from sklearn_receval._splitters.base import last_fold
from sklearn_receval._utils.estimators import with_settings
from sklearn_receval._utils.typing import Array, Ints
from sklearn_receval.metrics._spec import Spec, parse_specs


def evaluate(
    estimator: Any,
    X_test: Any,
    y_test: Any = None,
    *,
    metrics: Any,
    sample_weight: Any = None,
    **protocol: Any,
) -> Evaluation:
    """Evaluate a fitted recommender on test rows.

    Parameters
    ----------
    estimator : fitted estimator
        A `Recommender`, also inside a pipeline, a search or `FrozenEstimator`. Any
        other estimator serves for row metrics and for ``candidates="test"``.
    X_test : table
        One row per interaction: pandas, polars, pyarrow or a 2-D array.
    y_test : array-like of shape (n_rows,), default=None
        Ratings or strengths; None for implicit feedback.
    metrics : str or list of str
        Specs such as ``"ndcg@10"``.
    sample_weight : array-like of shape (n_rows,), default=None
        The rows' weights. For ranking, a user weighs the mean of their rows.
    **protocol
        threshold : float, default=None
            A test row is a target if ``y >= threshold``; by default if ``y > 0``.
        exclude_seen : bool, default=None
            Whether a user's history leaves their candidates and targets. By default
            True if that drops at most 5% of the targets, and otherwise an error.
        candidates : "test", table, callable or OnePlusRandom, default=None
            What the targets are ranked against; by default the whole catalogue. A
            table holds (user, item) pairs, or items for everyone. A callable makes
            such a table from `X_test`.
        cold_users : {"keep", "drop"}, default="keep"
            Whether test users without history are scored.
        given : table, (X, y) or splitter, default=None
            History to fold in without a refit. A splitter's last fold divides the
            test rows into revealed ones and targets.
        item_features : table, default=None
            An item column and numeric features, for ``diversity``.
        n_jobs : int, default=None
            The number of workers; by default as many threads as BLAS may use.
        progress : bool, default=False
            Whether to show a progress bar.
        user_col, item_col, time_col : str or int, default=None
            The columns of `X_test`; by default the recommender's.

    Returns
    -------
    Evaluation
        The figures, per-user values and counts.

    Examples
    --------
    >>> from sklearn_receval import evaluate
    >>> from sklearn_receval.baselines import Popular
    >>> model = Popular().fit([(1, "a"), (2, "a"), (2, "b"), (3, "b"), (3, "c")])
    >>> evaluate(model, [(1, "c"), (3, "a")], metrics=["mrr", "hit_rate@1"]).scores
    {'mrr': 0.75, 'hit_rate@1': 0.5}
    """
    specs, checked = parse_specs(metrics), Protocol.read(protocol)
    run = run_estimator(estimator, X_test, y_test, sample_weight, specs, checked)
    return run.finish(library(run.holdout.table))


def run_estimator(
    estimator: Any,
    X: Any,
    y: Any,
    sample_weight: Any,
    specs: Sequence[Spec],
    protocol: Protocol,
    *,
    scorer: bool = False,
    keep_placements: bool = False,
) -> Run:
    """Measure an estimator; for a `scorer`, the fitted rows give a training score."""
    subject, transformers = subject_of(estimator)
    steps = Steps(transformers, X, subject, subject.keys | protocol.keys)
    table = steps.table
    n_rows, bare = len(table), subject.rows is None
    y = read_y(y, n_rows)
    weights = read_weights(sample_weight, n_rows)
    if scorer and bare and all(map(_ignores_users, specs)):
        users = Coded(np.zeros(n_rows, dtype=np.intp), np.arange(1))
    else:
        users = table.users
    fitted_rows = (
        scorer
        and subject.rows is not None
        and subject.rows.same_rows(Interactions.of(table, y))
    )

    history = None
    if protocol.given is not None and not fitted_rows:
        if subject.rows is None:
            raise cannot_fold_in()
        if hasattr(protocol.given, "get_n_splits"):
            splitter = with_settings(protocol.given, table.keys)
            revealed, rest = last_fold(splitter, native(table), y)
            given = _given(table.subset(revealed), _take(y, revealed))
            table, y, weights = table.subset(rest), _take(y, rest), _take(weights, rest)
            users = Coded(users.codes[rest], users.ids)
        else:
            pair = isinstance(protocol.given, tuple) and len(protocol.given) == 2
            X_given, y_given = protocol.given if pair else (protocol.given, None)
            given = _given(related(table, steps.transform(X_given), "given"), y_given)
        history = (subject.rows.without_y() + given.rows).history
        subject = replace(subject, model=subject.model.fold_in(given))

    holdout = TableHoldout(table, y, weights, users, items_optional=bare)
    run = Run(
        specs,
        holdout,
        protocol,
        subject.training,
        history,
        fingerprints=not scorer,
        keep_placements=keep_placements,
    )
    if run.ranks:
        candidates = protocol.candidates
        if callable(candidates):
            candidates = call_candidates(candidates, X)
        offer = read_offer(steps.candidates(candidates), holdout, subject)
        if protocol.item_features is not None:
            steps.check_unchanged(["item"], "item_features")
        run.rank(offer, read_item_features(protocol, table), nothing_seen=fitted_rows)
    run.predict(subject.model)
    run.raw_users = steps.raw_users
    return run


def read_item_features(
    protocol: Protocol, table: Table
) -> Callable[[Array], Any] | None:
    """Return the function that gives the `item_features` of item ids, if any."""
    if protocol.item_features is None:
        return None
    return Features(protocol.item_features, table, "item").matrix


def _ignores_users(spec: Spec) -> bool:
    per_user = spec.metric.name in ("spearman", "kendall")
    per_user |= spec.options.get("average") == "user"
    return spec.metric.reads == "rows" and not per_user


def _given(table: Table, y: Any) -> Given:
    y = read_y(y, len(table.check_not_empty()), "The y of given")
    return Given(Interactions.of(table, y), table, y)


def _take(values: Array | None, rows: Ints) -> Array | None:
    return None if values is None else values[rows]
