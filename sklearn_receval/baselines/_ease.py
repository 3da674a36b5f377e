"""A linear item-item model in closed form."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import lapack
from sklearn.utils.extmath import safe_sparse_dot

from sklearn_receval._models.coded_model import linear_scores
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.checks import check_real
from sklearn_receval._utils.groups import blocks
from sklearn_receval._utils.typing import ColumnKey, Floats
from sklearn_receval.baselines._matrix import MatrixBaseline
from sklearn_receval.baselines._rounding import snap


class EASE(MatrixBaseline):
    """Predict each item from the others by ridge regression (Steck, 2019).

    It needs about 10 bytes for each pair of items, and refuses to start if the
    machine's memory can't hold them.

    Parameters
    ----------
    l2 : float, default=500
        The strength of the regularisation.
    user_col, item_col, time_col, query_col, catalog : default=None
        As in `Recommender`.
    repeats : {"sum", "mean", "max", "last"}, default=None
        As in `RecommenderAdapter`.
    weighting : {"auto", "raw", "binary", "log"}, default="auto"
        What the matrix holds for a pair's `y` or count. "auto" takes it as it is or,
        if the largest is over 20 times the median, log2(1 + value).
    fallback : "popular", Recommender or None, default="popular"
        As in `RecommenderAdapter`.

    Attributes
    ----------
    weights_ : ndarray of shape (n_items, n_items)
        A user's scores are their row of the matrix times these.
    weighting_ : str
        The weighting that was applied.

    Examples
    --------
    >>> from sklearn_receval.baselines import EASE
    >>> model = EASE(l2=1).fit([(1, "a"), (1, "b"), (2, "a"), (3, "c")])
    >>> model.recommend([2])[:, 1].tolist()
    ['b', 'c']
    """

    def __init__(
        self,
        l2: float = 500,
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
        self.l2 = l2
        self.repeats = repeats
        self.weighting = weighting
        self.fallback = fallback

    def _fit_matrix(self, matrix: Any) -> Callable[[Any], Scores]:
        l2 = check_real("l2", self.l2, low=0, strict=True)
        _check_memory(len(self.items_))
        weights = _inverse_gram(matrix, l2)
        if not weights.diagonal().all():
            raise _too_weak(l2)
        weights /= -weights.diagonal().copy()
        np.fill_diagonal(weights, 0)
        self.weights_ = snap(weights)
        return partial(linear_scores, self.weights_)


def _check_memory(n_items: int) -> None:
    if not hasattr(os, "sysconf"):  # Windows, which refuses what it can't give
        return
    needed = 10 * n_items**2
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    if needed > total:
        raise MemoryError(
            f"EASE needs {needed / 2**30:.0f} GiB for {n_items} items, and this "
            f"machine has {total / 2**30:.0f} GiB of memory. Drop rare items, or use "
            "ItemKNN or PureSVD."
        )


def _inverse_gram(matrix: Any, l2: float) -> Floats:
    """Return a multiple of the inverse of ``matrix.T @ matrix + l2 * I``."""
    n_users, n_items = matrix.shape
    columns = matrix.T.tocsr()
    if 6 * n_users < n_items:  # Woodbury's identity inverts the smaller side
        inverse: Floats = columns @ (columns @ _inverse_gram(columns, l2)).T.copy()
        inverse.flat[:: n_items + 1] -= 1
        return inverse
    gram = np.empty((n_items, n_items))
    for items in blocks(n_items, 2**22 // n_items):
        gram[items] = safe_sparse_dot(columns[items], matrix, dense_output=True)
    gram.flat[:: n_items + 1] += l2
    # The transposes give LAPACK its layout without a copy. It fills one triangle.
    factor, failed = lapack.dpotrf(gram.T, overwrite_a=True)
    if failed:
        raise _too_weak(l2)
    inverse = lapack.dpotri(factor, overwrite_c=True)[0].T
    for items in blocks(n_items, 256):
        inverse[: items.start, items] = inverse[items, : items.start].T
        inverse[items, items] += np.tril(inverse[items, items], -1).T
    return inverse


def _too_weak(l2: float) -> ValueError:
    return ValueError(
        f"l2={l2} is lost in rounding beside the matrix's values. Raise l2, or scale "
        "y down."
    )
