import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import max_error, mean_absolute_error, ndcg_score, roc_auc_score

from sklearn_receval import (
    OnePlusRandom,
    evaluate,
    make_ranking_scorer,
    make_rating_scorer,
    make_scorers,
    metrics,
)
from sklearn_receval.baselines import Bias
from tests.scorers.common import TEST, TRAIN, WEIGHTS, Y_TEST, Y_TRAIN

MODEL = Bias().fit(TRAIN, Y_TRAIN)
ERRORS = MODEL.predict(TEST) - Y_TEST.to_numpy()
WEIGHTS = WEIGHTS[: len(TEST)]


def figure(spec, **keywords):
    return evaluate(MODEL, TEST, Y_TEST, metrics=spec, **keywords).scores[spec]


def ndcg_of_one(y_true, y_score, k):
    return ndcg_score([y_true], [y_score], k=k)


@pytest.mark.parametrize(
    ("metric", "options", "spec"),
    [
        ("NDCG@5", {}, "ndcg@5"),
        ("ndcg", {"k": 5}, "ndcg@5"),
        (metrics.ndcg, {"k": 5, "gain": "binary"}, "ndcg(gain=binary)@5"),
        (metrics.recall, {"k": 5, "targets": "new"}, "recall@5"),
        (metrics.mrr, {}, "mrr"),
        (ndcg_of_one, {"k": 5}, "ndcg@5"),
        (lambda true, score: roc_auc_score(true > 0, score), {}, "auc"),
    ],
)
def test_a_ranking_scorer_takes_specs_and_functions(metric, options, spec):
    scorer = make_ranking_scorer(metric, threshold=4, **options)
    score = scorer(MODEL, TEST, Y_TEST, sample_weight=WEIGHTS)
    assert type(score) is float
    assert score == pytest.approx(figure(spec, threshold=4, sample_weight=WEIGHTS))


@pytest.mark.parametrize(
    "protocol",
    [{"exclude_seen": False}, {"candidates": "test"}, {"candidates": OnePlusRandom(5)},
     {"candidates": range(30)}, {"threshold": 5, "cold_users": "drop", "n_jobs": 2}],
)  # fmt: skip
def test_the_protocol_survives_cloning_and_pickling(protocol):
    for scorer in (
        make_ranking_scorer("ndcg@3", **protocol),
        make_scorers(["ndcg@3", "mae"], **protocol)["ndcg@3"],
    ):
        copy = pickle.loads(pickle.dumps(clone(scorer)))
        assert copy(MODEL, TEST, Y_TEST) == figure("ndcg@3", **protocol)
        assert (copy.__name__, repr(copy)) == ("ndcg@3", repr(scorer))


@pytest.mark.parametrize(
    ("metric", "options", "name", "expected"),
    [
        ("rmse", {}, "neg_rmse", -np.sqrt(np.mean(ERRORS**2))),
        ("neg_mse", {}, "neg_mse", -np.mean(ERRORS**2)),
        (metrics.mae, {}, "neg_mae", -np.abs(ERRORS).mean()),
        ("spearman", {}, "spearman", figure("spearman")),
        (max_error, {}, "max_error", np.abs(ERRORS).max()),
        (
            max_error,
            {"greater_is_better": False},
            "neg_max_error",
            -np.abs(ERRORS).max(),
        ),
    ],
)
def test_a_rating_scorer_negates_errors(metric, options, name, expected):
    scorer = pickle.loads(pickle.dumps(make_rating_scorer(metric, **options)))
    assert scorer.__name__ == name
    assert scorer(MODEL, TEST, Y_TEST) == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["mae", mean_absolute_error])
def test_a_rating_scorer_weighs_rows(metric):
    score = make_rating_scorer(metric, greater_is_better=False)(
        MODEL, TEST, Y_TEST, WEIGHTS
    )
    assert score == pytest.approx(-np.average(np.abs(ERRORS), weights=WEIGHTS))


def test_make_scorers_names_and_signs():
    specs = ["ndcg@3", "RMSE", "neg_mae", "gini@3", "popularity@3", "coverage@3", "mae"]
    scores = {key: s(MODEL, TEST, Y_TEST) for key, s in make_scorers(specs).items()}
    assert scores == {
        "ndcg@3": figure("ndcg@3"),
        "neg_RMSE": -figure("rmse"),
        "neg_mae": -figure("mae"),
        "neg_gini@3": -figure("gini@3"),
        "neg_popularity@3": -figure("popularity@3"),
        "coverage@3": figure("coverage@3"),
    }
    assert list(make_scorers("mrr")) == ["mrr"]


def test_a_repr_shows_what_was_chosen():
    scorer = make_ranking_scorer("mrr", threshold=4, candidates=TEST)
    assert repr(scorer) == "make_ranking_scorer('mrr', threshold=4, candidates=<table>)"


def test_a_scorer_takes_its_own_columns():
    swapped = TEST.set_axis(["a", "b", "c"], axis=1)[["b", "a"]]
    scorer = make_ranking_scorer("mrr", user_col="a", item_col="b")
    assert scorer(MODEL, swapped, Y_TEST) == figure("mrr")


def test_bare_estimators_are_scored_on_the_test_rows():
    X, y = np.array([[1, 3], [1, 2], [1, 1], [2, 1], [2, 2]]), np.array([1, 0, 0, 0, 1])
    classifier = LogisticRegression(class_weight={0: 9, 1: 1}).fit(X, y)
    assert not classifier.predict(X).any()
    assert make_ranking_scorer("auc", candidates="test")(classifier, X, y) == 1
    ridge = Ridge().fit(X / 3, y)
    expected = -np.abs(ridge.predict(X / 3) - y).mean()
    assert make_rating_scorer("mae")(ridge, X / 3, y) == pytest.approx(expected)
    with pytest.raises(TypeError, match="RecommenderAdapter"):
        make_ranking_scorer("auc")(classifier, X, y)


def test_a_metric_that_cannot_tell_models_apart_fails_alone():
    scorers = make_scorers(["recall@2", "ndcg@2"], candidates="test")
    with pytest.raises(ValueError, match="all orders score the same"):
        scorers["recall@2"](MODEL, TEST, Y_TEST)
    assert scorers["ndcg@2"](MODEL, TEST, Y_TEST) == figure("ndcg@2", candidates="test")


@pytest.mark.parametrize(
    ("make", "metric", "keywords", "message"),
    [
        (make_ranking_scorer, "ndgc@10", {}, "Did you mean 'ndcg'"),
        (make_ranking_scorer, "ndcg@0", {}, "at least 1"),
        (make_ranking_scorer, "precision", {}, "needs k"),
        (make_ranking_scorer, "rmse", {}, "make_rating_scorer"),
        (make_ranking_scorer, "neg_ndcg", {}, "without neg_"),
        (make_ranking_scorer, "mrr", {"treshold": 4}, "Did you mean 'threshold'"),
        (make_ranking_scorer, "mrr", {"cold_users": "skip"}, "cold_users must be"),
        (make_ranking_scorer, "mrr", {"greater_is_better": False}, "contradicts"),
        (make_ranking_scorer, ndcg_of_one, {}, "'k'"),
        (make_ranking_scorer, None, {}, "Can't read the metric None"),
        (make_ranking_scorer, ["mrr"], {}, "Can't read the metric"),
        (make_rating_scorer, "ndcg", {}, "make_ranking_scorer"),
        (make_rating_scorer, "rmse", {"threshold": 4}, "threshold= can't apply"),
        (make_rating_scorer, max_error, {"greater_is_better": "yes"}, "True or False"),
        (make_scorers, [], {}, "empty"),
        (
            make_scorers,
            ["gini@5"],
            {"candidates": OnePlusRandom()},
            "one list per query",
        ),
    ],
)
def test_mistakes_are_refused_before_a_search_can_hide_them(
    make, metric, keywords, message
):
    with pytest.raises((ValueError, TypeError), match=message):
        make(metric, **keywords)


def test_a_request_for_weights_is_checked():
    scorer = make_rating_scorer("mae")
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        scorer.set_score_request(sample_weight=True)
    with config_context(enable_metadata_routing=True):
        with pytest.raises(ValueError, match="alias"):
            scorer.set_score_request(sample_weight="not a name")
        with pytest.raises(ValueError, match="max_error takes no sample_weight"):
            make_rating_scorer(max_error).set_score_request(sample_weight=True)
