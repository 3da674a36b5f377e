import warnings

import numpy as np
import pytest
from joblib import parallel_config
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import cross_validate

from sklearn_receval import (
    ColdUserSplit,
    EvaluationWarning,
    PerUserHoldout,
    TemporalSplit,
    baselines,
    cross_compare,
    datasets,
    evaluate,
    make_scorers,
)

X, Y = datasets.make_interactions(120, 60, 1800)
CV = TemporalSplit(3, time_col=2)
MODELS = {"bias": baselines.Bias(), "damped": baselines.Bias(damping=50)}
METRICS = ["ndcg@5", "coverage@5", "rmse"]


def run(models=MODELS, X=X, y=Y, **options):
    return cross_compare(models, X, y, **{"cv": CV, "metrics": METRICS} | options)


def test_values_are_those_of_cross_validate():
    comparison = run()
    for name, model in MODELS.items():
        folds = cross_validate(model, X, Y, cv=CV, scoring=make_scorers(METRICS))
        expected = [folds[f"test_{key}"].mean() for key in [*METRICS[:2], "neg_rmse"]]
        assert list(comparison.scores[name].values()) == pytest.approx(np.abs(expected))
        own = [fold.scores["ndcg@5"] for fold in comparison.evaluations[name]]
        assert own == pytest.approx(folds["test_ndcg@5"])
        assert np.mean(comparison.interval("rmse", name)) == pytest.approx(-expected[2])
        assert not hasattr(model, "users_")


@pytest.mark.parametrize("library", ["pandas", "polars", "pyarrow"])
def test_tables(library):
    module = pytest.importorskip(library)
    make = module.table if library == "pyarrow" else module.DataFrame
    table = make({"user": [f"u{u}" for u in X[:, 0]], "item": X[:, 1], "ts": X[:, 2]})
    comparison = run(X=table, y=list(Y), metrics="ndcg@5")
    assert type(comparison.to_frame()) is type(table)
    expected = run(metrics="ndcg@5").difference("ndcg@5", *MODELS)
    assert comparison.difference("ndcg@5", *MODELS) == pytest.approx(expected)


@pytest.mark.parametrize("seed", [None, np.random.RandomState(0)])
def test_unseeded_splitters_treat_all_models_alike(seed):
    twins = dict.fromkeys("ab", baselines.ItemKNN())
    cv, given = (
        ColdUserSplit(2, random_state=seed),
        PerUserHoldout(1, random_state=seed),
    )
    scores = run(twins, y=None, cv=cv, given=given, metrics="ndcg@5").scores
    assert scores["a"] == scores["b"]
    assert given.random_state is seed


def test_weights_reach_the_fit_and_the_value():
    weights, (train, test) = Y**2, next(CV.split(X))
    models = {"mean": DummyRegressor()}
    comparison = run(models, cv=[(train, test)], metrics="mse", sample_weight=weights)
    errors = (Y[test] - np.average(Y[train], weights=weights[train])) ** 2
    expected = np.average(errors, weights=weights[test])
    assert comparison.scores["mean"]["mse"] == pytest.approx(expected)


@pytest.fixture(scope="module", params=["sequential", "threading", "loky", "dask"])
def backend(request):
    if request.param != "dask":
        yield {"backend": request.param}
        return
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as cluster,
        distributed.Client(cluster),
    ):
        yield {"backend": "dask"}


def test_backends_agree_and_show_progress(backend, capsys):
    pytest.importorskip("tqdm")
    expected = run().scores
    assert not capsys.readouterr().err
    with parallel_config(**backend):
        assert run(n_jobs=2, progress=True).scores == expected
    output = capsys.readouterr()
    assert "0/6" in output.err
    assert not output.out


def test_warnings_reach_the_caller_every_time(backend):
    filters = list(warnings.filters)
    cv = ColdUserSplit(2, random_state=0)
    for _ in range(2):
        with parallel_config(**backend), pytest.warns(EvaluationWarning) as caught:
            run(cv=cv, n_jobs=2)
        texts = [str(w.message) for w in caught if w.category is EvaluationWarning]
        assert [text[text.index("(In") :] for text in texts] == [
            "(In fold 1.)",
            "(In fold 2.)",
        ]
    assert warnings.filters == filters


def test_errors_name_the_model(backend):
    models = MODELS | {"broken": baselines.EASE(l2=-1)}
    with (
        parallel_config(**backend),
        pytest.raises(ValueError, match=r"(?s)l2.*Raised by 'broken' in fold"),
    ):
        run(models, n_jobs=2)


@pytest.mark.parametrize("backend", ["dask"], indirect=True)
def test_dask_is_given_nothing_to_scatter(backend, monkeypatch):
    scattered = []
    client = pytest.importorskip("distributed").Client
    monkeypatch.setattr(client, "scatter", lambda *args, **_: scattered.append(args))
    with parallel_config(**backend):
        assert run().scores.keys() == MODELS.keys()
    assert not scattered


def test_evaluate_shows_progress(capsys):
    pytest.importorskip("tqdm")
    train, test = next(CV.split(X))
    evaluate(baselines.Popular().fit(X[train]), X[test], metrics="mrr", progress=True)
    assert "block" in capsys.readouterr().err


def test_each_fold_is_prepared_once_for_all_models():
    tested = []
    models = MODELS | {"knn": baselines.ItemKNN()}
    run(models, metrics="mrr", candidates=lambda X: tested.append(len(X)) or range(60))
    assert tested == [len(test) for _, test in CV.split(X)]


def test_different_catalogues_are_refused():
    with pytest.raises(ValueError, match="different candidates"):
        run(MODELS | {"wider": baselines.Bias(catalog=range(70))})


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"models": {"a": baselines.Bias}}, TypeError, "estimator instance"),
        ({"cv": 5}, TypeError, "cv must be a splitter"),
        ({"cv": TemporalSplit}, TypeError, "cv must be a splitter"),
        ({"cv": []}, ValueError, "no folds"),
        ({"y": Y[:5]}, ValueError, "5 values"),
        ({"baseline": "bais"}, ValueError, "Did you mean 'bias'"),
        ({"metrics": "ndgc@5"}, ValueError, "Did you mean 'ndcg'"),
        ({"treshold": 4}, TypeError, "Did you mean 'threshold'"),
        ({"n_jobs": 0}, ValueError, "n_jobs must be"),
    ],
)
def test_bad_input_is_refused_before_any_fit(options, error, message):
    with pytest.raises(error, match=message):
        run(**{"models": {"bias": baselines.EASE(l2=-1)}} | options)
