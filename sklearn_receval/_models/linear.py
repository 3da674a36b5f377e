"""Scores that are the product of sparse rows and a matrix of weights."""

from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils.extmath import safe_sparse_dot

from sklearn_receval._data.ids import factorize
from sklearn_receval._ranking.scores import CACHED_CELLS, Scores
from sklearn_receval._utils.groups import stable_order, weighted_blocks
from sklearn_receval._utils.typing import Array, Ints

#: A term of one pair's sum takes about as long as this many terms of a whole row's.
_DENSE_PAIR_COST, _SPARSE_PAIR_COST = 64, 4
_CACHED_TERMS = 2**16


class LinearScores(Scores):
    """The scores ``history @ weights``, of CSR rows and dense or CSR weights.

    A few pairs are summed on their own, term by term in the order of the product, so
    that both ways round alike. For sparse weights that takes `columns`, the CSR matrix
    of their transpose.
    """

    def __init__(self, weights: Any, history: Any, columns: Any = None) -> None:
        self.weights, self.columns, self.n_items = weights, columns, weights.shape[1]
        is_dense = isinstance(weights, np.ndarray)
        self.history = (
            history.astype(weights.dtype, copy=False) if is_dense else history
        )

    def dense(self, rows: Ints) -> Array:
        """Multiply."""
        history = self.history[rows]
        if not sparse.issparse(self.weights):
            history = history.tocsc()  # so that each row of weights is read only once
        scores: Array = safe_sparse_dot(history, self.weights, dense_output=True)
        return scores

    def pairs(self, rows: Ints, items: Ints) -> Array:
        """Sum these pairs alone, if that is less work than their whole rows."""
        if not len(rows) or (sparse.issparse(self.weights) and self.columns is None):
            return super().pairs(rows, items)
        numbers, distinct = factorize(rows)
        history = self.history[distinct]
        if self.columns is None:
            n_terms, add_up = np.diff(history.indptr)[numbers], self._sum_over_history
            pair_cost, row_cost = _DENSE_PAIR_COST, history.nnz * self.n_items
        else:
            n_terms, add_up = np.diff(self.columns.indptr)[items], self._sum_over_column
            pair_cost = _SPARSE_PAIR_COST
            row_cost = np.diff(self.weights.indptr)[history.indices].sum()
        if pair_cost * n_terms.sum() > row_cost + len(distinct) * self.n_items // 4:
            return super().pairs(rows, items)
        order, scores = stable_order(numbers), np.empty(len(rows), self.weights.dtype)
        costs = n_terms[order] + 1
        if self.columns is not None:  # for which a few rows at a time are made dense
            is_new_row = np.diff(numbers[order], prepend=-1)
            costs += is_new_row * (history.shape[1] * _CACHED_TERMS // CACHED_CELLS)
        for block in weighted_blocks(costs, _CACHED_TERMS):
            pairs = order[block]
            scores[pairs] = add_up(history, numbers[pairs], items[pairs])
        return scores

    def _sum_over_history(self, history: Any, rows: Ints, items: Ints) -> Array:
        terms = history[rows]
        cells = terms.indices * np.int64(self.n_items)
        cells += np.repeat(items, np.diff(terms.indptr))
        return _row_sums(terms, cells, self.weights)

    def _sum_over_column(self, history: Any, rows: Ints, items: Ints) -> Array:
        terms, dense = self.columns[items], history[rows[0] : rows[-1] + 1].toarray()
        cells = np.repeat((rows - rows[0]) * dense.shape[1], np.diff(terms.indptr))
        cells += terms.indices
        return _row_sums(terms, cells, dense)


def _row_sums(terms: Any, cells: Ints, factors: Array) -> Array:
    """Sum each CSR row's values, each times its cell of `factors`."""
    shape = terms.shape[0], factors.size
    flat = sparse.csr_array((terms.data, cells, terms.indptr), shape)
    sums: Array = flat @ factors.ravel()
    return sums
