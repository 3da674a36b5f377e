"""Fit and evaluate several models on the same folds."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any

from joblib import Parallel, delayed
from sklearn import clone, config_context, get_config

from sklearn_receval._comparison.comparison import Comparison
from sklearn_receval._comparison.relay import Warned, listen, repeat
from sklearn_receval._comparison.results import check_comparable, check_names
from sklearn_receval._comparison.significance import Testing
from sklearn_receval._data.columns import read_weights, read_y
from sklearn_receval._data.frames import library, native
from sklearn_receval._data.table import Table
from sklearn_receval._evaluation.checks import check_specs
from sklearn_receval._evaluation.estimators import run_estimator
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._protocol.options import Protocol
from sklearn_receval._splitters.base import Fold, draw_seed, list_folds
from sklearn_receval._utils.checks import check_flag
from sklearn_receval._utils.estimators import weight_parameter, with_settings
from sklearn_receval._utils.parallel import check_n_jobs
from sklearn_receval._utils.progress import track
from sklearn_receval._utils.typing import Array, Ints
from sklearn_receval.metrics._spec import Spec, parse_specs


def cross_compare(
    estimators: Mapping[str, Any],
    X: Any,
    y: Any = None,
    *,
    cv: Any,
    metrics: Any,
    baseline: str | None = None,
    test: str = "t",
    correction: str | None = "holm",
    confidence: float = 0.95,
    n_resamples: int = 9999,
    random_state: Any = 0,
    sample_weight: Any = None,
    n_jobs: int | None = None,
    progress: bool = False,
    **protocol: Any,
) -> Comparison:
    """Fit and evaluate several models on the same folds, and compare them.

    The tests cover the sampling of users, not the randomness of training. An error in
    any fold is raised, and warnings are repeated here when all folds are done.

    Parameters
    ----------
    estimators : dict of str to estimator
        The models, by name. Each fold fits a clone, so a search is tuned anew.
    X : table
        One row per interaction: pandas, polars, pyarrow or a 2-D array.
    y : array-like of shape (n_rows,), default=None
        Ratings or strengths; None for implicit feedback.
    cv : splitter or iterable of (train, test)
        It splits once, so all models get the same folds even without a seed.
    metrics : str or list of str
        Specs such as ``"ndcg@10"``. The first one orders the leaderboard.
    baseline, test, correction, confidence, n_resamples, random_state
        As in `compare`.
    sample_weight : array-like of shape (n_rows,), default=None
        Weighs the test rows, and goes to each `fit` that has such a parameter.
    n_jobs : int, default=None
        How many fits run at once, on joblib's active backend.
    progress : bool, default=False
        Whether to show a progress bar.
    **protocol
        As in `evaluate`.

    Returns
    -------
    Comparison
        A leaderboard with intervals and paired tests.

    Examples
    --------
    >>> from sklearn_receval import PerUserKFold, baselines, cross_compare, datasets
    >>> X, _ = datasets.make_interactions(200, 100, 3000)
    >>> models = {"random": baselines.Random(), "popular": baselines.Popular()}
    >>> cv = PerUserKFold(3, random_state=0)
    >>> comparison = cross_compare(models, X, cv=cv, metrics="ndcg@10")
    >>> comparison.p_value("ndcg@10", "popular", "random") < 0.001
    True
    """
    check_names(estimators, "estimators")
    for name, estimator in estimators.items():
        if isinstance(estimator, type) or not hasattr(estimator, "fit"):
            raise TypeError(
                f"{name!r} must be an estimator instance, such as Popular(), got "
                f"{estimator!r:.60}. Results of evaluate go to compare."
            )
        if not hasattr(estimator, "get_params"):
            raise TypeError(
                f"{name!r} is not a scikit-learn estimator. Wrap it in "
                "RecommenderAdapter."
            )
    testing = Testing.read(
        estimators, baseline, test, correction, confidence, n_resamples, random_state
    )
    check_n_jobs(n_jobs)
    check_flag("progress", progress)
    specs, checked = parse_specs(metrics), Protocol.read(protocol)
    check_specs(specs, checked)
    # Within a fit, ranking takes the threads that joblib leaves to BLAS, unless asked
    # to stay on one.
    checked = replace(checked, n_jobs=1 if n_jobs == 1 else None)
    table = Table(X).check_not_empty()
    job = _Job(
        native(table),
        read_y(y, len(table)),
        read_weights(sample_weight, len(table)),
        specs,
        replace(checked, given=_seeded(checked.given)),
        get_config(),
    )
    folds = list_folds(with_settings(cv, checked.keys), X, y)

    places = {
        (name, number): f"{name!r} in fold {number + 1}"
        for number in range(len(folds))
        for name in estimators
    }
    # The data travels inside the task, which Dask can run again; a scattered argument
    # dies with its worker.
    tasks = (
        delayed(partial(job.run, clone(estimators[name]), folds[number], place))()
        for (name, number), place in places.items()
    )
    run = Parallel(n_jobs, batch_size=1, return_as="generator" if progress else "list")
    outcomes = list(track(run(tasks), len(places), unit="fit", show=progress))
    results, heard = zip(*outcomes, strict=True)
    repeat(zip(places.values(), heard, strict=True))
    evaluations = {
        name: list(results[position :: len(estimators)])
        for position, name in enumerate(estimators)
    }
    check_comparable(evaluations)
    return Comparison(evaluations, testing)


@dataclass(frozen=True, eq=False)
class _Job:
    """What all fits share."""

    X: Any
    y: Array | None
    weights: Array | None
    specs: list[Spec]
    protocol: Protocol
    config: dict[str, Any]

    def run(
        self, estimator: Any, fold: Fold, place: str
    ) -> tuple[Evaluation, list[Warned]]:
        try:
            with config_context(**self.config), listen() as heard:
                return self._evaluate(estimator, *fold), list(heard)
        except Exception as error:
            error.add_note(f"Raised by {place}.")
            raise

    def _evaluate(self, estimator: Any, train: Ints, test: Ints) -> Evaluation:
        estimator = with_settings(estimator, self.protocol.keys)
        X, y, weights = self._take(train)
        if weights is not None and (name := weight_parameter(estimator)):
            estimator.fit(X, y, **{name: weights})
        else:
            estimator.fit(X, y)
        X, y, weights = self._take(test)
        run = run_estimator(estimator, X, y, weights, self.specs, self.protocol)
        return run.finish(library(run.holdout.table))

    def _take(self, rows: Ints) -> tuple[Any, Array | None, Array | None]:
        y, weights = (v if v is None else v[rows] for v in (self.y, self.weights))
        return Table(self.X).take(rows), y, weights


def _seeded(given: Any) -> Any:
    """Make a splitter reveal the same rows to every model."""
    seed = getattr(given, "random_state", 0)
    if hasattr(given, "get_n_splits") and not isinstance(seed, Integral):
        given = copy.copy(given)
        given.random_state = draw_seed(seed) % 2**32
    return given
