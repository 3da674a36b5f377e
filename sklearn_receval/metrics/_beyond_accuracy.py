"""Metrics of what the top-k lists show, whether or not users wanted it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.utils.extmath import safe_sparse_dot

from sklearn_receval._data.sets import ItemSets
from sklearn_receval._utils.groups import blocks, ranges, weighted_blocks
from sklearn_receval._utils.typing import Floats, Ints
from sklearn_receval.metrics._registry import Metric, MetricFunction, Reads, register

_CELLS = 2**22


class TopLists(NamedTuple):
    """Each query's top k, and what is known of the items."""

    shown: ItemSets
    #: How many training users each item has, out of how many.
    n_item_users: Ints
    n_train_users: int
    #: Returns a matrix with one row for each of the given items.
    vectors: Callable[[Ints], Any]

    def mean(self, item_values: Floats) -> Floats:
        """Average a value per item over each list; NaN for an empty one."""
        shown = self.shown
        totals = np.bincount(shown.rows, item_values[shown.items], len(shown))
        return totals / np.where(shown.sizes > 0, shown.sizes, np.nan)


class Exposure(NamedTuple):
    """How many of the lists show each item."""

    of_catalog: Ints
    of_all_items: Ints
    n_lists: int


def _metric(
    reads: Reads, **declared: Any
) -> Callable[[MetricFunction], MetricFunction]:
    """Register a metric; the keywords are fields of `Metric`."""

    def decorate(compute: MetricFunction) -> MetricFunction:
        register(compute, Metric(compute.__name__, compute, reads, **declared), ())
        return compute

    return decorate


@_metric("lists", greater_is_better=False, needs=("training",))
def popularity(lists: TopLists, k: int) -> Floats:
    """Return the mean share of the training users who have each listed item."""
    return lists.mean(lists.n_item_users / lists.n_train_users)


@_metric("lists", needs=("training",))
def novelty(lists: TopLists, k: int) -> Floats:
    """Return the mean self-information of the listed items, in bits."""
    return lists.mean(np.log2(lists.n_train_users / lists.n_item_users.clip(min=1)))


@_metric("lists", needs=("item vectors",), min_cutoff=2)
def diversity(lists: TopLists, k: int) -> Floats:
    """Return the mean cosine distance between two items of a list."""
    items, columns = np.unique(lists.shown.items, return_inverse=True)
    shown = ItemSets(lists.shown.bounds, columns, len(items))
    n_pairs = shown.sizes.astype(np.float64) * (shown.sizes - 1)
    if not n_pairs.any():
        return np.full(len(shown), np.nan)
    vectors = normalize(lists.vectors(items))
    similarity = _sum_long if sparse.issparse(vectors) else _sum_short
    mean = similarity(shown, vectors) / np.where(n_pairs > 0, n_pairs, np.nan)
    return (1 - mean).clip(0, 2)


def _sum_short(shown: ItemSets, vectors: Floats) -> Floats:
    """Sum each list's dot products through the squared length of its vectors' sum."""
    totals = np.zeros(len(shown))
    squares = np.einsum("ij,ij->i", vectors, vectors)
    for block in blocks(len(shown), _CELLS // vectors.shape[1]):
        members = shown[block].to_csr()
        totals[block] = np.square(members @ vectors).sum(axis=1) - members @ squares
    return totals


def _sum_long(shown: ItemSets, vectors: Any) -> Floats:
    """Sum each list's dot products, computing that of two items only once."""
    totals, transposed = np.zeros(len(shown)), vectors.T.tocsr()
    for items in blocks(shown.n_items, _CELLS // shown.n_items):
        products = safe_sparse_dot(vectors[items], transposed, dense_output=True)
        entries = np.flatnonzero(
            (shown.items >= items.start) & (shown.items < items.stop)
        )
        n_later = shown.bounds[shown.rows[entries] + 1] - entries - 1
        for part in weighted_blocks(n_later, _CELLS):
            first = np.repeat(entries[part], n_later[part])
            second = ranges(entries[part] + 1, n_later[part])
            pairs = products[shown.items[first] - items.start, shown.items[second]]
            totals += 2 * np.bincount(shown.rows[first], pairs, len(shown))
    return totals


@_metric("exposure", needs=("catalog",), averages=())
def coverage(exposure: Exposure, k: int) -> float:
    """Return the share of the catalogue that some list shows."""
    return float(np.mean(exposure.of_catalog > 0))


@_metric("exposure", greater_is_better=False, needs=("catalog",), averages=())
def gini(exposure: Exposure, k: int) -> float:
    """Return the Gini index of how often the catalogue's items are shown."""
    counts = np.sort(exposure.of_catalog).astype(np.float64)
    n, total = len(counts), counts.sum()
    return float(counts @ np.arange(1 - n, n, 2) / (n * total)) if total else np.nan


@_metric("exposure", averages=())
def personalization(exposure: Exposure, k: int) -> float:
    """Return 1 minus the mean overlap of two lists, as a share of `k`."""
    counts, n = exposure.of_all_items.astype(np.float64), exposure.n_lists
    return float(1 - counts @ (counts - 1) / (n * (n - 1) * k)) if n > 1 else np.nan
