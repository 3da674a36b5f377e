"""Settings, weights and parameters reach models inside other estimators."""

import pickle
from functools import partial

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.ensemble import StackingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_receval import PerUserKFold, RecommenderAdapter, cross_compare
from sklearn_receval.baselines import Bias
from sklearn_receval.datasets import make_interactions
from tests.models.models import ROWS, Cooccurrence, Recorder, Y

X = np.array([(1, 1), (2, 2), (3, 3), (4, 4)] * 2)
y, weights = np.array([1, 1, 5, 5] * 2), np.array([9, 9, 1, 1] * 2)
mean = DummyRegressor()


def voting(*members):
    return VotingRegressor([(f"m{n}", member) for n, member in enumerate(members)])


class Forwarding(DummyRegressor):
    def fit(self, X, y, **keywords):
        return super().fit(X, y, **keywords)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(
    ("estimator", "expected"),
    [
        (voting(mean), 1.4),
        (voting(make_pipeline(StandardScaler(), mean)), 1.4),
        (voting(mean, KNeighborsRegressor(8)), (1.4 + 3) / 2),
        (voting(KNeighborsRegressor(8)), 3),
        (make_pipeline("passthrough", voting(make_pipeline(mean))), 1.4),
        (TransformedTargetRegressor(mean), 1.4),
        (TransformedTargetRegressor(make_pipeline(mean)), 1.4),
        (StackingRegressor([("m", mean)], mean, cv=2), 1.4),
        (GridSearchCV(voting(mean), {}, cv=2), 1.4),
        (GridSearchCV(voting(make_pipeline(mean)), {}, cv=2, scoring="r2"), 1.4),
        (OneVsRestClassifier(DummyClassifier()), 1.4),
        (Forwarding(), 1.4),
    ],
)
def test_weights_reach_every_fit_that_takes_them(estimator, expected, routing):
    scores_itself = getattr(estimator, "scoring", "") is None
    if routing and scores_itself and sklearn.__version__.startswith("1.7"):
        pytest.skip("scikit-learn 1.7 can't route weights to an ensemble's own score")
    before = pickle.dumps(estimator)
    with config_context(enable_metadata_routing=routing):
        model = RecommenderAdapter(estimator).fit(X, y, weights)
    assert_allclose(model.predict(X), expected)
    assert pickle.dumps(estimator) == before


@pytest.mark.parametrize("routing", [False, True])
def test_a_weight_equals_repeating_the_row(routing):
    model = RecommenderAdapter(make_pipeline(StandardScaler(), Ridge()))
    expected = model.fit(X.repeat(weights, axis=0), y.repeat(weights)).predict(X)
    with config_context(enable_metadata_routing=routing):
        assert_allclose(model.fit(X, y, weights).predict(X), expected)


def test_a_refusal_of_weights_holds():
    with config_context(enable_metadata_routing=True):
        plain = DummyRegressor().set_fit_request(sample_weight=False)
        model = RecommenderAdapter(voting(mean, plain)).fit(X, y, weights)
    assert_allclose(model.predict(X), (1.4 + 3) / 2)


def test_column_settings_reach_a_recommender_wherever_it_is():
    X, y = make_interactions(30, 20, 300)
    search = partial(
        GridSearchCV, cv=PerUserKFold(2, random_state=0), error_score="raise"
    )
    models = {
        "alone": Bias(),
        "pipeline": make_pipeline(make_pipeline(Bias())),
        "search": search(make_pipeline(Bias()), {}),
        "grid": search(Pipeline([("m", Bias())]), {"m": [Bias()]}),
    }
    before = pickle.dumps(models)
    options = {"cv": PerUserKFold(2, random_state=0), "metrics": ["rmse"]}
    expected = cross_compare(models, X, y, **options)
    result = cross_compare(
        models, X[:, [1, 0, 2]], y, user_col=1, item_col=0, **options
    )
    for name in models:
        for ours, theirs in zip(
            result.evaluations[name], expected.evaluations["alone"], strict=True
        ):
            assert ours.scores == pytest.approx(theirs.scores)
    assert pickle.dumps(models) == before


class Configured:
    def __init__(self, options=None, base=None):
        self.options, self.base = options, base

    def fit(self, X, y, schedule=None):
        self.schedule = schedule


def test_keys_reach_into_dicts_and_models():
    factory = partial(Configured, options={"a": {"b": 1, "c": 2}}, base=Ridge())
    model = RecommenderAdapter(factory).set_params(
        estimator__options__a__b=3, estimator__base__alpha=4, fit_params__schedule__x=5
    )
    fitted = model.set_params(fit_params__schedule__y=6).fit(ROWS).estimator_
    assert (fitted.options, fitted.base.alpha) == ({"a": {"b": 3, "c": 2}}, 4)
    assert fitted.schedule == {"x": 5, "y": 6}
    assert factory.keywords["options"] == {"a": {"b": 1, "c": 2}}


@pytest.mark.parametrize("given", [None, {"k": 1}])
def test_keys_reach_into_a_dict_of_a_step(given):
    steps = [("f", FunctionTransformer(kw_args=given)), ("m", Ridge())]
    model = RecommenderAdapter(Pipeline(steps)).set_params(
        estimator__f__kw_args__k=2, estimator__m__alpha=3, fit_params__m__x=4
    )
    assert (model.estimator[0].kw_args, model.estimator[1].alpha) == ({"k": 2}, 3)
    assert model.fit_params == {"m__x": 4}


def test_repeats_is_refused_for_a_table_model_but_not_handed_to_one():
    with pytest.raises(ValueError, match="repeats can't apply to a table model"):
        RecommenderAdapter(Recorder(), repeats="sum").fit(ROWS, Y)
    options = {"repeats": "sum", "fallback": RecommenderAdapter(Recorder())}
    RecommenderAdapter(Cooccurrence, interface="matrix", **options).fit(ROWS, Y)
