"""The forms of the wrapped model, and how they are tuned."""

from functools import partial

import pytest
from sklearn.base import clone

from sklearn_receval import RecommenderAdapter
from sklearn_receval.baselines import Bias
from tests.models.models import ROWS, Plain, Recorder, Y


def make_plain(sign=1):
    return Plain(sign)


@pytest.mark.parametrize(
    "estimator", [Recorder(), Recorder, Plain, make_plain, partial(Plain, sign=5)]
)
def test_set_params_reaches_the_fitted_model(estimator):
    original = RecommenderAdapter(estimator)
    tuned = clone(clone(original).set_params(estimator__sign=-1))
    assert tuned.get_params()["estimator__sign"] == -1
    assert tuned.fit(ROWS).estimator_.sign == -1
    assert original.fit(ROWS).estimator_.sign > 0


def test_set_params_keeps_a_partials_other_keywords():
    model = RecommenderAdapter(partial(Plain, log=[7])).set_params(estimator__sign=2)
    assert model.estimator.keywords == {"log": [7], "sign": 2}
    assert "estimator__sign" not in model.get_params(deep=False)


@pytest.mark.parametrize("estimator", [Recorder(), partial(Plain, sign=2), Plain])
def test_set_params_takes_back_what_get_params_gives(estimator):
    model = RecommenderAdapter(estimator, fallback=Bias(), fit_params={"epochs": 2})
    copy = RecommenderAdapter(None).set_params(**model.get_params())
    assert repr(copy) == repr(model)


def test_a_grid_may_swap_the_model_and_tune_it():
    shared = Recorder()
    model = RecommenderAdapter(Plain).set_params(estimator__sign=3, estimator=shared)
    assert (type(model.estimator), model.estimator.sign) == (Recorder, 3)
    assert shared.sign == 1


def test_an_instance_without_get_params_fits_but_is_not_tuned():
    model = RecommenderAdapter(Plain(sign=-1))
    assert clone(model).fit(ROWS).predict([(1, 10)]).tolist() == [-10]
    with pytest.raises(ValueError, match=r"RecommenderAdapter\(Plain\)"):
        model.set_params(estimator__sign=1)


@pytest.mark.parametrize("estimator", [Plain, Recorder()])
def test_an_unknown_parameter_is_refused(estimator):
    with pytest.raises(ValueError, match="Invalid parameter 'sing'"):
        RecommenderAdapter(estimator).set_params(estimator__sing=1)


@pytest.mark.parametrize("wrap", [Plain, lambda log: partial(Plain, log=log)])
def test_every_fit_starts_from_a_fresh_copy(wrap):
    log = []
    model = RecommenderAdapter(wrap(log=log))
    first = model.fit(ROWS).estimator_
    assert model.fit(ROWS).estimator_.fits == first.fits == [1]
    assert model.estimator_ is not first
    assert log == []


def test_fit_params_and_the_fallback_are_tunable():
    fit_params = {"epochs": 2}
    model = RecommenderAdapter(Plain, fit_params=fit_params, fallback=Bias())
    assert model.fit(ROWS, Y).estimator_.fits == [2]
    model.set_params(fit_params__epochs=9, fallback__damping=1)
    assert clone(model).fit(ROWS, Y).estimator_.fits == [9]
    assert (fit_params, model.fallback.damping) == ({"epochs": 2}, 1)
