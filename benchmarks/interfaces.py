"""Time each public entry point, by table library, id type and row order.

python -m benchmarks.interfaces 1000 10000000
"""

import sys
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import sklearn_receval as receval
from sklearn_receval import OnePlusRandom, baselines, evaluate

FORMS = {
    "pandas, int, sorted": (pd.DataFrame, False, False),
    "polars, int, shuffled": (pl.DataFrame, False, True),
    "pandas, str, shuffled": (pd.DataFrame, True, True),
    "polars, str, sorted": (pl.DataFrame, True, False),
    "pyarrow, str, shuffled": (pa.table, True, True),
}
SPLITTERS = [
    receval.PerUserHoldout(1, random_state=0),
    receval.PerUserKFold(random_state=0),
    receval.LeaveLastOut(),
    receval.TemporalSplit(),
    receval.ColdUserSplit(random_state=0),
    receval.ColdItemSplit(random_state=0),
]


def make_table(X, y, frame, text, shuffled):
    rng = np.random.default_rng(0)
    order = rng.permutation(len(X)) if shuffled else np.argsort(X[:, 0], kind="stable")
    columns = dict(zip(["user", "item", "time"], X[order].T.copy(), strict=True))
    for name in ["user", "item"] * text:
        labels = [f"{name}{number}" for number in range(columns[name].max() + 1)]
        columns[name] = np.array(labels, dtype=object)[columns[name]].tolist()
    return frame(columns), y[order]


def jobs(X, y):
    """Yield names and calls; later ones use the models that earlier ones fitted."""
    for cv in SPLITTERS:
        yield type(cv).__name__, lambda cv=cv: list(cv.split(X))
    yield "holdout_split", partial(receval.holdout_split, X, y)
    train, test, y_train, y_test = receval.holdout_split(X, y, random_state=0)
    users, models = test["user"], {}
    for name in [
        "Random",
        "Popular",
        "PersonalPopular",
        "Bias",
        "ItemKNN",
        "RP3beta",
        "PureSVD",
    ]:
        model = models[name] = getattr(baselines, name)()
        yield f"{name}.fit", partial(model.fit, train, y_train)
        yield f"{name}.predict", partial(model.predict, test)
        yield f"{name}.recommend", partial(model.recommend, users)
        yield f"{name}.score", partial(model.score, test, y_test)

    model = models["PureSVD"]
    run = partial(evaluate, model, test, y_test)
    for spec in ["ndcg@10", "ndcg@100", "ndcg", "kendall", "gini@10"]:
        yield spec, partial(run, metrics=spec)
    yield "Bias rmse", partial(evaluate, models["Bias"], test, y_test, metrics="rmse")
    yield "diversity@10", partial(run, metrics="diversity@10")
    lists = model.recommend(users, k=100)
    yield "evaluate_lists", partial(receval.evaluate_lists, lists, test, metrics="ndcg")
    for name, protocol in {
        "candidates='test'": {"candidates": "test"},
        "candidate pairs": {"candidates": lists},
        "100 negatives": {"candidates": OnePlusRandom(100)},
        "100 negatives, exact": {"candidates": OnePlusRandom(100, exact=True)},
        "given": {"given": SPLITTERS[0]},
    }.items():
        yield name, partial(run, metrics="ndcg@10", **protocol)

    ridge = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge())
    wrapped = receval.RecommenderAdapter(ridge)
    yield "adapter.fit", partial(wrapped.fit, train, y_train)
    scorer = receval.make_ranking_scorer("ndcg@10", candidates=lists)
    yield "adapter on pairs", partial(scorer, wrapped, test, y_test)
    scoring = receval.make_scorers(["ndcg@10", "recall@10", "rmse"])
    grid, cv = {"damping": [1, 10, 100]}, SPLITTERS[0]
    search = GridSearchCV(baselines.Bias(), grid, cv=cv, scoring=scoring, refit=False)
    yield "GridSearchCV, 3 fits", partial(search.fit, X, y)


def seconds(call):
    times = []
    while len(times) < 5 and sum(times) < 0.3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def main(n_rows):
    n_users, n_items = max(n_rows // 100, 50), int(8 * n_rows**0.5)
    X, y = receval.datasets.make_interactions(n_users, n_items, n_rows)
    timings = {
        form: {name: seconds(call) for name, call in jobs(*make_table(X, y, *options))}
        for form, options in FORMS.items()
    }
    print(f"\nMilliseconds for {n_rows:,} rows, {n_users:,} users, {n_items:,} items")
    print((1000 * pd.DataFrame(timings)).to_string(float_format="{:.1f}".format))


if __name__ == "__main__":
    # Retrieved candidates miss many targets.
    warnings.simplefilter("ignore", receval.EvaluationWarning)
    for size in sys.argv[1:] or [1000, 1_000_000]:
        main(int(size))
