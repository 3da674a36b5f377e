"""What most users take, and what each user takes most."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._evaluation.model import Context, Model
from sklearn_receval._models.recommender import Recommender
from sklearn_receval._models.training import TrainingData
from sklearn_receval._protocol.given import Revealed
from sklearn_receval._ranking.kernels.block import Block, Pairs, Ranks
from sklearn_receval._ranking.kernels.pairs import rank_pairs
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._ranking.shared import SharedScores
from sklearn_receval._utils.groups import ranges
from sklearn_receval._utils.typing import Array, Floats, Ints


class Popular(Recommender):
    """Score each item by its number of distinct training users.

    Parameters
    ----------
    user_col, item_col, time_col, query_col, catalog : default=None
        As in `Recommender`.

    Examples
    --------
    >>> from sklearn_receval.baselines import Popular
    >>> Popular().fit([(1, "a"), (2, "a"), (2, "b")]).recommend([3]).tolist()
    [[3, 'a', 1, 2.0], [3, 'b', 2, 1.0]]
    """

    def _fit(self, data: TrainingData) -> Model:
        return _PopularModel(data.log)


class PersonalPopular(Recommender):
    """Buy it again: rank by the user's own number of rows, then by popularity.

    Evaluate it with ``exclude_seen=False``; otherwise it ranks as `Popular` does.

    Parameters
    ----------
    user_col, item_col, time_col, query_col, catalog : default=None
        As in `Recommender`.

    Examples
    --------
    >>> from sklearn_receval.baselines import PersonalPopular
    >>> model = PersonalPopular().fit([(1, "a"), (2, "a"), (3, "b"), (3, "b")])
    >>> model.recommend([3], exclude_seen=False)[:, 1].tolist()
    ['b', 'a']
    """

    def _fit(self, data: TrainingData) -> Model:
        return _PersonalModel(data.log, data.log)


@dataclass(frozen=True, eq=False)
class _PopularModel(Model):
    training: Interactions

    def scores(self, context: Context, items: Array) -> Scores:
        return SharedScores(self.training.popularity(items))

    def fold_in(self, revealed: Revealed) -> Model:
        return self


class _PersonalModel(Model):
    def __init__(self, training: Interactions, history: Interactions) -> None:
        self.training, self.history = training, history
        self.counts = history.matrix(history.pair_values(None, None))
        self.counts.resize(
            history.shape[0] + 1, history.shape[1] + 1
        )  # for unknown ids

    def scores(self, context: Context, items: Array) -> Scores:
        user_of_query, users = context.users
        # Below 1, so that popularity only orders items with equal counts.
        base = self.training.popularity(items) / (len(self.training.users) + 1)
        counts = self.counts[self.history.users.find(users)]
        boosts = counts[:, self.history.items.find(items)]
        return _BoostedScores(base, boosts).for_queries(user_of_query)

    def fold_in(self, revealed: Revealed) -> Model:
        return _PersonalModel(self.training, revealed.history)


class _BoostedScores(Scores):
    """Scores common to all users, plus a sparse matrix that outweighs them."""

    def __init__(self, base: Floats, boosts: Any) -> None:
        self.common, self.n_items = SharedScores(base), len(base)
        self.boosts = boosts
        boosts.sort_indices()

    def dense(self, rows: Ints) -> Floats:
        scores: Floats = self.boosts[rows].toarray()
        scores += self.common.scores
        return scores

    def pairs(self, rows: Ints, items: Ints) -> Floats:
        scores: Floats = self.common.scores[items] + np.ravel(self.boosts[rows, items])
        return scores

    def rank(self, block: Block) -> Ranks:
        """Rank each user's boosted items, then the others in the common order."""
        boosts = self.boosts[block.rows]
        boosted = ItemSets(boosts.indptr, boosts.indices, self.n_items)
        allowed = ~boosted.within(block.excluded)
        own = boosted.keep(allowed)
        scores = boosts.data[allowed] + self.common.scores[own.items]
        above, tied, first = rank_pairs(Pairs(own.rows, own.items, scores), block)

        others = np.isinf(above)
        targets = block.targets.keep(others)
        rest = self.common.rank(
            replace(block, targets=targets, excluded=block.excluded | own)
        )
        above[others], tied[others] = rest.above + own.sizes[targets.rows], rest.tied
        lists = Pairs.join([first, rest.lists])
        listed = ranges(0, np.bincount(lists.rows)) < block.list_size
        return Ranks(above, tied, lists.take(listed))
