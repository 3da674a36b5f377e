"""Replay sessions, and rank each next item by a Markov chain that is already fitted."""

from functools import partial

import numpy as np

SPECS = ["hit_rate@20", "ndcg@20"]


def tables(data):
    import pandas as pd

    log = pd.DataFrame({name: data[name] for name in ("session_id", "item_id", "time")})
    return log[~data["is_test"]], log[data["is_test"]]


def chain(train):
    """Count the transitions, with noise so that no tie rule matters."""
    items, n_items = train["item_id"].to_numpy(), train["item_id"].max() + 1
    follows = np.diff(train["session_id"]) == 0
    counts = np.random.default_rng(0).random((n_items, n_items), dtype=np.float32)
    np.add.at(counts, (items[:-1][follows], items[1:][follows]), 1)
    return counts


class Chain:
    def __init__(self, counts):
        self.counts = counts

    def fit(self, sequences):
        return self

    def predict(self, sequences):
        return self.counts[sequences.padded(1)[:, 0]]


def replay(model, test):
    from sklearn_receval import NextItem, evaluate

    keywords = {"metrics": SPECS, "given": NextItem(), "exclude_seen": False}
    return partial(evaluate, model, test, **keywords)


def ours(data):
    from sklearn_receval import RecommenderAdapter

    train, test = tables(data)
    model = RecommenderAdapter(partial(Chain, chain(train)), interface="sequence")
    return replay(model.fit(train), test), lambda result: result.scores


def our_baseline(data):
    from sklearn_receval.baselines import SequentialRules

    train, test = tables(data)
    return replay(SequentialRules(1).fit(train), test), lambda result: {}


def cornac(data):
    from cornac import metrics, models
    from cornac.eval_methods import NextItemEvaluation

    train, test = tables(data)
    sides = train.to_numpy().tolist(), test.to_numpy().tolist()
    method = NextItemEvaluation.from_splits(*sides, fmt="SIT", mode="next")
    ids = list(method.train_set.iid_map)
    counts = chain(train)[np.ix_(ids, ids)]

    class CornacChain(models.NextItemRecommender):
        def score(self, user_idx, history_items, **kwargs):
            return counts[history_items[-1]]

    model = CornacChain("chain").fit(method.train_set)
    theirs = [metrics.HitRatio(20), metrics.NDCG(20)]
    sets = method.train_set, method.test_set
    run = partial(method.eval, model, *sets, True, theirs, mode="next")
    return run, lambda r: dict(zip(SPECS, r.metric_avg_results.values(), strict=True))
