"""Several seeds of a model: who gets them, and what they do to intervals and tests."""

import pickle
from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn.ensemble import RandomForestRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, ShuffleSplit
from sklearn.pipeline import make_pipeline

from sklearn_receval import (
    PerUserHoldout,
    PerUserKFold,
    RecommenderAdapter,
    RecommenderSearchCV,
    TwoStage,
    baselines,
    compare,
    cross_compare,
    datasets,
)
from sklearn_receval._models.seeding import with_seeds
from tests.comparison.results import result

X, _ = datasets.make_interactions(80, 40, 900)
CV = PerUserKFold(2, random_state=0)


class Noise:
    """A matrix model that uses its seed in the constructor, and has no get_params."""

    def __init__(self, scale=1.0, seed=None):
        self.scale, self.seed, self._rng = scale, seed, np.random.default_rng(seed)

    def fit(self, matrix):
        self.scores_ = self.scale * self._rng.random(matrix.shape[1])

    def predict(self, history):
        return np.tile(self.scores_, (history.shape[0], 1))


class Louder(Noise):
    def __init__(self, **keywords):
        super().__init__(**keywords)


def seeds_of(rng, n_seeds, users, seed_sd=0.03):
    """Each user has their own level, each seed its own, and each pair some noise."""
    return [
        result(users + rng.normal(0, seed_sd) + rng.normal(0, 0.1, len(users)))
        for _ in range(n_seeds)
    ]


@pytest.mark.parametrize("n_seeds", [(5, 5), (3, 8), (5, 1)])
def test_one_configuration_against_itself_is_rejected_about_5_percent(n_seeds):
    rng, errors = np.random.default_rng(0), []
    for _ in range(600):
        users = rng.normal(0.3, 0.2, 300)
        # A model with one seed is one that draws nothing.
        a, b = (seeds_of(rng, n, users, 0.03 * (n > 1)) for n in n_seeds)
        comparison = compare({"a": a, "b": b}, over="seeds")
        low, high = comparison.interval("m", "a")
        _, least, most = comparison.difference("m", "a", "b", relative=True)
        first_seeds = compare({"a": a[0], "b": b[0]})
        errors.append(
            [
                comparison.p_value("m", "a", "b") < 0.05,
                not low <= 0.3 <= high,
                not least <= 0 <= most,
                first_seeds.p_value("m", "a", "b") < 0.05,
            ]
        )
    *with_seeds_counted, one_seed = np.mean(errors, axis=0)
    assert with_seeds_counted == pytest.approx([0.05] * 3, abs=0.027)
    assert one_seed > 0.5


def test_with_alike_users_the_test_is_welchs():
    a, b = [0.30, 0.34, 0.31], [0.27, 0.29, 0.22, 0.25]
    results = {"a": [result([v] * 9) for v in a], "b": [result([v] * 9) for v in b]}
    comparison = compare(results, over="seeds")
    welch = stats.ttest_ind(a, b, equal_var=False)
    assert comparison.p_value("m", "a", "b") == pytest.approx(welch.pvalue)
    assert comparison.difference("m", "a", "b")[1:] == pytest.approx(
        tuple(welch.confidence_interval())
    )
    assert comparison.seed_scores["a"]["m"] == pytest.approx(a)
    assert "0.3167 ±0.0517 (2) sd 0.0208" in repr(comparison)
    assert "over 3 to 4 seeds" in repr(comparison)
    assert comparison.to_frame()["m_seed_sd"].tolist() == pytest.approx(
        [np.std(a, ddof=1), np.std(b, ddof=1)]
    )


def test_with_alike_seeds_the_test_is_the_paired_one():
    a, b = np.random.default_rng(0).random((2, 30))
    comparison = compare({"a": [result(a)] * 3, "b": result(b)}, over="seeds")
    assert comparison.p_value("m", "a", "b") == pytest.approx(stats.ttest_rel(a, b)[1])


def test_a_relative_difference_has_the_spread_of_a_bootstrap():
    rng = np.random.default_rng(0)
    b = rng.exponential(size=2000)
    a = 1.5 * b + rng.normal(size=2000)
    comparison = compare({"a": result(a), "b": result(b)})
    expected = stats.bootstrap(
        (a, b),
        lambda a, b, axis: a.mean(axis) / b.mean(axis) - 1,
        paired=True,
        n_resamples=2000,
        method="percentile",
        rng=0,
    ).confidence_interval
    value, *ends = comparison.difference("m", "a", "b", relative=True)
    assert value == pytest.approx(a.mean() / b.mean() - 1)
    assert ends == pytest.approx(list(expected), abs=0.005)
    with pytest.raises(ValueError, match="value is 0, so there is no difference"):
        compare({"a": result(a), "b": result(0 * b)}).difference(
            "m", "a", "b", relative=True
        )


def test_cross_compare_fits_only_random_models_several_times():
    models = {"one": baselines.Random(), "two": baselines.Random()}
    models["popular"] = baselines.Popular()
    run = partial(cross_compare, X=X, cv=CV, metrics=["mrr", "coverage@3"], n_seeds=3)
    comparison = run(models)
    values = {name: own["mrr"] for name, own in comparison.seed_scores.items()}
    assert len({*values["one"], *values["two"], *values["popular"]}) == 7
    assert comparison.scores["one"]["mrr"] == pytest.approx(values["one"].mean())
    assert models["one"].random_state == baselines.Random().random_state
    assert run({"two": models["two"]}).scores["two"] == comparison.scores["two"]
    assert run(models, random_state=1).scores["two"] != comparison.scores["two"]

    frame = comparison.to_frame(per_fold=True)
    assert frame["seed"].tolist() == [0, 0, 1, 1, 2, 2] * 2 + [0, 0]
    assert frame["fold"].tolist() == [0, 1] * 7
    by_seed = frame[frame["model"] == "one"].groupby("seed")["mrr"].mean()
    assert by_seed.tolist() == pytest.approx(values["one"])
    assert (frame[["fit_time", "score_time"]] > 0).all(axis=None)
    odd = comparison.by({user: user % 2 for user in range(80)})[1]
    assert len(odd.seed_scores["one"]["mrr"]) == 3


@pytest.mark.parametrize(
    "model", [Noise, Louder, partial(Noise, 2.0, seed=7), Noise(2.0, seed=7)]
)
def test_wrapped_models_of_every_form_get_seeds(model):
    models = {"noise": RecommenderAdapter(model, interface="matrix")}
    run = partial(cross_compare, models, X, cv=CV, metrics="mrr", n_seeds=3)
    values = run().seed_scores["noise"]["mrr"]
    assert len(set(values)) == 3
    assert run().seed_scores["noise"]["mrr"].tolist() == values.tolist()


def test_a_function_that_hides_its_seed_is_fitted_for_each():
    seeds = iter(range(99))
    model = RecommenderAdapter(lambda: Noise(seed=next(seeds)), interface="matrix")
    comparison = cross_compare({"noise": model}, X, cv=CV, metrics="mrr", n_seeds=3)
    assert len(set(comparison.seed_scores["noise"]["mrr"])) == 3


def changed(model):
    """Name the parameters that get a seed."""
    params = with_seeds(model, lambda: 987).get_params()
    return {name for name, value in params.items() if repr(value) == "987"}


def test_nested_models_get_seeds_but_splitters_and_frozen_models_do_not():
    forest = RandomForestRegressor()
    assert changed(RecommenderAdapter(LinearRegression())) == set()
    assert changed(RecommenderAdapter(LinearRegression(), n_negatives=2)) == {
        "random_state"
    }
    assert changed(make_pipeline(RecommenderAdapter(make_pipeline(forest)))) == {
        "recommenderadapter__estimator__randomforestregressor__random_state"
    }
    cv = PerUserHoldout(1, random_state=3)
    stages = TwoStage(baselines.Random(), LogisticRegression(), cv=cv)
    assert changed(stages) == {"retriever__random_state", "ranker__random_state"}
    assert with_seeds(stages, lambda: 987).cv.random_state == 3
    search = GridSearchCV(baselines.EASE(), {"l2": [1]}, cv=ShuffleSplit())
    for model in search, FrozenEstimator(baselines.Random().fit(X)):
        assert with_seeds(model, lambda: 987) is model


def test_bad_input():
    seeds = [result([1, 2]), result([2, 2])]
    with pytest.raises(ValueError, match='if these are seeds, pass over="seeds"'):
        compare({"a": seeds, "b": seeds[0]})
    with pytest.raises(
        ValueError, match=r"'a' and 'a' \(seed 1\) were evaluated on diff"
    ):
        compare({"a": [seeds[0], result([1, 2, 3])]}, over="seeds")
    with pytest.raises(ValueError, match="resamples only the users"):
        compare({"a": seeds}, over="seeds", test="bootstrap")
    with pytest.raises(ValueError, match="resamples only the users"):
        cross_compare(
            {"a": baselines.Random()},
            X,
            cv=CV,
            metrics="mrr",
            n_seeds=2,
            test="bootstrap",
        )


@pytest.mark.parametrize("cv", [CV, PerUserHoldout(1, random_state=0)])
@pytest.mark.parametrize("other", [baselines.Random(), baselines.Popular()])
def test_a_comparisons_own_results_keep_their_seeds(cv, other):
    models = {"random": baselines.Random(), "other": other}
    first = cross_compare(models, X, cv=cv, metrics="mrr", n_seeds=3)
    again = compare(pickle.loads(pickle.dumps(first.evaluations)))
    assert repr(again) == repr(first)
    assert again.p_value("mrr", *models) == first.p_value("mrr", *models)
    with pytest.raises(ValueError, match="can't take seeds"):
        compare(first.evaluations, test="bootstrap")


def test_a_model_does_not_differ_from_itself():
    models = {"random": baselines.Random()}
    comparison = cross_compare(models, X, cv=CV, metrics="mrr", n_seeds=3)
    assert comparison.difference("mrr", "random", "random") == (0, 0, 0)


def test_a_seed_in_a_searchs_grid_is_replaced_too():
    grid = {"random__random_state": [42]}
    search = RecommenderSearchCV(make_pipeline(baselines.Random()), grid)
    comparison = cross_compare({"search": search}, X, cv=CV, metrics="mrr", n_seeds=3)
    assert len(set(comparison.seed_scores["search"]["mrr"])) == 3
    assert grid == {"random__random_state": [42]}
