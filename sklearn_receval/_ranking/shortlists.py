"""The answers of models that list a few items, and say nothing of the others."""

from abc import ABC, abstractmethod
from typing import NamedTuple, TypeAlias

import numpy as np

from sklearn_receval._data.sets import ItemSets
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._ranking.kernels.block import Pairs
from sklearn_receval._ranking.listed import ListedScores
from sklearn_receval._ranking.negatives import owners_of
from sklearn_receval._ranking.rankings import Depth
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.typing import Bools, Ints


class Picked(NamedTuple):
    """The listed candidates of a block's rankings, and how many each has in all."""

    pairs: Pairs
    n_candidates: Ints


class Shortlists(ABC):
    """Lists some candidates of each ranking. Other targets earn nothing."""

    thread_safe = False
    #: What ranks for the queries that are marked, if they get no list.
    fallback: "tuple[Bools, Answers] | None" = None

    @abstractmethod
    def size(self, queries: Queries, depth: Depth) -> int:
        """Return about how long a list is."""

    @abstractmethod
    def pick(self, queries: Queries, depth: Depth, block: slice) -> Picked:
        """List items for the rankings of a block, which the rows count from 0."""


#: All that `rank` can rank.
Answers: TypeAlias = Scores | ListedScores | Shortlists


def rankings_of(queries: Queries, block: slice) -> tuple[Ints, ItemSets]:
    """Return the query and the targets of each ranking of a block."""
    targets = queries.targets.sets
    if queries.candidates.sampler is None:
        return np.arange(block.start, block.stop), targets[block]
    each = np.arange(block.stop - block.start + 1)
    return owners_of(targets, block), ItemSets(
        each, targets.items[block], targets.n_items
    )
