"""Metrics of how popular the listed items are, and of their groups."""

import numpy as np

from sklearn_receval._utils.typing import Floats
from sklearn_receval.metrics._lists import Lists
from sklearn_receval.metrics._registry import Group, built_in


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


@built_in("lists")
def exposure(lists: Lists, k: int, *, group: Group) -> Floats:
    """Return the share of each list that a group of items fills."""
    return lists.mean(lists.in_group(str(group)))
