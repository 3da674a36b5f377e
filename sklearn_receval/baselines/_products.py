"""The product of two sparse matrices, such as co-occurrence counts, block by block."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from sklearn_receval._data.sharing import is_sharing, shared
from sklearn_receval._utils.groups import weighted_blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import Array, Floats, Ints

Result = TypeVar("Result")

_BLOCK_CELLS = 2**20
#: A dense block is summed in up to this many parts, each of `_BLOCK_CELLS` terms.
_PARTS = 16
#: A cell of a sparse product takes about as long as this many of a dense one.
_SPARSE_COST = 16
#: A search keeps a product of up to this size, and computes a larger one each time.
_KEPT_BYTES = 2**28


class Products:
    """The rows of ``left @ right``, in `blocks` that are dense only where that pays."""

    def __init__(self, left: Any, right: Any, *, keep: bool = False) -> None:
        self.left, self.right, self.n_columns = left, right, right.shape[1]
        pattern = sparse.csr_array(
            (np.ones(left.nnz, np.float32), left.indices, left.indptr), left.shape
        )
        n_terms = pattern @ np.diff(right.indptr).astype(np.float32)
        self.n_terms = n_terms.astype(np.int64)
        self.is_dense = _SPARSE_COST * self.n_terms >= self.n_columns
        dense_costs = self.n_columns + self.n_terms // _PARTS
        costs = np.where(self.is_dense, dense_costs, self.n_terms)
        self.blocks = list(blocks_by_width(costs))
        self.has_negatives = any(m.data.min(initial=0) < 0 for m in (left, right))
        n_bytes = np.where(
            self.is_dense, self.n_columns * left.dtype.itemsize, 12 * costs
        )
        fits = n_bytes.sum() <= _KEPT_BYTES
        self._kept: dict[int, Any] | None = {} if keep and fits else None

    @classmethod
    def of_rows(cls, matrix: Any, *, transposed: bool = False) -> "Products":
        """Return the dot products of all rows, or of all columns if `transposed`."""

        def multiply() -> "Products":
            rows = _narrow(matrix, axis=0 if transposed else 1)
            columns = rows.T.tocsr()
            left, right = (columns, rows) if transposed else (rows, columns)
            return cls(left, right, keep=is_sharing())

        return shared("products", (matrix, transposed), multiply)

    @cached_property
    def row_norms(self) -> Floats:
        """The norms of the rows of `left`; 1 for an empty one, whose products are 0."""
        squares = _sums_of_squares(self.left, axis=1)
        return np.sqrt(np.where(squares > 0, squares, 1))

    def map(self, function: Callable[[Ints, Any], Result]) -> list[Result]:
        """Call ``function(rows, products)`` on threads; it must not write to them."""
        call = partial(self._call, function)
        return list(Workers(None, local=True).map(call, range(len(self.blocks))))

    def _call(self, function: Callable[[Ints, Any], Result], number: int) -> Result:
        rows = self.blocks[number]
        if self._kept is not None and number in self._kept:
            return function(rows, self._kept[number])
        left = self.left[rows]
        if self.is_dense[rows[0]]:
            products = _dense_product(left, self.right, self.n_terms[rows])
        else:
            products = left @ self.right
        if self._kept is not None:
            self._kept[number] = products
        return function(rows, products)


def blocks_by_width(widths: Ints) -> Iterator[Ints]:
    """Group rows of similar width, widest first, so that padding them costs little."""
    rows = np.argsort(-widths, kind="stable")
    while len(rows):
        size = 1 + _BLOCK_CELLS // max(int(widths[rows[0]]), 1)
        yield rows[:size]
        rows = rows[size:]


def _dense_product(left: Any, right: Any, n_terms: Ints) -> Array:
    """Return ``left @ right``. Unlike scikit-learn's, this lets other threads run."""
    product = np.empty((left.shape[0], right.shape[1]), right.dtype)
    for rows in weighted_blocks(n_terms, _BLOCK_CELLS):
        part, out = left[rows], product[rows]
        terms = right[part.indices]
        if (part.data != 1).any():
            terms.data *= np.repeat(part.data, np.diff(terms.indptr))
        cells = terms.data, terms.indices, terms.indptr[part.indptr]
        # This adds up the terms that share a cell.
        sparse.csr_array(cells, out.shape).toarray(out=out)
    return product


def _sums_of_squares(matrix: Any, axis: int) -> Floats:
    cells = np.square(matrix.data), matrix.indices, matrix.indptr
    sums: Floats = sparse.csr_array(cells, matrix.shape).sum(axis).astype(np.float64)
    return sums


def _narrow(matrix: Any, axis: int) -> Any:
    """Return the matrix in the smallest type that holds its dot products exactly."""
    values, dtype = matrix.data, "float64"
    largest = _sums_of_squares(matrix, axis).max()  # which no dot product exceeds
    if largest < 2**16 and (values == np.abs(values).astype(np.uint16)).all():
        dtype = "uint16"
    elif largest < 2**22 and (2 * values == np.rint(2 * values)).all():
        dtype = "float32"  # such as ratings in half stars
    cells = values.astype(dtype, copy=False), matrix.indices, matrix.indptr
    return sparse.csr_matrix(cells, matrix.shape)
