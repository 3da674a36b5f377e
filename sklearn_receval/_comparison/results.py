"""Compare finished evaluations, if they were made on the same data."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from sklearn_receval._comparison.comparison import Comparison, Runs, SeededResults
from sklearn_receval._comparison.significance import Testing
from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._utils.checks import check_choice

#: Kinds of candidates that may be the same as another; the fingerprints then decide.
_ALIKE = {"available": "pairs", "items": "catalog", "lists": "catalog", "test": "pairs"}
_FIXES = {
    "test rows": "Evaluate all models on the same X_test and y_test.",
    "targets": "Evaluate all models on the same test rows, with the same threshold, "
    "history and exclude_seen.",
    "candidates": "Give all models the same training rows, catalog, candidates and "
    "exclude_seen.",
    "item groups": "Give all models the same item_groups and training rows.",
    "target weights": "Give all models the same target_weight and training rows.",
    "weights": "Evaluate all models with the same sample_weight.",
}


def compare(
    evaluations: Mapping[str, Evaluation | Sequence[Evaluation]],
    baseline: str | None = None,
    test: str = "t",
    correction: str | None = "holm",
    *,
    over: Literal["folds", "seeds"] = "folds",
    confidence: float = 0.95,
    n_resamples: int = 9999,
    random_state: Any = 0,
) -> Comparison:
    """Compare models that were evaluated on the same test data.

    The tests cover the sampling of users and, with ``over="seeds"``, the randomness of
    training. Results on different users, targets, candidates or weights are refused.

    Parameters
    ----------
    evaluations : dict of str to Evaluation
        Each model's result, or a list with one result per fold or per seed.
    baseline : str, default=None
        The model that the others are tested against; by default all pairs are tested.
    test : {"t", "randomization", "bootstrap"}, default="t"
        The paired test. Intervals are Student's with each of them.
    correction : {"holm", None}, default="holm"
        How p-values are corrected for the number of pairs, within each metric.
    over : {"folds", "seeds"}, default="folds"
        What the lists hold. Seeds are fits of a model on the same split, and models may
        have different numbers of them. They need ``test="t"``.
    confidence : float, default=0.95
        The intervals' level. A p-value below ``1 - confidence`` is significant.
    n_resamples : int, default=9999
        The number of draws of the randomization and bootstrap tests.
    random_state : int, Generator, RandomState or None, default=0
        The seed of those draws.

    Returns
    -------
    Comparison
        A leaderboard with intervals and paired tests.

    Examples
    --------
    >>> from sklearn_receval import compare, evaluate_scores
    >>> y_true = [[1, 0], [1, 0], [0, 1], [1, 0]]
    >>> old = evaluate_scores(y_true, [[0, 1]] * 4, metrics="hit@1")
    >>> new = evaluate_scores(y_true, y_true, metrics="hit@1")
    >>> comparison = compare({"old": old, "new": new})
    >>> comparison.scores
    {'old': {'hit@1': 0.25}, 'new': {'hit@1': 1.0}}
    >>> round(comparison.p_value("hit@1", "new", "old"), 3)
    0.058
    """
    check_names(evaluations, "evaluations")
    testing = Testing.read(
        evaluations, baseline, test, correction, confidence, n_resamples, random_state
    )
    check_choice("over", over, ("folds", "seeds"))
    runs = {name: _by_seed(name, own, over) for name, own in evaluations.items()}
    if over == "seeds" or any(len(seeds) > 1 for seeds in runs.values()):
        testing.check_seeds()
    check_comparable(runs)
    return Comparison(runs, testing)._warn_of_cold_users()


def check_names(models: Any, argument: str) -> None:
    """Raise unless `models` maps at least one name to something."""
    if not isinstance(models, Mapping):
        raise TypeError(
            f"{argument} must be a dict with a name for each model, got "
            f"{type(models).__name__}."
        )
    if not models:
        raise ValueError(f"{argument} is empty; give at least one model.")
    for name in models:
        if not isinstance(name, str):
            raise TypeError(f"A model's name must be a string, got {name!r}.")


def _by_seed(name: str, results: Any, over: str) -> list[list[Evaluation]]:
    """Return a model's results by seed, and then by fold."""
    listed = list(results) if isinstance(results, list | tuple) else [results]
    for result in listed or [results]:
        if not isinstance(result, Evaluation):
            raise TypeError(
                f"{name!r} is a {type(result).__name__}, not an Evaluation. Pass the "
                "results of evaluate, or give estimators to cross_compare."
            )
    if isinstance(results, SeededResults):
        return results.by_seed()
    return [listed] if over == "folds" else [[each] for each in listed]


def check_comparable(runs: Runs) -> None:
    """Raise unless all models and seeds were measured alike, fold by fold."""
    evaluations = {
        repr(name) + (f" (seed {number})" if number else ""): folds
        for name, seeds in runs.items()
        for number, folds in enumerate(seeds)
    }
    first, reference = next(iter(evaluations.items()))
    for name, folds in evaluations.items():
        if len(folds) != len(reference):
            raise ValueError(
                f"{first} has {len(reference)} folds and {name} has {len(folds)}. "
                "Evaluate all models on the same folds or, if these are seeds, pass "
                'over="seeds".'
            )
        for fold in folds:
            if fold.specs != reference[0].specs:
                raise ValueError(
                    f"{first} has the metrics {reference[0]._spec_list} and "
                    f"{name} has {fold._spec_list}. Give all the same metrics."
                )
    for results in zip(*evaluations.values(), strict=True):
        _check_fold(dict(zip(evaluations, results, strict=True)))


def _check_fold(results: dict[str, Evaluation]) -> None:
    first, reference = next(iter(results.items()))
    # Results may lack a fingerprint, so each is checked against its first holder.
    holders: dict[str, str] = {}
    for name, result in results.items():
        _check_users(first, reference, name, result)
        kinds = reference.protocol["candidates"], result.protocol["candidates"]
        if _ALIKE.get(kinds[0], kinds[0]) != _ALIKE.get(kinds[1], kinds[1]):
            raise ValueError(
                f"{first} and {name} were evaluated on different candidates: "
                f"{kinds[0]} and {kinds[1]}. {_FIXES['candidates']}"
            )
        if not all(map(np.array_equal, reference.queries, result.queries)):
            raise ValueError(
                f"{first} and {name} were evaluated on different queries. Give all "
                "models the same test rows and query_col."
            )
        differences = []
        for what, hashes in result.fingerprints.items():
            holder = holders.setdefault(what, name)
            differs = hashes != results[holder].fingerprints[what]
            differences.append((holder, what, result.users[differs]))
        close = np.isclose(
            result.query_weights, reference.query_weights, rtol=1e-9, atol=0
        )
        differences.append((first, "weights", np.unique(result.queries.users[~close])))
        for holder, what, users in differences:
            if len(users):
                raise ValueError(
                    f"{holder} and {name} were evaluated on different {what} for "
                    f"{len(users)} of {len(result.users)} users, such as "
                    f"{users.item(0)!r}. {_FIXES[what]}"
                )


def _check_users(
    first: str, reference: Evaluation, name: str, result: Evaluation
) -> None:
    for owner, own, other in (first, reference, result), (name, result, reference):
        if len(alone := own.users[Vocabulary(other.users, "user").find(own.users) < 0]):
            raise ValueError(
                f"{first} and {name} were evaluated on different users: only "
                f"{owner} has {alone.item(0)!r}. {_FIXES['test rows']}"
            )
