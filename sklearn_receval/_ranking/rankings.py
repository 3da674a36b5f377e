"""What ranking a block of queries gives, and how much of it is asked for."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sklearn_receval._ranking.kernels.block import NO_PAIRS, Pairs
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._utils.typing import Bools, Floats, Ints

#: Deeper than any catalogue.
FULL_DEPTH = 2**31


class Depth(NamedTuple):
    """How much of each ranking is needed; this is all that ranking knows of metrics."""

    #: Targets need a place down to this rank.
    targets: int = 0
    #: How many of the best items to list.
    lists: int = 0
    #: Whether to keep the score of every candidate.
    all_scores: bool = False


@dataclass(frozen=True, eq=False)
class Rankings:
    """The rankings of a block: one per query or, with sampled negatives, per target.

    Attributes
    ----------
    placements : where each target stands. Its `user` numbers the rankings from 0.
    targets : each placement's position among the targets of all queries.
    lists : each query's best items in order; the rows count all queries.
    scores : every candidate's score, if asked for; the rows number the rankings.
    probability : with sampled negatives, how likely each ranking is for its target.
    """

    placements: Placements
    targets: Ints | slice
    lists: Pairs = NO_PAIRS
    scores: Pairs = NO_PAIRS
    probability: Floats | None = None

    def filled(self, marks: Bools, other: "Rankings", first_query: int) -> "Rankings":
        """Take the marked rankings, which list nothing here, from `other`."""
        own, theirs = self.placements, other.placements
        placements = replace(
            own,
            above=np.where(marks[own.user], theirs.above, own.above),
            tied=np.where(marks[own.user], theirs.tied, own.tied),
            n_candidates=np.where(marks, theirs.n_candidates, own.n_candidates),
        )
        lists = other.lists.take(marks[other.lists.rows - first_query])
        scores = other.scores.take(marks[other.scores.rows])
        return replace(
            self,
            placements=placements,
            lists=Pairs.join([self.lists, lists]),
            scores=Pairs.join([self.scores, scores]),
        )
