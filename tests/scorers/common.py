"""Data, and models that count how often they are asked to rank."""

import numpy as np
from sklearn.base import BaseEstimator

from sklearn_receval import PerUserHoldout, evaluate, holdout_split
from sklearn_receval.datasets import make_interactions

X, y = make_interactions(60, 40, 900, as_frame=True)
TRAIN, TEST, Y_TRAIN, Y_TEST = holdout_split(X, y, random_state=0)
CV = PerUserHoldout(2, random_state=0)
WEIGHTS = np.random.default_rng(0).uniform(0.1, 3, len(X))


class Counting(BaseEstimator):
    """Scores `sign` times an item's total weight, and counts its ranking passes."""

    def __init__(self, sign=1):
        self.sign = sign

    def fit(self, X, y=None, sample_weight=None):
        self.totals_ = np.bincount(np.asarray(X)[:, 1], sample_weight, minlength=40)
        self.passes_ = 0
        return self

    def predict(self, X):
        return self.sign * self.totals_[np.asarray(X)[:, 1]]

    def score_items(self, users, items):
        self.passes_ += 1
        return np.tile(self.sign * self.totals_[items], (len(users), 1))


def passes(model, X, y=None):
    """Score a model by its number of ranking passes so far."""
    return model.estimator_.passes_


def by_hand(model, spec, *, y=y, fit_weights=None, weights=None):
    """Return the figure of each fold of `CV`, without a scorer."""

    def take(values, rows):
        return None if values is None else np.asarray(values)[rows]

    return [
        evaluate(
            model.fit(X.iloc[train], take(y, train), take(fit_weights, train)),
            X.iloc[test],
            take(y, test),
            metrics=spec,
            sample_weight=take(weights, test),
        ).scores[spec]
        for train, test in CV.split(X)
    ]
