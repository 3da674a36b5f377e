"""What most users take, and what each user takes most."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sklearn_receval._data.ids import locate
from sklearn_receval._data.interactions import History, Interactions
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._evaluation.model import Context, Given, Model
from sklearn_receval._models.recommender import Recommender
from sklearn_receval._models.training import TrainingData
from sklearn_receval._ranking.kernels.block import Pairs, Query, Ranked
from sklearn_receval._ranking.kernels.pairs import rank_pairs
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._ranking.shared import SharedScores
from sklearn_receval._utils.groups import ranges
from sklearn_receval._utils.typing import Array, Floats, Ints


class Popular(Recommender):
    """Score each item by its number of distinct training users.

    Parameters
    ----------
    user_col, item_col, time_col, catalog : default=None
        As in `Recommender`.

    Examples
    --------
    >>> from sklearn_receval.baselines import Popular
    >>> Popular().fit([(1, "a"), (2, "a"), (2, "b")]).recommend([3]).tolist()
    [[3, 'a', 1, 2.0], [3, 'b', 2, 1.0]]
    """

    def _fit(self, data: TrainingData) -> Model:
        return _PopularModel(data.rows.history)


class PersonalPopular(Recommender):
    """Buy it again: rank by the user's own number of rows, then by popularity.

    Evaluate it with ``exclude_seen=False``; otherwise it ranks as `Popular` does.

    Parameters
    ----------
    user_col, item_col, time_col, catalog : default=None
        As in `Recommender`.

    Examples
    --------
    >>> from sklearn_receval.baselines import PersonalPopular
    >>> model = PersonalPopular().fit([(1, "a"), (2, "a"), (3, "b"), (3, "b")])
    >>> model.recommend([3], exclude_seen=False)[:, 1].tolist()
    ['b', 'a']
    """

    def _fit(self, data: TrainingData) -> Model:
        return _PersonalModel(data.rows.history, data.rows.without_y())


@dataclass(frozen=True, eq=False)
class _PopularModel(Model):
    training: History

    def scores(self, users: Array, items: Array, context: Context) -> Scores:
        return SharedScores(self.training.popularity(items))

    def fold_in(self, given: Given) -> Model:
        return self


class _PersonalModel(Model):
    def __init__(self, training: History, rows: Interactions) -> None:
        self.training, self.rows, self.counts = training, rows, rows.matrix(None)
        self.counts.resize(rows.shape[0] + 1, rows.shape[1] + 1)  # for unknown ids

    def scores(self, users: Array, items: Array, context: Context) -> Scores:
        # Below 1, so that popularity only orders items with equal counts.
        base = self.training.popularity(items) / (len(self.training.users) + 1)
        counts = self.counts[locate(users, self.rows.users.ids, "user")]
        return _BoostedScores(
            base, counts[:, locate(items, self.rows.items.ids, "item")]
        )

    def fold_in(self, given: Given) -> Model:
        return _PersonalModel(self.training, self.rows + given.rows)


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

    def rank(self, query: Query) -> Ranked:
        """Rank each user's boosted items, then the others in the common order."""
        boosts = self.boosts[query.rows]
        boosted = ItemSets(boosts.indptr, boosts.indices, self.n_items)
        allowed = ~boosted.within(query.excluded)
        own = boosted.keep(allowed)
        scores = boosts.data[allowed] + self.common.scores[own.items]
        above, tied, first = rank_pairs(Pairs(own.rows, own.items, scores), query)

        others = np.isinf(above)
        targets = query.targets.keep(others)
        rest = self.common.rank(
            replace(query, targets=targets, excluded=query.excluded | own)
        )
        above[others], tied[others] = rest.above + own.sizes[targets.rows], rest.tied
        lists = Pairs.join([first, rest.lists])
        listed = ranges(0, np.bincount(lists.rows - query.rows[0])) < query.list_size
        return Ranked(above, tied, lists.take(listed))
