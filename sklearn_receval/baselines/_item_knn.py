"""Item-based nearest neighbours."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import row_norms

from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._models.coded_model import linear_scores
from sklearn_receval._models.weighting import WEIGHTINGS
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.checks import check_int, check_real
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import ColumnKey, Floats, Ints
from sklearn_receval.baselines._matrix import MatrixBaseline
from sklearn_receval.baselines._rounding import snap

_BLOCK_CELLS = 2**19


class ItemKNN(MatrixBaseline):
    """Let each item of a user's history vote for its most similar items.

    The score of item i is the sum over the history of ``y[j] * similarity[j, i]``, with
    the similarity ``dot(j, i) / (norm(j) * norm(i) + shrinkage)`` of two columns.

    Parameters
    ----------
    n_neighbors : int, default=100
        How many of the items that share a user with it each item votes for. Of those
        that tie at the cut, the first in the fixed random order of lists stay.
    shrinkage : float, default=0
        Lowers the similarities that rest on few users.
    user_col, item_col, time_col, query_col, catalog : default=None
        As in `Recommender`.
    repeats : {"sum", "mean", "max", "last"}, default=None
        As in `RecommenderAdapter`.
    weighting : {"auto", "raw", "binary", "log", "bm25"}, default="auto"
        What the matrix holds for a pair's `y` or count. "auto" takes it as it is or,
        if the largest is over 20 times the median, log2(1 + value).
    fallback : "popular", Recommender or None, default="popular"
        As in `RecommenderAdapter`.

    Attributes
    ----------
    similarity_ : sparse matrix of shape (n_items, n_items)
        Row j holds the neighbours of ``items_[j]``.
    weighting_ : str
        The weighting that was applied.

    Examples
    --------
    >>> from sklearn_receval.baselines import ItemKNN
    >>> model = ItemKNN().fit([(1, "a"), (1, "b"), (2, "a"), (3, "c")])
    >>> model.recommend([2])[:, 1].tolist()
    ['b', 'c']
    """

    _WEIGHTINGS = (*WEIGHTINGS, "bm25")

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
        weighting: str = "auto",
        fallback: Any = "popular",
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
        self.weighting = weighting
        self.fallback = fallback

    def _fit_matrix(self, matrix: Any) -> Callable[[Any], Scores]:
        n_neighbors = check_int("n_neighbors", self.n_neighbors, low=1)
        shrinkage = check_real("shrinkage", self.shrinkage, low=0)
        columns = matrix.T.tocsr()
        norms = row_norms(columns)
        priority = Vocabulary(self.items_, "item").tie_priority
        find = partial(
            _neighbours, columns, matrix, norms, priority, n_neighbors, shrinkage
        )
        work = list(_blocks_of_items(matrix))
        similarity = sparse.vstack(
            list(Workers(None, local=True).map(find, work)), format="csr"
        )
        self.similarity_ = similarity[np.argsort(np.concatenate(work))]
        snap(self.similarity_.data)
        return partial(linear_scores, self.similarity_)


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
    priority: Ints,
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
    is_kept = values > -np.inf
    if sizes.max() > n_neighbors:
        last = np.repeat(_kth_largest(values, sizes, n_neighbors), sizes)
        # Equal cosines may differ in the last digits; which stay must not hang on that.
        margin = 1e-12 * np.abs(np.where(last > -np.inf, last, 0))
        is_kept &= values >= last - margin
        near = np.flatnonzero(is_kept)
        n_near = np.diff(np.searchsorted(near, similarity.indptr))
        if n_near.max() > n_neighbors:
            is_above = values[near] > (last + margin)[near]
            order = np.where(is_above, np.inf, priority[similarity.indices[near]])
            is_kept[near] = order >= np.repeat(
                _kth_largest(order, n_near, n_neighbors), n_near
            )
    kept = np.flatnonzero(is_kept)
    bounds = np.searchsorted(kept, similarity.indptr)
    return sparse.csr_matrix(
        (values[kept], similarity.indices[kept], bounds), similarity.shape
    ).sorted_indices()


def _kth_largest(values: Floats, sizes: Ints, k: int) -> Floats:
    """Return the k-th largest of each run of `sizes` values, or -inf of fewer."""
    padded = np.full((len(sizes), sizes.max()), -np.inf)
    padded[np.arange(sizes.max()) < sizes[:, None]] = values
    padded.partition(-k)
    return padded[:, -k]
