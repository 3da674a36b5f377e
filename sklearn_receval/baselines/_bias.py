"""Ratings as a mean plus offsets."""

from typing import Any

import numpy as np

from sklearn_receval._data.ids import Coded, values_of
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._evaluation.model import Context, Given, Model
from sklearn_receval._models.recommender import Recommender
from sklearn_receval._models.training import TrainingData
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._ranking.shared import SharedScores
from sklearn_receval._utils.checks import check_real
from sklearn_receval._utils.typing import Array, ColumnKey, Floats


class Bias(Recommender):
    """Predict the global mean, plus an item offset, plus a user offset.

    Item offsets are fitted first. An unknown user or item has none.

    Parameters
    ----------
    damping : float, default=5
        Each offset is averaged as if it had this many more rows at 0.
    user_col, item_col, time_col, catalog : default=None
        As in `Recommender`.

    Examples
    --------
    >>> from sklearn_receval.baselines import Bias
    >>> Bias(damping=1).fit([(1, "a"), (2, "b")], [5, 1]).predict([(1, "b"), (3, "a")])
    array([2.5, 4. ])
    """

    def __init__(
        self,
        damping: float = 5,
        *,
        user_col: ColumnKey = None,
        item_col: ColumnKey = None,
        time_col: ColumnKey = None,
        catalog: Any = None,
    ) -> None:
        super().__init__(
            user_col=user_col, item_col=item_col, time_col=time_col, catalog=catalog
        )
        self.damping = damping

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    def _fit(self, data: TrainingData) -> Model:
        rows, damping = data.rows, check_real("damping", self.damping, low=0)
        if rows.y is None:
            raise ValueError(
                "Bias requires y to be passed, but the target y is None. Pass ratings, "
                "or use Popular."
            )
        offsets = _offsets(rows.items, rows.y, rows.mean, damping)
        return _BiasModel(rows.mean, rows.items.ids, offsets, rows, damping)


class _BiasModel(Model):
    def __init__(
        self,
        mean: float,
        items: Array,
        offsets: Floats,
        rows: Interactions,
        damping: float,
    ) -> None:
        assert rows.y is not None
        self.mean, self.items, self.item_offsets = mean, items, offsets
        self.rows, self.damping = rows, damping
        residuals = rows.y - self._item_offsets(rows.items.ids)[rows.items.codes]
        self.user_offsets = _offsets(rows.users, residuals, mean, damping)

    def _item_offsets(self, items: Array) -> Floats:
        return values_of(items, self.items, self.item_offsets, "item")

    def scores(self, users: Array, items: Array, context: Context) -> Scores:
        own = values_of(users, self.rows.users.ids, self.user_offsets, "user")
        return SharedScores(self._item_offsets(items), self.mean + own)

    def fold_in(self, given: Given) -> Model:
        rows = self.rows + given.rows
        return _BiasModel(self.mean, self.items, self.item_offsets, rows, self.damping)


def _offsets(ids: Coded, values: Floats, mean: float, damping: float) -> Floats:
    # Ratings add up exactly, so items with the same ones tie in any row order.
    counts = np.bincount(ids.codes)
    offsets: Floats = np.bincount(ids.codes, values) / counts - mean
    return offsets * (counts / (counts + damping))
