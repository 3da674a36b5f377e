"""Users x items matrices, in which zero means no interaction."""

from typing import Any

import numpy as np
from scipy import sparse

from sklearn_receval._interactions.sets import ItemSets
from sklearn_receval._utils.devices import to_host
from sklearn_receval._utils.typing import Array, Floats, Ints


def read_matrix(matrix: Any, name: str) -> tuple[ItemSets, Array]:
    """Return the non-zero cells of a matrix and their values; 1-D is one user."""
    if not sparse.issparse(matrix):
        matrix = to_host(matrix)
        if matrix.dtype == np.float16:  # which SciPy can't hold
            matrix = matrix.astype(np.float32)
    if matrix.ndim == 1:
        matrix = matrix.reshape(1, -1)
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must be a users x items matrix of numbers, got shape "
            f"{matrix.shape} and dtype {matrix.dtype}."
        )
    cells = sparse.csr_array(matrix)
    if not cells.has_canonical_format:
        cells = cells.copy()
        cells.sum_duplicates()
    sets, values = ItemSets(cells.indptr, cells.indices, cells.shape[1]), cells.data
    if not (finite := np.isfinite(values)).all():
        at = finite.argmin()
        raise ValueError(
            f"{name} is {values[at]} for user {sets.rows[at]} and item "
            f"{sets.items[at]}. Use 0 where there is no interaction."
        )
    stored = values != 0
    return (sets, values) if stored.all() else (sets.keep(stored), values[stored])


def from_sparse(matrix: Any) -> tuple[Ints, Floats]:
    """Turn a users x items matrix into a table with one row per interaction.

    Parameters
    ----------
    matrix : sparse matrix or array of shape (n_users, n_items)
        Zero, stored or not, means no interaction.

    Returns
    -------
    X : ndarray of shape (n_interactions, 2)
        The row and the column of each interaction.
    y : ndarray of shape (n_interactions,)
        Its value.

    Examples
    --------
    >>> from scipy.sparse import csr_array
    >>> from sklearn_receval import from_sparse
    >>> X, y = from_sparse(csr_array([[0, 5], [3, 0]]))
    >>> X.tolist(), y.tolist()
    ([[0, 1], [1, 0]], [5.0, 3.0])
    """
    cells, values = read_matrix(matrix, "matrix")
    return np.column_stack([cells.rows, cells.items]), values.astype(np.float64)
