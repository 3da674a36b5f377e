"""The data and models of the released calls. Changing them changes every value."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, RegressorMixin

N_USERS, N_ITEMS = 40, 30
START, DAY = 1_704_067_200, 86_400
COLUMNS = ["user_id", "item_id", "timestamp"]


def uniform(seed, *shape):
    # Unlike Generator's, the streams of RandomState are the same in every NumPy.
    return np.random.RandomState(seed).random_sample(shape)


def make_log():
    """Give each user 14 to 18 distinct items, one a day, in shuffled rows."""
    appeal = uniform(0, N_USERS, N_ITEMS) * np.linspace(2, 1, N_ITEMS)
    appeal += 0.5 * (np.arange(N_USERS)[:, None] % 3 == np.arange(N_ITEMS) % 3)
    noise, order = uniform(1, N_USERS, N_ITEMS), uniform(2, N_USERS, N_ITEMS)
    rows = []
    for user in range(N_USERS):
        items = np.argsort(-appeal[user])[: 14 + user % 5]
        for day, item in enumerate(items[np.argsort(order[user, items])]):
            time = START + day * DAY + 3600 * (user % 12)
            rating = 1 + int(3.5 * noise[user, item] + 0.5 * (item % 4))
            rows.append((user, item, time, day // 2, rating))
    log = pd.DataFrame(rows, columns=[*COLUMNS, "order_id", "rating"])
    return log.iloc[np.argsort(uniform(3, len(log)))].reset_index(drop=True)


def xy(rows):
    return rows[COLUMNS], rows["rating"].to_numpy(dtype=float)


def matrix(rows):
    ratings = np.zeros((N_USERS, N_ITEMS))
    ratings[rows["user_id"], rows["item_id"]] = rows["rating"]
    return ratings


def with_text_ids(rows):
    return rows.assign(
        user_id=rows["user_id"].map("u{}".format),
        item_id=rows["item_id"].map("i{}".format),
    )


LOG = make_log()
_day = (LOG["timestamp"] - START) // DAY
TRAIN, TEST = LOG[_day < 10], LOG[_day >= 10]
REVEALED, REST = LOG[_day.between(10, 11)], LOG[_day >= 12]

# Later rows of pairs that are in the training rows too.
_again = LOG[_day < 2].assign(timestamp=START + 30 * DAY)
_again = _again.assign(rating=6 - _again["rating"])
TEST_WITH_REPEATS = pd.concat([TEST, _again], ignore_index=True)
LOG_WITH_REPEATS = pd.concat([LOG, _again], ignore_index=True)

TRAIN_OF_SOME_USERS = TRAIN[TRAIN["user_id"] % 5 > 0]
TRAIN_OF_SOME_ITEMS = TRAIN[TRAIN["item_id"] % 10 != 7]

WEIGHTS = 0.5 + uniform(4, len(TEST))
SCORES = uniform(5, N_USERS, N_ITEMS) + 0.1 * matrix(TEST)
TIED_SCORES = np.floor(4 * SCORES)
USER_FACTORS, ITEM_FACTORS = uniform(6, N_USERS, 4), uniform(7, N_ITEMS, 4) - 0.5
ITEM_FEATURES = pd.DataFrame(uniform(8, N_ITEMS, 3), columns=["a", "b", "c"]).assign(
    item_id=range(N_ITEMS)
)
IN_STOCK = [item for item in range(N_ITEMS) if item % 4]
PAIRS = pd.DataFrame(
    np.argwhere(uniform(9, N_USERS, N_ITEMS) < 0.6), columns=COLUMNS[:2]
)
SEGMENTS = {user: "ab"[user % 2] for user in range(N_USERS)}
LISTS = {user: np.argsort(-SCORES[user])[:12].tolist() for user in range(N_USERS)}
LIST_ROWS = pd.DataFrame(
    [
        (user, item, rank, TIED_SCORES[user, item])
        for user, items in LISTS.items()
        for rank, item in enumerate(items, start=1)
    ],
    columns=["user_id", "item_id", "rank", "score"],
)


class Regressor(RegressorMixin, BaseEstimator):
    """A table model: the mean rating, plus a fixed amount for each pair."""

    def fit(self, X, y):
        self.mean_ = float(np.mean(y))
        return self

    def predict(self, X):
        users, items = np.asarray(X)[:, :2].astype(int).T
        return self.mean_ + SCORES[users, items] - 0.5


class Cooccurrence:
    """A matrix model. Its scores are whole numbers, so its ties are exact."""

    def fit(self, matrix):
        self.together = (matrix.T @ matrix).toarray()
        return self

    def predict(self, history):
        return history @ self.together
