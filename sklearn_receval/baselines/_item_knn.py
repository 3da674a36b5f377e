"""Item-based nearest neighbours."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from sklearn_receval._evaluation.model import Model
from sklearn_receval._models.coded_model import HistoryModel, linear_scores
from sklearn_receval._models.recommender import Recommender
from sklearn_receval._models.training import TrainingData
from sklearn_receval._utils.checks import check_int, check_real
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import ColumnKey, Floats, Ints
from sklearn_receval.baselines._rounding import snap

_BLOCK_CELLS = 2**19


class ItemKNN(Recommender):
    """Let each item of a user's history vote for its most similar items.

    The score of item i is the sum over the history of ``y[j] * similarity[j, i]``, with
    the similarity ``dot(j, i) / (norm(j) * norm(i) + shrinkage)`` of two columns.

    Parameters
    ----------
    n_neighbors : int, default=100
        How many of the items that share a user with it each item votes for, and any
        that tie with the last.
    shrinkage : float, default=0
        Lowers the similarities that rest on few users.
    user_col, item_col, time_col, query_col, catalog : default=None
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
        query_col: ColumnKey = None,
        catalog: Any = None,
        repeats: str | None = None,
    ) -> None:
        super().__init__(
            user_col=user_col,
            item_col=item_col,
            time_col=time_col,
            query_col=query_col,
            catalog=catalog,
        )
        self.n_neighbors = n_neighbors
        self.shrinkage = shrinkage
        self.repeats = repeats

    def _fit(self, data: TrainingData) -> Model:
        n_neighbors = check_int("n_neighbors", self.n_neighbors, low=1)
        shrinkage = check_real("shrinkage", self.shrinkage, low=0)
        matrix = data.matrix()
        columns = matrix.T.tocsr()
        norms = row_norms(columns)
        find = partial(_neighbours, columns, matrix, norms, n_neighbors, shrinkage)
        work = list(_blocks_of_items(matrix))
        similarity = sparse.vstack(
            list(Workers(None, local=True).map(find, work)), format="csr"
        )
        self.similarity_ = similarity[np.argsort(np.concatenate(work))]
        snap(self.similarity_.data)
        return HistoryModel(data, partial(linear_scores, self.similarity_))


def _blocks_of_items(matrix: Any) -> Iterator[Ints]:
    """Group items that can have about equally many neighbours."""
    sizes, n_items = np.diff(matrix.indptr), matrix.shape[1]
    most = np.bincount(matrix.indices, np.repeat(sizes, sizes), n_items)
    items = np.argsort(-most)
    while len(items):
        size = 1 + _BLOCK_CELLS // int(np.clip(most[items[0]], 1, n_items))
        yield items[:size]
        items = items[size:]


def _neighbours(
    columns: Any,
    matrix: Any,
    norms: Floats,
    n_neighbors: int,
    shrinkage: float,
    items: Ints,
) -> Any:
    similarity = columns[items] @ matrix
    values, sizes = similarity.data, np.diff(similarity.indptr)
    values /= (
        np.repeat(norms[items], sizes) * norms.take(similarity.indices) + shrinkage
    )
    values[similarity.indices == np.repeat(items, sizes)] = -np.inf
    floors = np.full(len(items), -np.inf)
    if sizes.max() > n_neighbors:
        padded = np.full((len(items), sizes.max()), -np.inf)
        padded[np.arange(sizes.max()) < sizes[:, None]] = values
        padded.partition(-n_neighbors)
        # Equal cosines may differ in the last digits; which stay must not hang on that.
        floors = padded[:, -n_neighbors] - 1e-12 * np.abs(padded[:, -n_neighbors])
    kept = np.flatnonzero(values > np.repeat(np.nextafter(floors, -np.inf), sizes))
    bounds = np.searchsorted(kept, similarity.indptr)
    return sparse.csr_matrix(
        (values[kept], similarity.indices[kept], bounds), similarity.shape
    ).sorted_indices()
