"""Public calls whose results must not change between releases.

`values.json` holds what version 0.1.0 gave. `python -m tests.released.calls` adds the
values of new calls. To change a value on purpose, delete its line first, and say why
in the changelog. Drawn negatives are left out, as their draws may change.
"""

import hashlib
import io
import json
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from sklearn.model_selection import GridSearchCV

import sklearn_receval as rv
from sklearn_receval import baselines, batched, metrics
from sklearn_receval._cli import main  # the entry point of `receval`
from tests.released import data
from tests.released.data import LOG, TEST, TRAIN, matrix, xy

VALUES = Path(__file__).with_name("values.json")
CALLS = {}

COUNTS = [
    "test_users",
    "scored_users",
    "cold_users",
    "users_without_list",
    "targets",
    "seen_targets",
    "unreachable_targets",
]
USUAL = ["ndcg@5", "recall@3", "map"]
ACCURACY = [
    *["precision@5", "recall@5", "recall(denominator=min)@3", "f1@5"],
    *["hit_rate@3", "hit@1", "hr@2", "mrr", "mrr@3", "r_precision"],
    *["average_precision", "map@5", "ap(denominator=min)@3"],
    *["dcg", "dcg(gain=binary)@5", "dcg(gain=exponential)@5"],
    *["ndcg", "ndcg@5", "ndcg(gain=binary)@5", "ndcg(gain=exponential)@5"],
    *["arhr@5", "arhr(gain=binary)", "arhr(gain=exponential)@5"],
    *["r_score", "r_score(half_life=3,neutral=2)@5", "r_score(normalize=true)"],
]
AUC = ["roc_auc", "auc"]
BEYOND = [
    *["popularity@5", "novelty@5", "diversity@5"],
    *["coverage@2", "gini@5", "personalization@5"],
]
RATING = [
    *["rmse", "mse", "mae", "spearman", "kendall"],
    *["rmse(average=user)", "mse(average=user)", "mae(average=user)"],
]
TABLES = {
    "pandas": lambda X: X,
    "polars": lambda X: pl.DataFrame(X.to_dict("list")),
    "pyarrow": lambda X: pa.table(X.to_dict("list")),
    "array": lambda X: X.to_numpy(),
}
MODELS = {
    "Random": baselines.Random,
    "Popular": baselines.Popular,
    "PersonalPopular": baselines.PersonalPopular,
    "Bias": baselines.Bias,
    "ItemKNN": baselines.ItemKNN,
    "EASE": partial(baselines.EASE, l2=50),
    "PureSVD": partial(baselines.PureSVD, n_components=4),
    "table": partial(rv.RecommenderAdapter, data.Regressor()),
    "matrix": partial(rv.RecommenderAdapter, data.Cooccurrence, interface="matrix"),
}


def add(name, function, *args, **keywords):
    assert name not in CALLS
    CALLS[name] = partial(function, *args, **keywords)


def digest(*columns):
    text = json.dumps([np.asarray(column).tolist() for column in columns])
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def checksum(values):
    """Sum the values so that their order matters too."""
    return np.nansum(np.asarray(values) * np.sqrt(np.arange(1, len(values) + 1)))


def summary(result):
    per_user = [checksum(values) for values in result.per_user.values()]
    counts = [result.counts[name] for name in COUNTS]
    return {**result.scores, "per_user": sum(per_user), "counts": counts}


def summarized(function, *args, metrics=USUAL, **keywords):
    return summary(function(*args, metrics=metrics, **keywords))


# Splits


def folds(cv, rows=LOG, table="pandas"):
    X = TABLES[table](rows.drop(columns="rating"))
    return [digest(train, test) for train, test in cv.split(X)]


def holdout(**keywords):
    X_train, X_test, y_train, y_test = rv.holdout_split(*xy(LOG), **keywords)
    return [digest(X_train, y_train), digest(X_test, y_test)]


for name, options in {
    "default": {},
    "rows": {"n_splits": 2, "test_size": 50, "gap": 20, "max_train_size": 200},
    "shares": {"test_size": 0.15, "gap": 0.05, "max_train_size": 0.3},
    "durations": {"test_size": "2D", "gap": "12h", "max_train_size": "5D"},
    "cutoffs": {"cutoffs": ["2024-01-08", "2024-01-12T03:00"]},
}.items():
    cv = rv.TemporalSplit(**options)
    add(f"TemporalSplit {name}", folds, cv)
    in_order = LOG.sort_values(["timestamp", "user_id"])
    add(f"TemporalSplit {name}, sorted rows", folds, cv, in_order)

for name, options in {
    "default": {},
    "steps": {"n_last": 2, "n_splits": 3, "min_train": 10},
    "baskets": {"basket_col": "order_id", "n_splits": 2},
    "tied times": {"time_col": "order_id"},
    "random ties": {"time_col": "order_id", "ties": "random", "random_state": 0},
    "baskets by time": {"time_col": "order_id", "basket_col": "order_id"},
}.items():
    add(f"LeaveLastOut {name}", folds, rv.LeaveLastOut(**options))

for name, cv in {
    "PerUserHoldout": rv.PerUserHoldout(2, random_state=0),
    "PerUserHoldout count": rv.PerUserHoldout(
        2, test_size=4, min_train=12, random_state=1
    ),
    "PerUserKFold": rv.PerUserKFold(3, random_state=0),
    "ColdUserSplit": rv.ColdUserSplit(3, random_state=0),
    "ColdItemSplit": rv.ColdItemSplit(3, random_state=0),
}.items():
    add(name, folds, cv)
    add(f"{name}, repeats", folds, cv, data.LOG_WITH_REPEATS)
    add(f"{name}, text ids", folds, cv, data.with_text_ids(LOG))

for table in TABLES:
    add(f"PerUserKFold {table}", folds, rv.PerUserKFold(2, random_state=3), LOG, table)

add("holdout_split default", holdout, random_state=0)
add("holdout_split temporal", holdout, cv=rv.TemporalSplit(test_size=0.2))
add("holdout_split k-fold", holdout, cv=rv.PerUserKFold(), random_state=1)


# Fitted models


def fit(model, train=TRAIN, **params):
    return MODELS[model]().set_params(**params).fit(*xy(train))


def evaluate(model, train=TRAIN, test=TEST, params=None, **keywords):
    fitted = fit(model, train, **params or {})
    return summarized(rv.evaluate, fitted, *xy(test), **keywords)


def evaluate_without_y(model):
    fitted = MODELS[model]().fit(xy(TRAIN)[0])
    return summarized(rv.evaluate, fitted, xy(TEST)[0])


def evaluate_table(table, rename=lambda rows: rows):
    (X, y), (X_test, y_test) = xy(rename(TRAIN)), xy(rename(TEST))
    fitted = MODELS["EASE"]().fit(TABLES[table](X), y)
    return summarized(rv.evaluate, fitted, TABLES[table](X_test), y_test)


def evaluate_plain_regressor():
    fitted = data.Regressor().fit(*xy(TRAIN))
    specs = ["ndcg@3", "rmse"]
    return summarized(rv.evaluate, fitted, *xy(TEST), metrics=specs, candidates="test")


def recommend(model, users=(0, 7, 21), train=TRAIN, **keywords):
    lists = fit(model, train).recommend(list(users), k=4, **keywords)
    rows = digest(lists["user_id"], lists["rank"])
    return {"rows": rows, "items": lists["item_id"].tolist(), "scores": lists["score"]}


def predict(model, train=TRAIN):
    return checksum(fit(model, train).predict(xy(TEST)[0]))


def retrieve(X_test):
    return pd.concat([X_test[["user_id", "item_id"]], data.PAIRS.iloc[::2]])


CANDIDATES = {
    "all": {},
    "test": {"candidates": "test", "threshold": 3},
    "items": {"candidates": data.IN_STOCK},
    "pairs": {"candidates": data.PAIRS},
    "callable": {"candidates": retrieve},
    "exact": {"candidates": rv.OnePlusRandom(8, exact=True)},
}
REPEATS = {"test": data.TEST_WITH_REPEATS}
GIVEN = {
    "tuple": {"test": data.REST, "given": xy(data.REVEALED)},
    "splitter": {"given": rv.LeaveLastOut(n_last=2)},
    "seeded splitter": {"given": rv.PerUserHoldout(1, test_size=0.5, random_state=0)},
}

for model in MODELS:
    for name, keywords in CANDIDATES.items():
        add(f"evaluate {model}, candidates {name}", evaluate, model, **keywords)
    add(f"evaluate {model}, seen kept", evaluate, model, exclude_seen=False, **REPEATS)
    add(f"recommend {model}", recommend, model)
    add(f"predict {model}", predict, model)

for model in ("Popular", "ItemKNN", "EASE", "matrix"):
    add(f"evaluate {model}, no y", evaluate_without_y, model)

for model in ("Popular", "Bias", "ItemKNN", "EASE", "PureSVD", "matrix"):
    add(f"evaluate {model}, given tuple", evaluate, model, **GIVEN["tuple"])

for name in ("splitter", "seeded splitter"):
    add(f"evaluate EASE, given {name}", evaluate, "EASE", **GIVEN[name])


def evaluate_given_table(model):
    fitted = MODELS[model]().fit(xy(TRAIN)[0])
    given = xy(data.REVEALED)[0]
    return summarized(rv.evaluate, fitted, xy(data.REST)[0], given=given)


for model in ("EASE", "matrix"):
    add(f"evaluate {model}, given table", evaluate_given_table, model)

for model in ("Popular", "EASE", "table"):
    for name, keywords in {
        "threshold": {"threshold": 4},
        "seen excluded": {"exclude_seen": True, **REPEATS},
        "weights": {"sample_weight": data.WEIGHTS},
        "beyond accuracy": {"metrics": BEYOND},
        "new items": {"train": data.TRAIN_OF_SOME_ITEMS},
        "cold users kept": {"train": data.TRAIN_OF_SOME_USERS, "cold_users": "keep"},
        "cold users dropped": {"train": data.TRAIN_OF_SOME_USERS, "cold_users": "drop"},
    }.items():
        add(f"evaluate {model}, {name}", evaluate, model, **keywords)

for model in ("Popular", "EASE"):
    add(f"evaluate {model}, accuracy", evaluate, model, metrics=ACCURACY + AUC)

for model in ("Bias", "table"):
    add(f"evaluate {model}, ratings", evaluate, model, metrics=RATING)
    weighted = {"metrics": RATING, "sample_weight": data.WEIGHTS}
    add(f"evaluate {model}, weighted ratings", evaluate, model, **weighted)

for table in TABLES:
    add(f"evaluate {table}", evaluate_table, table)
    add(f"evaluate {table}, text ids", evaluate_table, table, data.with_text_ids)

add("evaluate plain regressor", evaluate_plain_regressor)
add("evaluate Bias, damping", evaluate, "Bias", params={"damping": 1}, metrics="rmse")
add("evaluate ItemKNN, shrinkage", evaluate, "ItemKNN", params={"shrinkage": 10})
add("evaluate ItemKNN, neighbours", evaluate, "ItemKNN", params={"n_neighbors": 5})
add(
    "evaluate EASE, catalog",
    evaluate,
    "EASE",
    data.TRAIN_OF_SOME_ITEMS,
    params={"catalog": list(range(data.N_ITEMS))},
)
add(
    "evaluate EASE, accuracy among exact negatives",
    evaluate,
    "EASE",
    metrics=["hit@3", "mrr", "precision@3", "ndcg(gain=binary)@3", "auc"],
    **CANDIDATES["exact"],
)
add(
    "evaluate EASE, item features",
    evaluate,
    "EASE",
    metrics="diversity@5",
    item_features=data.ITEM_FEATURES,
)
add(
    "evaluate PersonalPopular, targets",
    evaluate,
    "PersonalPopular",
    metrics=[f"recall(targets={kind})@15" for kind in ("all", "repeat", "new")],
    exclude_seen=False,
    **REPEATS,
)
add(
    "evaluate EASE, cold users folded in",
    evaluate,
    "EASE",
    data.TRAIN_OF_SOME_USERS,
    **GIVEN["tuple"],
)
add("recommend EASE, seen kept", recommend, "EASE", exclude_seen=False)
add("recommend Popular, cold user", recommend, "Popular", [0], data.TRAIN_OF_SOME_USERS)
add("predict Bias, cold users", predict, "Bias", data.TRAIN_OF_SOME_USERS)


# Lists, matrices and batches

Y_TRUE, SEEN = matrix(TEST), matrix(TRAIN)
FACTORS = data.USER_FACTORS, data.ITEM_FACTORS
BY_RANK, BY_SCORE = (data.LIST_ROWS.drop(columns=name) for name in ("score", "rank"))


def lists(recommendations, **keywords):
    return summarized(rv.evaluate_lists, recommendations, *xy(TEST), **keywords)


add("evaluate_lists dict", lists, data.LISTS, metrics=ACCURACY)
add("evaluate_lists ranks", lists, BY_RANK, threshold=4)
add("evaluate_lists tied scores", lists, BY_SCORE)
add("evaluate_lists train", lists, BY_RANK, train=xy(TRAIN)[0], metrics=USUAL + BEYOND)
add("evaluate_lists weights", lists, data.LISTS, sample_weight=data.WEIGHTS)
add("evaluate_lists missing lists", lists, BY_RANK[BY_RANK["user_id"] > 3])

for function, arrays in (
    (rv.evaluate_scores, [data.TIED_SCORES]),
    (rv.evaluate_factors, FACTORS),
):
    for name, keywords in {
        "no train": {},
        "train": {"train": SEEN, "metrics": [*USUAL, "auc", *BEYOND]},
        "threshold": {"train": csr_array(SEEN), "threshold": 5},
        "seen kept": {"train": SEEN, "exclude_seen": False},
        "weights": {"sample_weight": data.WEIGHTS[: data.N_USERS]},
        "items": {"train": SEEN, **CANDIDATES["items"]},
        "exact": {"train": SEEN, **CANDIDATES["exact"]},
    }.items():
        label = f"{function.__name__} {name}"
        add(label, summarized, function, Y_TRUE, *arrays, **keywords)

add(
    "evaluate_factors item bias",
    summarized,
    rv.evaluate_factors,
    csr_array(Y_TRUE),
    *FACTORS,
    item_bias=data.WEIGHTS[: data.N_ITEMS],
)


def ranking_functions(y_score):
    found = {
        name: getattr(metrics, name)(Y_TRUE, y_score, k=5)
        for name in (
            *["precision", "recall", "f1", "hit_rate", "mrr", "average_precision"],
            *["dcg", "ndcg", "arhr", "r_score"],
        )
    }
    return found | {
        "r_precision": metrics.r_precision(Y_TRUE, y_score),
        "roc_auc": metrics.roc_auc(Y_TRUE, y_score),
        "ndcg binary": metrics.ndcg(Y_TRUE, y_score, gain="binary"),
        "recall min": metrics.recall(Y_TRUE, y_score, 3, denominator="min"),
        "r_score normalized": metrics.r_score(Y_TRUE, y_score, normalize=True),
    }


def rating_functions(**keywords):
    X, y = xy(TEST)
    predicted = data.Regressor().fit(X, y).predict(X)
    return {
        name: getattr(metrics, name)(y, predicted, X["user_id"], **keywords)
        for name in ("rmse", "mse", "mae", "spearman", "kendall")
    }


def batches(**keywords):
    model = data.Cooccurrence().fit(csr_array(SEEN))
    loader = [(SEEN[at : at + 16], Y_TRUE[at : at + 16]) for at in (0, 16, 32)]
    found = batched.evaluate(model, loader, [*USUAL, "auc"], **keywords)
    return {spec: [np.nanmean(v), checksum(v)] for spec, v in found.items()}


add("ranking functions", ranking_functions, data.SCORES)
add("ranking functions, ties", ranking_functions, data.TIED_SCORES)
add("rating functions", rating_functions)
add("rating functions, weights", rating_functions, sample_weight=data.WEIGHTS)
for curve in (metrics.roc_curve, metrics.precision_recall_curve):
    add(curve.__name__, curve, Y_TRUE, data.TIED_SCORES, max_k=6)
add("batched.evaluate", batches)
add("batched.evaluate threshold", batches, threshold=5)
add("batched.evaluate seen kept", batches, exclude_seen=False)


# Searches and comparisons

WINDOWS = rv.TemporalSplit(2, test_size=0.2)


def search(model, grid, scoring):
    found = GridSearchCV(
        MODELS[model](), grid, scoring=scoring, cv=WINDOWS, refit=False
    ).fit(*xy(LOG))
    results = found.cv_results_
    return {key: results[key] for key in results if key.startswith("mean_test")}


def cross_compare(models, specs, **keywords):
    estimators = {name: MODELS[name]() for name in models}
    return rv.cross_compare(estimators, *xy(LOG), cv=WINDOWS, metrics=specs, **keywords)


def board(comparison, spec):
    first, *others = comparison.scores
    return {
        "scores": comparison.scores,
        "intervals": [comparison.interval(spec, name) for name in comparison.scores],
        "differences": [comparison.difference(spec, name, first) for name in others],
        "p_values": [comparison.p_value(spec, name, first) for name in others],
    }


def compared(models, specs, **keywords):
    return board(cross_compare(models, specs, **keywords), specs[0])


def compared_by_segment():
    segments = cross_compare(["Popular", "EASE"], ["ndcg@5"]).by(data.SEGMENTS)
    return {name: board(segments[name], "ndcg@5") for name in "ab"}


def evaluated_by_segment():
    result = rv.evaluate(fit("EASE"), *xy(TEST), metrics=["ndcg@5", "coverage@2"])
    segments = result.by(data.SEGMENTS)
    found = {name: summary(segments[name]) for name in "ab"}
    return found | {"interval": result.interval("ndcg@5", 0.9)}


def concatenated():
    specs, model = ["ndcg@5", "coverage@2", "rmse"], fit("Bias")
    parts = [TEST[TEST["user_id"] % 3 == part] for part in range(3)]
    results = [rv.evaluate(model, *xy(part), metrics=specs) for part in parts]
    return summary(rv.Evaluation.concat(results))


L2, DAMPING = {"l2": [5, 500]}, {"damping": [1, 20]}
add("search default score", search, "EASE", L2, None)
add("search scorers", search, "EASE", L2, rv.make_scorers([*USUAL, *BEYOND]))
add("search ranking", search, "EASE", L2, rv.make_ranking_scorer("mrr", threshold=4))
add("search rating", search, "Bias", DAMPING, rv.make_rating_scorer("rmse"))
add("search both", search, "Bias", DAMPING, rv.make_scorers(["mae", "ndcg@5"]))

THREE = ["Popular", "EASE", "ItemKNN"]
add("cross_compare", compared, THREE, ["ndcg@5", "coverage@2"])
add("cross_compare baseline", compared, THREE, ["map"], baseline="Popular")
add("cross_compare plain", compared, THREE, ["mrr"], correction=None, confidence=0.9)
add("cross_compare ratings", compared, ["Bias", "table"], ["rmse", "mae"])
add("Comparison.by", compared_by_segment)
add("Evaluation.by", evaluated_by_segment)
add("Evaluation.concat", concatenated)


# The command


def key_paths(value, prefix=""):
    if isinstance(value, list):
        return set().union(*(key_paths(each, f"{prefix}[]") for each in value))
    if isinstance(value, dict):
        return set().union(*(key_paths(value[k], f"{prefix}/{k}") for k in value))
    return {prefix}


def json_keys(command):
    pytest.importorskip("duckdb")
    files = {"log": LOG, "train": TRAIN, "test": TEST, "a": BY_RANK, "b": BY_SCORE}
    out = io.StringIO()
    with TemporaryDirectory() as folder, chdir(folder):
        for name, rows in files.items():
            rows.to_csv(f"{name}.csv", index=False)
        with redirect_stdout(out), redirect_stderr(io.StringIO()) as err:
            assert main([*command.split(), "--json"]) == 0, err.getvalue()
    return sorted(key_paths(json.loads(out.getvalue())))


for command in (
    "compare log.csv --models popular,bias --metrics ndcg@5,rmse",
    "score test.csv a.csv b.csv --train train.csv --metrics ndcg@5",
    "split log.csv --out parts",
):
    add(f"keys of receval {command.split()[0]}", json_keys, command)


def plain(value):
    """Turn a result into what JSON holds, with 12 digits."""
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, np.ndarray | np.generic | pd.Series):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    return float(f"{value:.12g}") if isinstance(value, float) else value


def write():
    known = json.loads(VALUES.read_text()) if VALUES.exists() else {}
    dump = partial(json.dumps, separators=(",", ":"), allow_nan=False)
    lines = [
        f"{dump(name)}:{dump(known[name] if name in known else plain(call()))}"
        for name, call in CALLS.items()
    ]
    VALUES.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    write()
