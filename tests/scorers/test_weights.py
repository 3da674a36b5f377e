"""Sample weights through searches, with and without metadata routing."""

import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.metrics import max_error
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline

from sklearn_receval import (
    RecommenderAdapter,
    make_ranking_scorer,
    make_rating_scorer,
    make_scorers,
)
from tests.scorers.common import CV, WEIGHTS, Counting, X, by_hand, y

GRID = {"estimator__sign": [1]}
STRICT = {"cv": CV, "error_score": "raise"}


def expected(spec, fit_weights=WEIGHTS, weights=WEIGHTS):
    model = RecommenderAdapter(Counting)
    folds = by_hand(model, spec, fit_weights=fit_weights, weights=weights)
    return pytest.approx(np.mean(folds))


@pytest.fixture
def routing():
    with config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("scoring", [None, make_ranking_scorer("ndcg@10")])
def test_a_search_weighs_the_fit_and_the_score(scoring):
    search = GridSearchCV(RecommenderAdapter(Counting), GRID, scoring=scoring, **STRICT)
    assert search.fit(X, y, sample_weight=WEIGHTS).best_score_ == expected("ndcg@10")
    assert search.best_score_ != expected("ndcg@10", weights=None)
    assert search.best_score_ != expected("ndcg@10", fit_weights=None)


def test_each_of_several_scorers_gets_weights_if_it_takes_them():
    scoring = make_scorers(["mrr", "mae"]) | {"worst": make_rating_scorer(max_error)}
    model = RecommenderAdapter(Counting)
    search = GridSearchCV(model, GRID, scoring=scoring, refit=False, **STRICT)
    with pytest.warns(UserWarning, match="worst.*does not support sample_weight"):
        results = search.fit(X, y, sample_weight=WEIGHTS).cv_results_
    assert results["mean_test_mrr"][0] == expected("mrr")
    assert -results["mean_test_neg_mae"][0] == expected("mae")


def test_without_routing_cross_validate_weighs_only_the_fit():
    model, params = RecommenderAdapter(Counting), {"sample_weight": WEIGHTS}
    results = cross_validate(
        model, X, y, scoring=make_scorers("mrr"), params=params, **STRICT
    )
    assert results["test_mrr"].mean() == expected("mrr", weights=None)


@pytest.mark.usefixtures("routing")
def test_routing_gives_each_scorer_what_it_asked_for():
    scoring = make_scorers(["mrr", "map", "ndcg"])
    for scorer, request in zip(scoring.values(), [True, False, "other"], strict=True):
        scorer.set_score_request(sample_weight=request)
    model = RecommenderAdapter(Counting).set_fit_request(sample_weight=True)
    search = GridSearchCV(model, GRID, scoring=scoring, refit=False, **STRICT)
    search = clone(pickle.loads(pickle.dumps(search)))
    results = search.fit(X, y, sample_weight=WEIGHTS, other=WEIGHTS**2).cv_results_
    assert results["mean_test_mrr"][0] == expected("mrr")
    assert results["mean_test_map"][0] == expected("map", weights=None)
    assert results["mean_test_ndcg"][0] == expected("ndcg", weights=WEIGHTS**2)


@pytest.mark.usefixtures("routing")
@pytest.mark.parametrize("own_score", [False, True])
def test_routing_to_a_pipelines_scorer_or_to_the_models_own_score(own_score):
    model = RecommenderAdapter(Counting).set_fit_request(sample_weight=False)
    if own_score:
        model, scorer = model.set_score_request(sample_weight=True), None
    else:
        model = make_pipeline(model)
        scorer = make_ranking_scorer("ndcg@10").set_score_request(sample_weight=True)
    params = {"sample_weight": WEIGHTS}
    results = cross_validate(model, X, y, scoring=scorer, params=params, **STRICT)
    assert results["test_score"].mean() == expected("ndcg@10", fit_weights=None)


@pytest.mark.usefixtures("routing")
def test_under_routing_weights_are_never_dropped_silently():
    model = RecommenderAdapter(Counting).set_fit_request(sample_weight=True)
    search = GridSearchCV(model, GRID, scoring=make_ranking_scorer("mrr"), **STRICT)
    assert search.fit(X, y).best_score_ == expected("mrr", None, None)
    with pytest.raises(UnsetMetadataPassedError, match="make_ranking_scorer"):
        search.fit(X, y, sample_weight=WEIGHTS)
