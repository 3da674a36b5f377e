"""The adapter beside the libraries that it wraps: time to fit, and to evaluate.

Run it with ``python benchmarks/libraries.py [--quick] [library ...]``. Both sides
evaluate the same fitted model, and the script fails if their values differ.
"""

import argparse
import math
import os
import time
from functools import partial

import cornac
import lightfm.evaluation
import numpy as np
import surprise
from implicit.als import AlternatingLeastSquares
from implicit.evaluation import ranking_metrics_at_k
from scipy import sparse
from threadpoolctl import threadpool_limits

from sklearn_receval import RecommenderAdapter, evaluate, holdout_split
from sklearn_receval.datasets import make_interactions

THREADS = os.cpu_count()


class OnMatrices:
    def read_train(self, X, y):
        self.users, self.items = np.unique(X.user_id), np.unique(X.item_id)
        return self.read_test(X, y, None)

    def read_test(self, X, y, train):
        cells = self.users.searchsorted(X.user_id), self.items.searchsorted(X.item_id)
        return sparse.csr_matrix((y, cells), (len(self.users), len(self.items)))


class Implicit(OnMatrices):
    spec = "ndcg(gain=binary)@10"
    factory = partial(AlternatingLeastSquares, factors=64, random_state=0)

    def fit(self, train):
        with threadpool_limits(1, "blas"):
            self.factory().fit(train, show_progress=False)

    def evaluate(self, model, train, test):
        options = {"K": 10, "show_progress": False, "num_threads": THREADS}
        return ranking_metrics_at_k(model, train, test, **options)["ndcg"]


class LightFM(OnMatrices):
    spec = "precision@10"
    factory = partial(lightfm.LightFM, no_components=32, loss="warp", random_state=0)

    def fit(self, train):
        self.factory().fit(train)

    def evaluate(self, model, train, test):
        precision = lightfm.evaluation.precision_at_k
        return precision(model, test, train, k=10, num_threads=THREADS).mean()


class Surprise:
    spec = "rmse"
    factory = partial(surprise.SVD, random_state=0)

    def read_train(self, X, y):
        table = X[["user_id", "item_id"]].assign(rating=y)
        data = surprise.Dataset.load_from_df(table, surprise.Reader())
        return data.build_full_trainset()

    def read_test(self, X, y, train):
        return triples(X, y)

    def fit(self, train):
        self.factory().fit(train)

    def evaluate(self, model, train, test):
        return surprise.accuracy.rmse(model.test(test), verbose=False)


class Cornac:
    spec = "ndcg(gain=binary)@10"
    factory = partial(cornac.models.BPR, k=32, max_iter=10, learning_rate=0.05, seed=0)

    def read_train(self, X, y):
        return cornac.data.Dataset.from_uir(triples(X, y))

    def read_test(self, X, y, train):
        maps = train.uid_map, train.iid_map
        return cornac.data.Dataset.build(triples(X, y), "UIR", *maps)

    def fit(self, train):
        self.factory().fit(train)

    def evaluate(self, model, train, test):
        ranking_eval = cornac.eval_methods.base_method.ranking_eval
        return ranking_eval(model, [cornac.metrics.NDCG(10)], train, test)[0][0]


LIBRARIES = {
    "implicit": Implicit,
    "lightfm": LightFM,
    "surprise": Surprise,
    "cornac": Cornac,
}


def triples(X, y):
    return list(zip(X.user_id.tolist(), X.item_id.tolist(), y.tolist(), strict=True))


def fastest(repeats, function, *args, **kwargs):
    """Return the least time of some calls, and what the last returned."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function(*args, **kwargs)
        times.append(time.perf_counter() - start)
    return min(times), value


def measure(name, timed, X_train, X_test, y_train, y_test):
    """Return one row for each of the two tables."""
    library = LIBRARIES[name]()
    reading, train = timed(library.read_train, X_train, y_train)
    own_fit, _ = timed(library.fit, train)
    our_fit, model = timed(RecommenderAdapter(library.factory).fit, X_train, y_train)

    test = library.read_test(X_test, y_test, train)
    own, expected = timed(library.evaluate, model.estimator_, train, test)
    ours, result = timed(evaluate, model, X_test, y_test, metrics=[library.spec])
    value = result.scores[library.spec]
    # Their single precision may swap a few items that are all but tied.
    if not math.isclose(value, expected, rel_tol=1e-4):
        raise SystemExit(f"{name}: {library.spec} is {value}, but {expected} there.")
    return (
        f"| {name} | {own_fit:.3f} | {reading + own_fit:.3f} | {our_fit:.3f} "
        f"| {our_fit / (reading + own_fit) - 1:+.0%} |",
        f"| {name} | `{library.spec}` | {value:.5f} | {own:.3f} | {ours:.3f} "
        f"| {own / ours:.1f}x |",
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="small data, one run")
    parser.add_argument("libraries", nargs="*", help=f"of {', '.join(LIBRARIES)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.libraries) - set(LIBRARIES):
        parser.error(f"unknown {sorted(unknown)}; choose from {list(LIBRARIES)}")
    size = (300, 200, 6000) if arguments.quick else (10_000, 5000, 1_000_000)
    repeats = 1 if arguments.quick else 3

    X, y = make_interactions(*size, as_frame=True)
    X_train, X_test, y_train, y_test = holdout_split(X, y, random_state=0)
    known = X_test.item_id.isin(X_train.item_id)  # a matrix has no room for the rest
    data = X_train, X_test[known], y_train, y_test[known]
    rows = [
        measure(name, partial(fastest, repeats), *data)
        for name in arguments.libraries or LIBRARIES
    ]
    print("{:,} users, {:,} items, {:,} rows.".format(*size), end=" ")
    print(f"Seconds, best of {repeats}, on {THREADS} cores.\n")
    print("| library | its fit | with building its input | adapter | overhead |")
    print("|---|---|---|---|---|", *(row[0] for row in rows), sep="\n", end="\n\n")
    print("| library | metric | value | its evaluator | ours | speed-up |")
    print("|---|---|---|---|---|---|", *(row[1] for row in rows), sep="\n")


if __name__ == "__main__":
    main()
