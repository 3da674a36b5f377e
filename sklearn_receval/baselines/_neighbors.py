"""Keep the nearest neighbours of each item or user, and never more."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from sklearn_receval._utils.groups import bounds_of
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import Array, Floats, Ints
from sklearn_receval.baselines._products import Products, blocks_by_width

#: Similarities this close are equal; which stay must not hang on the last digits.
_TIE = 1e-12
#: This covers the rounding of similarities in single precision.
_ROUGH_TIE = 1e-6


class _Rows(NamedTuple):
    """Some sparse rows, one after the other."""

    values: Floats
    columns: Ints
    sizes: Ints


def nearest_by_cosine(
    products: Products,
    column_norms: Floats,
    shrinkage: float,
    n_neighbors: int,
    priority: Ints,
    own: Ints | None = None,
) -> Any:
    """Do as `nearest` for ``product / (row norm * column norm + shrinkage)``."""
    row_norms = products.row_norms
    offsets = shrinkage / row_norms if shrinkage else None
    similarity = nearest(products, column_norms, n_neighbors, priority, offsets, own)
    similarity.data /= np.repeat(row_norms, np.diff(similarity.indptr))
    return similarity


def nearest(
    products: Products,
    divisors: Floats,
    n_neighbors: int,
    priority: Ints,
    offsets: Floats | None = None,
    own: Ints | None = None,
) -> Any:
    """Return a CSR matrix of each row's largest similarities that are not 0.

    A similarity is ``product / (divisors[column] + offsets[row])``. Of the columns that
    tie at the cut, those of the highest `priority` stay. A row's `own` column (-1 for
    none) is left out; by default that is the diagonal.
    """
    k = min(n_neighbors, products.n_columns)
    own_columns = np.arange(products.n_columns) if own is None else own
    rough_divisors = divisors.astype(np.result_type(products.left.dtype, np.float32))

    def find(rows: Ints, block: Any) -> _Rows:
        owners: Ints
        if sparse.issparse(block):
            owners = np.repeat(np.arange(len(rows)), np.diff(block.indptr))
            is_other = block.indices != own_columns[rows][owners]
            owners, columns = owners[is_other], block.indices[is_other]
            values = block.data[is_other]
        else:
            if offsets is None:
                rough = block / rough_divisors
            else:
                rough = rough_divisors + offsets[rows, None].astype(
                    rough_divisors.dtype
                )
                np.divide(block, rough, out=rough)
            cells = _near_top(rough, own_columns[rows], k, products.has_negatives)
            values, (owners, columns) = block.take(cells), divmod(cells, len(divisors))
        shift = 0 if offsets is None else offsets[rows][owners]
        sizes = np.diff(np.searchsorted(owners, np.arange(len(rows) + 1)))
        found = _Rows(values / (divisors[columns] + shift), columns, sizes)
        return _cut(found, k, priority)

    return _join(products.map(find), products.blocks, products.n_columns)


def keep_largest(matrix: Any, n_neighbors: int, priority: Ints) -> Any:
    """Keep the largest values in each row of a CSR matrix, as `nearest` does."""
    work = list(blocks_by_width(np.diff(matrix.indptr)))
    cut = partial(_cut_rows, matrix, n_neighbors, priority)
    return _join(list(Workers(None, local=True).map(cut, work)), work, matrix.shape[1])


def scale_rows(matrix: Any) -> None:
    """Scale the rows of a CSR matrix in place, so that their magnitudes sum to 1."""
    sums = abs(matrix) @ np.ones(matrix.shape[1])
    matrix.data /= np.repeat(sums, np.diff(matrix.indptr))


def _near_top(rough: Array, own: Ints, k: int, has_negatives: bool) -> Ints:
    """Return the flat cells that may be among their row's `k` largest, but for 0."""
    (n_rows, width), limits = rough.shape, np.finfo(rough.dtype)
    rough[np.flatnonzero(own >= 0), own[own >= 0]] = 0
    if has_negatives:
        rough[rough == 0] = -np.inf
    # The k largest values all reach the k-th largest of the maxima of groups.
    n_groups = min(max(4 * k, 256), width)
    grouped = rough[:, : width - width % n_groups].reshape(n_rows, -1, n_groups)
    maxima = grouped.max(axis=1)
    maxima.partition(-k)
    floor = maxima[:, -k] - _ROUGH_TIE * np.abs(maxima[:, -k])
    floor = floor.clip(min=limits.min if has_negatives else limits.tiny)
    return np.flatnonzero(rough >= floor[:, None])


def _cut_rows(matrix: Any, k: int, priority: Ints, rows: Ints) -> _Rows:
    part = matrix[rows]
    return _cut(_Rows(part.data, part.indices, np.diff(part.indptr)), k, priority)


def _cut(rows: _Rows, k: int, priority: Ints) -> _Rows:
    """Keep the `k` largest values of each row."""
    values, columns, sizes = rows
    if sizes.max() <= k:
        return rows
    last = _kth_largest(values, sizes, k)
    margin = _TIE * np.abs(np.where(last > -np.inf, last, 0))
    kept = np.flatnonzero(values >= np.repeat(last - margin, sizes))
    n_near = np.diff(np.searchsorted(kept, bounds_of(sizes)))
    if n_near.max() > k:
        is_above = values[kept] > np.repeat(last + margin, n_near)
        order = np.where(is_above, np.inf, priority[columns[kept]])
        kept = kept[order >= np.repeat(_kth_largest(order, n_near, k), n_near)]
    return _Rows(values[kept], columns[kept].astype(np.int32), sizes.clip(max=k))


def _kth_largest(values: Floats, sizes: Ints, k: int) -> Floats:
    """Return the k-th largest of each run of `sizes` values, or -inf of fewer."""
    padded = np.full((len(sizes), sizes.max()), -np.inf)
    padded[np.arange(sizes.max()) < sizes[:, None]] = values
    padded.partition(-k)
    return padded[:, -k]


def _join(parts: Sequence[_Rows], rows: Sequence[Ints], n_columns: int) -> Any:
    """Put the rows of all parts in their order, and each row's columns too."""
    values, columns, sizes = map(np.concatenate, zip(*parts, strict=True))
    cells, shape = (values, columns, bounds_of(sizes)), (len(sizes), n_columns)
    joined = sparse.csr_matrix(cells, shape)[np.argsort(np.concatenate(rows))]
    joined.sort_indices()
    return joined
