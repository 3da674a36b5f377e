"""Metrics of how popular the listed items are."""

import numpy as np

from sklearn_receval._utils.typing import Floats
from sklearn_receval.metrics._lists import Lists
from sklearn_receval.metrics._registry import built_in


def _n_training_users(lists: Lists) -> int:
    training = lists._queries.training
    assert training is not None
    return training.popularity.n_users


@built_in("lists", greater_is_better=False, needs=("training",))
def popularity(lists: Lists, k: int) -> Floats:
    """Return the mean share of the training users who have each listed item."""
    return lists.mean(lists.popularity / _n_training_users(lists))


@built_in("lists", needs=("training",))
def novelty(lists: Lists, k: int) -> Floats:
    """Return the mean self-information of the listed items, in bits."""
    return lists.mean(np.log2(_n_training_users(lists) / lists.popularity.clip(min=1)))
