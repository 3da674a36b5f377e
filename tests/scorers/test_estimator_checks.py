"""scikit-learn's own checks of estimators."""

import re

import pytest
from sklearn.linear_model import Ridge
from sklearn.utils.estimator_checks import check_estimator

from sklearn_receval import RecommenderAdapter, baselines
from tests.models.models import UNORDERED_BASELINES

# Each check that fails, with the reason and what the failure must say.
WORDING = "refused, but in our own words"
EXPECTED_FAILURES = {
    "check_complex_data": (WORDING, "must hold numbers"),
    "check_estimators_empty_data_messages": (WORDING, "has no user column"),
    "check_estimators_nan_inf": (WORDING, "missing value"),
    "check_fit2d_1feature": (WORDING, "has no item column"),
    "check_fit2d_predict1d": (WORDING, "2-D array"),
    "check_n_features_in_after_fitting": (
        "a table to predict needs its id columns, not as many columns as in fit",
        "has no item column",
    ),
    "check_sample_weights_pandas_series": (
        "its dataframe has no column named as a user's",
        "has no user column",
    ),
    "check_sample_weight_equivalence_on_dense_data": (
        "its X holds fractions, which are no ids",
        "not an exact whole number",
    ),
}
# By scikit-learn's release, this passes, has fractions as ids, or itself crashes.
MAY_FAIL = {"check_positive_only_tag_during_fit": "whole number|Cannot cast ufunc"}


def messages(error):
    return "" if error is None else f"{error} {messages(error.__context__)}"


@pytest.mark.parametrize(
    "estimator",
    [
        RecommenderAdapter(Ridge()),
        *(getattr(baselines, n)() for n in UNORDERED_BASELINES),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_only_the_expected_checks_fail_and_for_their_reasons(estimator):
    is_baseline = not isinstance(estimator, RecommenderAdapter)
    if is_baseline and "repeats" in estimator.get_params():  # the few ids repeat a lot
        estimator.set_params(repeats="mean")
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    failures = {
        result["check_name"]: messages(result["exception"])
        for result in results
        if result["status"] == "failed"
    }
    for check in MAY_FAIL.keys() & failures.keys():
        assert re.search(MAY_FAIL[check], failures.pop(check))
    assert failures.keys() == EXPECTED_FAILURES.keys(), failures
    for check, (_, message) in EXPECTED_FAILURES.items():
        assert message in failures[check]
    assert len(results) > 40
