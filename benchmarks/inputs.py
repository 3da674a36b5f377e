"""The inputs, made once and kept as plain arrays that every environment can read.

Delete the cache after changing this file.
"""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from implicit.cpu.als import AlternatingLeastSquares
from implicit.cpu.bpr import BayesianPersonalizedRanking
from scipy import sparse
from sklearn.preprocessing import normalize
from threadpoolctl import threadpool_limits

from benchmarks.worker import load
from sklearn_receval import PerUserHoldout, holdout_split
from sklearn_receval.datasets import make_interactions

CACHE = Path(__file__).parent.parent / ".benchmark_cache"


def cached(name, quick):
    """Return the folder that holds an input, making it if need be."""
    folder = CACHE / ("quick" if quick else "full") / name
    if not folder.exists():
        print(f"Making the input {name!r} ...", flush=True)
        data = MAKERS[name](quick)
        folder.parent.mkdir(parents=True, exist_ok=True)
        # Renamed when whole, so that an interrupted run leaves no half input.
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        for key, value in data.items():
            if sparse.issparse(value):
                sparse.save_npz(draft / key, value, compressed=False)
            else:
                np.save(draft / key, np.ascontiguousarray(value))
        draft.rename(folder)
    return folder


def matrices(quick):
    """50,000 users x 25,000 items; 5 million rows to train and a tenth to test."""
    *shape, n_rows = (1000, 2000, 40_000) if quick else (50_000, 25_000, 5_580_000)
    X, _ = make_interactions(*shape, n_rows)
    sides = holdout_split(X, cv=PerUserHoldout(1, test_size=0.1, random_state=0))
    train, test = (
        sparse.csr_array((np.ones(len(X), "float32"), X.T[:2].astype("int32")), shape)
        for X in sides
    )
    return {"train": train, "test": test}


def trained(kind, quick):
    data = load(cached("matrices", quick))
    with threadpool_limits(1, "blas"):
        model = kind(random_state=0)
        model.fit(sparse.csr_matrix(data["train"]), show_progress=False)
    return data | {side: getattr(model, side) for side in SIDES}


SIDES = "user_factors", "item_factors"
als = partial(trained, partial(AlternatingLeastSquares, 64, iterations=10))
# BPR adds a column for the item's bias.
bpr = partial(trained, partial(BayesianPersonalizedRanking, 63, 0.05, iterations=30))


def unit_norm(quick):
    data = load(cached("als", quick))
    return data | {side: normalize(data[side]) for side in SIDES}


def dense(quick):
    """ALS scores for 10,000 users, with seen items already sent to the bottom."""
    data = load(cached("als", quick), share=0.2)
    scores = data["user_factors"] @ data["item_factors"].T
    scores[data["train"].nonzero()] = scores.min()
    return {"scores": scores, "test": data["test"]}


def tied(quick):
    """The same, but all scores below a user's five best are 0."""
    data = load(cached("dense", quick))
    scores = data["scores"]
    scores[scores < np.partition(scores, -5, axis=1)[:, [-5]]] = 0
    return data


def lists(quick):
    """ALS's 100 best unseen items for 100,000 users: each user occurs twice."""
    data = load(cached("als", quick))
    model = AlternatingLeastSquares()
    model.user_factors, model.item_factors = (data[side] for side in SIDES)
    train = sparse.csr_matrix(data["train"])
    with threadpool_limits(1, "blas"):
        top, _ = model.recommend(np.arange(train.shape[0]), train, N=100)
    return {"top": np.vstack([top] * 2), "test": sparse.vstack([data["test"]] * 2)}


def lists_with_real_ids(quick):
    """The same, where ids are random 8-digit numbers, and so users are in no order."""
    data, rng = load(cached("lists", quick)), np.random.default_rng(0)
    ids = (10**7 + rng.choice(9 * 10**7, n, replace=False) for n in data["test"].shape)
    return data | dict(zip(["user_ids", "item_ids"], ids, strict=True))


def one_target(quick):
    """ALS factors, and one of each user's test items."""
    data = load(cached("als", quick))
    test = data.pop("test")
    users = np.flatnonzero(np.diff(test.indptr))
    return data | {
        "train": data["train"][users],
        "user_factors": data["user_factors"][users],
        "targets": test.indices[test.indptr[users]],
    }


def log_by_time(quick):
    """10 million rows of 100,000 users."""
    sizes = (1000, 2000, 40_000) if quick else (100_000, 25_000, 10_000_000)
    X, _ = make_interactions(*sizes)
    # Tools disagree on which side a user's only row belongs.
    X = X[np.bincount(X[:, 0])[X[:, 0]] > 1]
    return dict(zip(["user_id", "item_id", "timestamp"], X.T, strict=True))


def log_by_user(quick):
    """The same rows by user and item, as in MovieLens."""
    log = load(cached("log_by_time", quick))
    order = np.lexsort([log["item_id"], log["user_id"]])
    return {name: values[order] for name, values in log.items()}


def ratings(quick):
    """20 ratings from 1 to 5 and noisy predictions for each of 100,000 users."""
    rng = np.random.default_rng(0)
    user = np.arange(500 if quick else 100_000).repeat(20)
    y = rng.integers(1, 6, len(user)).astype(float)
    return {"user": user, "y": y, "pred": y + rng.normal(0, 2, len(user))}


def requests(quick):
    """200,000 requests of 50,000 users, in time order, with 5 to 55 items each."""
    rng, n_requests = np.random.default_rng(0), 1000 if quick else 200_000
    sizes = rng.integers(5, 56, n_requests)
    request = np.arange(n_requests).repeat(sizes)
    position = np.arange(len(request)) - (sizes.cumsum() - sizes)[request]
    # Steps through a prime number of items never repeat one.
    start, step = rng.integers(1, 20_011, (2, n_requests))[:, request]
    score = rng.normal(size=len(request))
    clicked = score + rng.normal(size=len(request)) > 2.5
    # Like MIND, each request has a click and an item without one.
    clicked[position == 0], clicked[position == 1] = True, False
    items = (start + step * position) % 20_011
    order = np.lexsort([rng.random(len(request)), request])
    return {
        "user_id": rng.integers(n_requests // 4, size=n_requests)[request],
        "item_id": items[order],
        "request_id": request,
        "score": score[order],
        "clicked": clicked[order].astype(np.int64),
    }


def random_walks(n_rows, n_items, rng):
    """Items that mostly follow from the one before, and else are popular ones."""
    jumps = rng.random(n_rows) < 0.4
    jumps[0] = True
    moves = np.where(jumps, 0, rng.geometric(0.3, n_rows)).cumsum()
    last_jump = np.maximum.accumulate(np.arange(n_rows) * jumps)
    starts = (n_items * rng.random(n_rows) ** 3).astype(np.int64)
    return (starts[last_jump] + moves - moves[last_jump]) % n_items


def sessions(quick):
    """Sessions of 6 clicks on 3,000 items; the last 2,000 give 10,000 steps."""
    n_sessions, n_items = (2000, 100) if quick else (40_000, 3000)
    row = np.arange(6 * n_sessions)
    return {
        "session_id": row // 6,
        "item_id": random_walks(len(row), n_items, np.random.default_rng(0)),
        "time": row,
        "is_test": row >= 0.95 * len(row),
    }


def folds(quick):
    """A million rows in the shape of MovieLens 1M, and three random folds of them."""
    X, _ = make_interactions(*(300, 200, 8000) if quick else (6000, 3700, 1_000_000))
    tested = np.zeros((len(X), 3), dtype=bool)
    for number, (_, test) in enumerate(PerUserHoldout(3, random_state=0).split(X)):
        tested[test, number] = True
    return {"X": X[:, :2], "tested": tested}


MAKERS = {
    "folds": folds,
    "sessions": sessions,
    "requests": requests,
    "matrices": matrices,
    "als": als,
    "bpr": bpr,
    "unit_norm": unit_norm,
    "dense": dense,
    "tied": tied,
    "lists": lists,
    "lists_with_real_ids": lists_with_real_ids,
    "one_target": one_target,
    "log_by_time": log_by_time,
    "log_by_user": log_by_user,
    "ratings": ratings,
}
