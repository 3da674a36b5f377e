"""Scorers and recommenders inside scikit-learn's model selection."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import FitFailedWarning, NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import (
    GridSearchCV,
    HalvingGridSearchCV,
    RandomizedSearchCV,
    cross_val_score,
    cross_validate,
    learning_curve,
    validation_curve,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from sklearn_receval import (
    EvaluationWarning,
    PerUserHoldout,
    RecommenderAdapter,
    TemporalSplit,
    evaluate,
    make_ranking_scorer,
    make_scorers,
)
from sklearn_receval.baselines import Bias, ItemKNN, Popular, PureSVD
from tests.data.tables import KINDS, make_table
from tests.models.models import Recorder
from tests.scorers.common import (
    CV,
    TEST,
    TRAIN,
    Y_TEST,
    Y_TRAIN,
    Counting,
    X,
    by_hand,
    y,
)

MODEL = RecommenderAdapter(Counting)
GRID = {"estimator__sign": [-1, 1]}
NDCG = make_ranking_scorer("ndcg@10")
STRICT = {"cv": CV, "error_score": "raise"}


def signed(sign):
    return RecommenderAdapter(Counting(sign))


@pytest.mark.parametrize("kind", KINDS)
def test_the_worked_search(kind):
    X = make_table(kind, user=[1, 2, 3, 3, 4, 4, 1, 2], item=list("aaabbcbb"))
    search = GridSearchCV(
        RecommenderAdapter(Recorder),
        GRID,
        cv=[(np.arange(6), np.array([6, 7]))],
        scoring=make_ranking_scorer("ndcg@2"),
        error_score="raise",
    ).fit(X)
    assert search.cv_results_["mean_test_score"] == pytest.approx([0.630930, 1])
    assert search.best_params_ == {"estimator__sign": 1}


@pytest.mark.parametrize("y", [None, y], ids=["implicit", "rated"])
@pytest.mark.parametrize("scoring", [None, NDCG])
def test_cross_val_score_and_validation_curve(y, scoring):
    expected = [by_hand(signed(sign), "ndcg@10", y=y) for sign in (-1, 1)]
    assert (
        cross_val_score(MODEL, X, y, scoring=scoring, **STRICT).tolist() == expected[1]
    )
    sweep = {"param_name": "estimator__sign", "param_range": [-1, 1]}
    _, scores = validation_curve(MODEL, X, y, scoring=scoring, **sweep, **STRICT)
    assert scores.tolist() == expected


@pytest.mark.parametrize(
    "make", [GridSearchCV, lambda *a, **k: RandomizedSearchCV(*a, n_iter=2, **k)]
)
def test_a_search_refits_on_one_of_several_metrics_and_pickles(make):
    scoring = make_scorers(["ndcg@10", "mae"])
    search = make(MODEL, GRID, scoring=scoring, refit="ndcg@10", **STRICT)
    search = pickle.loads(pickle.dumps(search.fit(X, y)))
    assert search.best_score_ == np.mean(by_hand(signed(1), "ndcg@10"))
    errors = search.cv_results_["mean_test_neg_mae"]
    assert errors[search.best_index_] == -np.mean(by_hand(signed(1), "mae"))
    assert search.score(X, y) == NDCG(search.best_estimator_, X, y)
    assert len(search.best_estimator_.recommend([1], k=3)) == 3


def test_a_fit_that_fails_costs_only_its_own_scores():
    scoring = make_scorers(["mrr", "rmse"])
    search = GridSearchCV(
        Bias(), {"damping": [-1, 1]}, cv=CV, scoring=scoring, refit="mrr"
    )
    with pytest.warns(FitFailedWarning), pytest.warns(UserWarning, match="non-finite"):
        search.fit(X, y)
    assert search.best_score_ == np.mean(by_hand(Bias(1), "mrr"))


@pytest.mark.parametrize("model", [MODEL, Bias()])
def test_scikit_learns_own_error_scorer(model):
    scores = cross_val_score(
        model, X, y, scoring="neg_root_mean_squared_error", **STRICT
    )
    assert -scores == pytest.approx(by_hand(clone(model), "rmse"))


def test_the_fitted_rows_give_a_train_score_in_any_order():
    model = Popular().fit([(1, "a"), (2, "a"), (2, "b"), (3, "c"), (3, "a"), (4, "b")])
    rows = [(4, "b"), (3, "a"), (3, "c"), (2, "b"), (2, "a"), (1, "a")]
    assert make_ranking_scorer("mrr")(model, rows) == (1 + 1 + 1 + 1 / 2) / 4
    with pytest.raises(ValueError, match="already in their user's history"):
        NDCG(model, rows[1:])
    with pytest.raises(ValueError, match="already in their user's history"):
        NDCG(model, rows, [2] * 6)


def test_learning_curve_scores_prefixes_of_the_training_rows():
    sizes, trained, tested = learning_curve(
        Popular(), X, y, train_sizes=[0.5, 1.0], scoring=NDCG, **STRICT
    )
    train, test = next(CV.split(X))
    prefix = X.iloc[train[: sizes[0]]], y.iloc[train[: sizes[0]]]
    model = Popular().fit(*prefix)
    assert tested[0, 0] == model.score(X.iloc[test], y.iloc[test])
    unhidden = evaluate(model, *prefix, metrics="ndcg@10", exclude_seen=False)
    assert trained[0, 0] == unhidden.scores["ndcg@10"]
    assert tested[1].tolist() == by_hand(Popular(), "ndcg@10")


@pytest.mark.parametrize("cv", [CV, TemporalSplit(2, test_size=0.2)])
@pytest.mark.parametrize("y", [None, y], ids=["implicit", "rated"])
def test_halving(cv, y):
    grid = {"estimator__sign": [-2, -1, 0, 1]}
    options = {
        "factor": 2,
        "min_resources": 400,
        "random_state": 0,
        "error_score": "raise",
    }
    search = HalvingGridSearchCV(MODEL, grid, cv=cv, scoring=NDCG, **options).fit(X, y)
    assert search.n_iterations_ == 2
    assert search.best_params_ == {"estimator__sign": 1}
    assert (search.cv_results_["mean_train_score"] > 0).all()


def test_halving_needs_a_seeded_splitter():
    with pytest.raises(ValueError, match="consistent folds"):
        HalvingGridSearchCV(MODEL, GRID, cv=PerUserHoldout(), scoring=NDCG).fit(X)


def test_fit_params_as_long_as_x_are_not_sliced():
    class Lookup(Counting):
        def fit(self, X, y, table):
            self.table_ = table
            return super().fit(X)

    model = RecommenderAdapter(Lookup, fit_params={"table": np.arange(len(X))})
    fitted = cross_validate(model, X, return_estimator=True, **STRICT)["estimator"]
    assert [len(model.estimator_.table_) for model in fitted] == [len(X)] * 2


def test_huge_ids_survive_a_search_beside_a_float_column():
    huge = X.assign(
        user_id=X["user_id"] + 2**53, item_id=X["item_id"] + 2**53, price=0.5
    )
    scores = cross_val_score(Popular(), huge, y, **STRICT)
    assert scores.tolist() == by_hand(Popular(), "ndcg@10")


def test_the_default_kfold_on_a_file_sorted_by_user_warns():
    with pytest.warns(EvaluationWarning, match="cold.*cv="):
        cross_val_score(Popular(), X.sort_values("user_id"), error_score="raise")


def decode(X):
    return pd.DataFrame({"user": X["user_id"] + 500, "item": 39 - X["item_id"]})


def test_scorers_see_through_pipelines_searches_and_freezing():
    expected = signed(1).fit(TRAIN, Y_TRAIN).score(TEST, Y_TEST)
    pipeline = make_pipeline(FunctionTransformer(decode), "passthrough", MODEL)
    grid = {"recommenderadapter__estimator__sign": [-1, 1]}
    search = GridSearchCV(pipeline, grid, scoring=NDCG, **STRICT).fit(TRAIN, Y_TRAIN)
    frozen = FrozenEstimator(search)
    for model in (search.best_estimator_, search, frozen, make_pipeline(frozen)):
        assert NDCG(model, TEST, Y_TEST) == pytest.approx(expected)
        assert model.score(TEST, Y_TEST) == pytest.approx(expected)
    halves = [(np.arange(3), np.arange(len(TEST)))]
    scores = cross_val_score(frozen, TEST, Y_TEST, cv=halves, scoring=NDCG)
    assert scores == pytest.approx([expected])


def test_a_search_without_refit_has_nothing_to_score():
    search = GridSearchCV(MODEL, GRID, refit=False, **STRICT).fit(TRAIN)
    with pytest.raises(NotFittedError, match="refit"):
        make_scorers("rmse")["neg_rmse"](search, TEST, Y_TEST)


def test_a_nested_search_in_worker_processes():
    scoring = make_scorers(["ndcg@10", "mae"])
    search = GridSearchCV(MODEL, GRID, scoring=scoring, refit="ndcg@10", **STRICT)
    results = cross_validate(
        search, X, y, scoring=scoring, return_train_score=True, n_jobs=2, **STRICT
    )
    assert results["test_ndcg@10"].tolist() == by_hand(signed(1), "ndcg@10")
    assert (results["train_ndcg@10"] > results["test_ndcg@10"]).all()


def test_a_search_in_worker_processes():
    search = GridSearchCV(MODEL, GRID, scoring=NDCG, n_jobs=2, **STRICT).fit(X, y)
    assert search.best_score_ == np.mean(by_hand(signed(1), "ndcg@10"))


def test_a_search_over_models_on_movielens(data_path):
    ratings = pd.read_csv(data_path("ml-latest-small/ratings.csv"))
    X, y = ratings.drop(columns="rating"), ratings["rating"]
    cv = PerUserHoldout(1, random_state=0)
    search = GridSearchCV(
        make_pipeline(Popular()),
        {"popular": [Popular(), ItemKNN(20), PureSVD(16)]},
        cv=cv,
        scoring=make_scorers(["ndcg@10", "precision@10"], threshold=4),
        refit="ndcg@10",
        error_score="raise",
    ).fit(X, y)
    popular, *personal = search.cv_results_["mean_test_ndcg@10"]
    assert min(personal) > 1.2 * popular

    train, test = (ratings.iloc[rows] for rows in next(cv.split(X)))
    order = train["movieId"].value_counts().index
    seen = train.groupby("userId")["movieId"].agg(set)
    liked = test[test["rating"] >= 4].groupby("userId")["movieId"].agg(set)
    hits = [len(set(order[~order.isin(seen[u])][:10]) & liked[u]) for u in liked.index]
    precision = search.cv_results_["mean_test_precision@10"][0]
    assert precision == pytest.approx(np.mean(hits) / 10, rel=0.02)  # but for ties
