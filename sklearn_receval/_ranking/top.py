"""The top-k lists of many users."""

from functools import partial

import numpy as np

from sklearn_receval._data.sets import ItemSets
from sklearn_receval._ranking.kernels.block import (
    NaNScoreError,
    Pairs,
    Query,
    tie_priority,
)
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.groups import blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import Array, Ints


def top_items(
    scores: Scores, excluded: ItemSets, k: int, users: Array, items: Array
) -> Pairs:
    """Return the best `k` of `items` for each of `users`, the rows of `scores`."""
    k = min(k, len(items))
    rank = partial(_rank, scores, excluded, k, tie_priority(items))
    work = list(blocks(len(users), min(2048, 2**20 // k)))
    try:
        return Pairs.join(
            list(Workers(None, thread_safe=scores.thread_safe).map(rank, work))
        )
    except NaNScoreError as error:
        raise error.named(users, items) from None


def _rank(
    scores: Scores, excluded: ItemSets, k: int, priority: Ints, users: slice
) -> Pairs:
    own, rows = excluded[users], np.arange(users.start, users.stop)
    with np.errstate(over="ignore", invalid="ignore"):
        return scores.rank(
            Query(rows, ItemSets.empty(*own.shape), own, 0, k, priority)
        ).lists
