"""Models whose scores a test chooses."""

import numpy as np

from tests.data.tables import rows_of


class PairModel:
    """Scores by the product of known vectors; folding in adds an item's to a user's."""

    def __init__(self, users, items):
        self.users, self.items = users, items

    def fit(self, X, y=None):
        return self

    def score_of(self, user, item):
        return float(self.users[user] @ self.items[item])

    def predict(self, X):
        return np.array([self.score_of(u, i) for u, i, *_ in rows_of(X)])

    def with_pairs(self, pairs):
        users = dict(self.users)
        for user, item, *_ in pairs:
            users[user] = users[user] + self.items[item] * [1, 1, 0]
        return type(self)(users, self.items)

    def fold_in(self, X, y=None):
        return self.with_pairs(rows_of(X))

    def vectors(self, users, items):
        return (
            np.array([self.users[user] for user in users]),
            np.array([self.items[item] for item in items]),
        )


class FactorModel(PairModel):
    factors = PairModel.vectors


class DenseModel(PairModel):
    def score_items(self, users, items):
        users, items = self.vectors(users, items)
        return users @ items.T


class ItemScores:
    """Gives every user the same score for an item."""

    def __init__(self, scores):
        self.scores = scores

    def fit(self, X, y=None):
        return self

    def predict(self, X):
        return np.array([self.scores[row[1]] for row in rows_of(X)])


class Replay:
    """Answers each batch with the next rows of a matrix."""

    def __init__(self, scores, wrap=lambda scores: scores):
        self.scores, self.wrap, self.at = scores, wrap, 0

    def predict(self, history):
        start, self.at = self.at, self.at + np.shape(history)[0]
        return self.wrap(self.scores[start : self.at])
