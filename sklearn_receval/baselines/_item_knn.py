"""Item-based nearest neighbours."""

from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms, safe_sparse_dot

from sklearn_receval._evaluation.subject import Model
from sklearn_receval._recommenders.base import Recommender
from sklearn_receval._recommenders.coded_model import HistoryModel, linear_scores
from sklearn_receval._recommenders.training import TrainingData
from sklearn_receval._utils.checks import check_int, check_real
from sklearn_receval._utils.groups import blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import ColumnKey, Floats


class ItemKNN(Recommender):
    """Let each item of a user's history vote for its most similar items.

    The score of item i is the sum over the history of ``y[j] * similarity[j, i]``, with
    the similarity ``dot(j, i) / (norm(j) * norm(i) + shrinkage)`` of two columns.

    Parameters
    ----------
    n_neighbors : int, default=100
        How many other items each item votes for, and any that tie with the last.
    shrinkage : float, default=0
        Lowers the similarities that rest on few users.
    user_col, item_col, time_col, catalog : default=None
        As in `Recommender`.
    repeats : {"sum", "mean", "max", "last"}, default=None
        As in `RecommenderAdapter`.

    Attributes
    ----------
    similarity_ : sparse matrix of shape (n_items, n_items)
        Row j holds the neighbours of ``items_[j]``.

    Examples
    --------
    >>> from sklearn_receval.baselines import ItemKNN
    >>> model = ItemKNN().fit([(1, "a"), (1, "b"), (2, "a"), (3, "c")])
    >>> model.recommend([2])[:, 1].tolist()
    ['b', 'c']
    """

    def __init__(
        self,
        n_neighbors: int = 100,
        shrinkage: float = 0,
        *,
        user_col: ColumnKey = None,
        item_col: ColumnKey = None,
        time_col: ColumnKey = None,
        catalog: Any = None,
        repeats: str | None = None,
    ) -> None:
        super().__init__(
            user_col=user_col, item_col=item_col, time_col=time_col, catalog=catalog
        )
        self.n_neighbors = n_neighbors
        self.shrinkage = shrinkage
        self.repeats = repeats

    def _fit(self, data: TrainingData) -> Model:
        n_neighbors = check_int("n_neighbors", self.n_neighbors, low=1)
        shrinkage = check_real("shrinkage", self.shrinkage, low=0)
        matrix = data.matrix()
        columns, n_items = matrix.T.tocsr(), matrix.shape[1]
        norms = row_norms(columns)
        norms[norms == 0] = 1
        find = partial(_neighbours, columns, matrix, norms, n_neighbors, shrinkage)
        parts = Workers(None).map(find, list(blocks(n_items, 2**20 // n_items)))
        self.similarity_ = sparse.vstack(list(parts), format="csr")
        return HistoryModel(data, partial(linear_scores, self.similarity_))


def _neighbours(
    columns: Any,
    matrix: Any,
    norms: Floats,
    n_neighbors: int,
    shrinkage: float,
    items: slice,
) -> Any:
    similarity = safe_sparse_dot(columns[items], matrix, dense_output=True)
    similarity /= norms[items, None] * norms + shrinkage
    np.fill_diagonal(similarity[:, items], -np.inf)
    floor = np.partition(similarity, -min(n_neighbors, len(norms)))[
        :, -min(n_neighbors, len(norms))
    ]
    # Equal cosines may differ in the last digits; which to keep must not hang on that.
    floor = floor[:, None] - 1e-12
    np.fill_diagonal(similarity[:, items], 0)
    rows, kept = np.divmod(
        np.flatnonzero((similarity >= floor) & (similarity != 0)), len(norms)
    )
    return sparse.csr_matrix((similarity[rows, kept], (rows, kept)), similarity.shape)
