"""Refuse test rows that don't fit the training rows."""

import numpy as np

from sklearn_receval._data.hashing import hash_ids
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._utils.typing import Array


def check_whole_queries(training: Interactions, test: Interactions) -> None:
    """Raise if a query has some of its rows in training, and others in the test."""
    if test.queries.ids is None or training.query_col != test.query_col:
        return
    trained = training.queries.find(test.queries)
    if (shared := np.flatnonzero(trained >= 0)).size == 0:
        return
    is_split = _hash_items(training)[trained[shared]] != _hash_items(test)[shared]
    if is_split.any():
        first, users, ids = shared[is_split][0], test.queries.users, test.queries.ids
        column = test.query_col
        raise ValueError(
            f"{is_split.sum()} of the {test.queries.size} test queries have other rows "
            f"in training, such as {column} {ids.ids.item(ids.codes[first])!r} of user "
            f"{users.ids.item(users.codes[first])!r}, so the model has seen part of "
            f"their answers. Keep queries whole with TemporalSplit(basket_col="
            f"{column!r}), LeaveLastOut(basket_col={column!r}) or ColdUserSplit(); if "
            "they are different queries, give them different ids."
        )


def _hash_items(log: Interactions) -> Array:
    hashes = np.zeros(log.queries.size, dtype=np.uint64)
    np.add.at(hashes, log.query_codes, hash_ids(log.items.ids)[log.item_codes])
    return hashes


def check_user_col(test: Table, training: Table) -> None:
    """Raise if another column, such as that of requests, is taken for the users."""
    fitted, tested = training.require("user"), test.require("user")
    if fitted == tested:
        return
    if test.is_array or training.is_array:
        # Positions mean the same only in a table that is laid out alike.
        is_other = test.names == training.names and test.find("item") == training.find(
            "item"
        )
    else:
        is_other = fitted in test.names or tested in training.names
    if is_other:
        raise ValueError(
            f"The recommender was fitted with the users in column {fitted!r}, so it "
            f"can't take column {tested!r} of {test.name} for users. To rank each of "
            "its values on its own, keep the user column and "
            f"pass query_col={tested!r}."
        )
