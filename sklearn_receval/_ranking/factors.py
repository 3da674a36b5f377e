"""Rank by the product of user and item factors.

A score is, by definition, the dot product as `np.einsum` sums it in double precision.
That depends on the two vectors alone, so identical items tie, and no result depends
on blocks or threads. BLAS does the bulk of the work, and is believed only where
rounding can't matter.
"""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from sklearn_receval._data.ids import factorize
from sklearn_receval._data.pandas_labels import check_output_labels
from sklearn_receval._ranking.kernels.block import Block, Pairs, Ranks
from sklearn_receval._ranking.kernels.dense import (
    is_shallow,
    mask_excluded,
    rank_deep,
)
from sklearn_receval._ranking.kernels.pairs import rank_pairs
from sklearn_receval._ranking.kernels.tiles import (
    ItemTiles,
    TileSearch,
    dot_pairs,
    norms,
    rounding_margin,
)
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._ranking.shared import SharedScores
from sklearn_receval._utils.devices import to_host
from sklearn_receval._utils.groups import blocks, run_bounds, stable_order
from sklearn_receval._utils.typing import Array, Floats, Ints

BLOCK_USERS = 2048


class FactorScores(Scores):
    """The scores ``users @ items.T + item_bias``."""

    def __init__(self, users: Array, items: Array, item_bias: Array | None = None):
        self.users, self.items, self.n_items = users, items, len(items)
        self.bias = np.zeros(len(items), np.float32) if item_bias is None else item_bias
        self.dtype = np.result_type(users, items, np.float32)
        self.last = self.bias == -np.inf
        self.biased = bool(self.bias[~self.last].any())
        if self.biased:
            self.dtype = np.result_type(self.dtype, self.bias)
            items = np.column_stack([items, np.where(self.last, 0, self.bias)])
        self.vectors: Floats = np.ascontiguousarray(items, dtype=self.dtype)

    def _select(self, items: Ints) -> Scores:
        bias = np.where(items < 0, -np.inf, self.bias[items])
        return FactorScores(self.users, self.items[items], bias)

    def _user_vectors(self, rows: Ints) -> Floats:
        users = self.users[rows]
        if self.biased:
            users = np.column_stack([users, np.ones(len(rows), users.dtype)])
        return np.ascontiguousarray(users, dtype=self.dtype)

    @cached_property
    def _tiles(self) -> ItemTiles:
        return ItemTiles(self.vectors, self.last)

    @cached_property
    def _bias_alone(self) -> SharedScores:
        """The scores of every user whose factors are all zero."""
        return SharedScores(self.bias)

    @cached_property
    def _distinct(self) -> tuple[Floats, Ints]:
        """The distinct item vectors in double precision, and which is each item's."""
        as_bytes = self.vectors.view(f"V{self.vectors[0].nbytes}")[:, 0]
        _, first, twin = np.unique(as_bytes, return_index=True, return_inverse=True)
        return self.vectors[first].astype(np.float64), twin

    @cached_property
    def _precise(self) -> Floats:
        return self.vectors.astype(np.float64, copy=False)

    @cached_property
    def _whole(self) -> bool:
        return _small_integers(self.vectors)

    def dense(self, rows: Ints) -> Floats:
        """Return the scores by their definition."""
        users = self._user_vectors(rows).astype(np.float64)
        scores: Floats
        if self._whole and _small_integers(users):  # no sum of these rounds
            scores = users @ self._precise.T
        else:
            items, twin = self._distinct
            scores = np.einsum("uf,if->ui", users, items).take(twin, axis=1)
        scores[:, self.last] = -np.inf
        return scores

    def pairs(self, rows: Ints, items: Ints) -> Floats:
        """Return the scores by their definition."""
        bounds = run_bounds(rows)
        if 4 * len(rows) > (len(bounds) - 1) * self.n_items:
            return super().pairs(rows, items)
        scores = np.empty(len(rows))
        for part in blocks(len(rows), 2**16):
            local, distinct = factorize(rows[part])
            users = self._user_vectors(distinct)
            scores[part] = dot_pairs(users, self.vectors, local, items[part], float)
        scores[self.last[items]] = -np.inf
        return scores

    def against_last(self, rows: Ints, items: Ints) -> Floats:
        """Let BLAS score the items, and the definition those near a row's last."""
        users = self._user_vectors(rows)
        if not self._suits_blas(users):
            return super().against_last(rows, items)
        scores = np.empty(items.shape)
        for part in blocks(len(rows), 2**18 // (users.shape[1] * items.shape[1])):
            vectors = self.vectors.take(items[part], axis=0)
            scores[part] = (vectors @ users[part, :, np.newaxis])[:, :, 0]
        bound = norms(users) * self._tiles.max_norm
        margin = rounding_margin(bound, users.shape[1], users.dtype)
        is_near = np.abs(scores - scores[:, -1:]) <= margin[:, np.newaxis]
        near = np.divmod(np.flatnonzero(is_near), items.shape[1])
        scores[near] = dot_pairs(users, self.vectors, near[0], items[near], float)
        if self.last.any():
            scores[self.last[items]] = -np.inf
        return scores

    def _suits_blas(self, users: Floats) -> bool:
        """Tell whether BLAS can neither overflow nor hide a NaN."""
        bound = float(norms(users).max()) * self._tiles.max_norm
        return bound < float(np.finfo(self.dtype).max) / 4 and not self.last.all()

    def rank(self, block: Block) -> Ranks:
        """Rank the queries of `block` in the fastest way that is exact."""
        if not block.list_size or self._is_shallow(block.depth):
            k = max(block.depth, block.list_size)
            size = BLOCK_USERS * 128 // max(128, k if self._is_shallow(k) else 0)
            return block.in_parts(size or 1, self._rank_block)
        lists = self.rank(replace(block, depth=0)).lists
        return self.rank(replace(block, list_size=0))._replace(lists=lists)

    def _is_shallow(self, depth: int) -> bool:
        return is_shallow(depth, self.n_items)

    def _rank_block(self, block: Block) -> Ranks:
        users = self._user_vectors(block.rows)
        if not self._suits_blas(users):
            return super().rank(block)
        blank = np.asarray(~users[:, : self.users.shape[1]].any(axis=1))
        ranks = block.only(blank, self._bias_alone.rank)
        if self._is_shallow(max(block.depth, block.list_size)):
            return block.only(~blank, self._rank_top, ranks)
        rest = super().rank if block.list_size or self._whole else self._rank_deep
        return block.only(~blank, rest, ranks)

    def _rank_top(self, block: Block) -> Ranks:
        """Rank only the items that the early exits leave."""
        users = self._user_vectors(block.rows)
        rows, items, crowded = TileSearch(users, self._tiles, block).run()
        order = stable_order(rows)
        rows, items = rows[order], items[order]
        scores = dot_pairs(users, self.vectors, rows, items, float)
        ranks = rank_pairs(Pairs(rows, items, scores), block)
        return block.only(crowded, super().rank, ranks)

    def _rank_deep(self, block: Block) -> Ranks:
        """Rank the full product, then again the users with a near-tie at a target."""

        def estimate(part: Block) -> Ranks:
            users = self._user_vectors(part.rows).astype(np.float64)
            scores = users @ self._precise.T
            scores[:, self.last] = -np.inf
            bound = norms(users) * self._tiles.max_norm
            margin = rounding_margin(bound, users.shape[1], users.dtype)
            return rank_deep(mask_excluded(scores, part), part, margin)

        ranks = block.in_parts(self.block_rows, estimate)
        near = (ranks.tied > 0) & ~self.last[block.targets.items]
        return block.only(block.targets.total(near) > 0, super().rank, ranks)


def _small_integers(vectors: Floats) -> bool:
    return all(
        bool((part == np.rint(part)).all() and (norms(part) < 2**26).all())
        for part in (vectors[:8], vectors)
    )


def read_factors(users: Any, items: Any, item_bias: Any = None) -> FactorScores:
    """Check factors that come from a user."""
    users, items = np.atleast_2d(to_host(users)), to_host(items)
    bias = None if item_bias is None else to_host(item_bias)
    kinds = {array.dtype.kind for array in (users, items, bias) if array is not None}
    if not kinds <= set("biuf"):
        raise ValueError("Factors and item_bias must be real numbers; convert them.")
    if users.ndim != 2 or users.shape[1:] != items.shape[1:] or not items.size:
        raise ValueError(
            f"The user factors have shape {users.shape} and the item factors "
            f"{items.shape}; they must be (n_users, n_factors), (n_items, n_factors)."
        )
    if bias is not None and bias.shape != items.shape[:1]:
        raise ValueError(
            f"item_bias has shape {bias.shape} for {len(items)} items; give one each."
        )
    return FactorScores(users, items, bias)


def read_model_factors(factors: Any, rows: Array, items: Array, noun: str) -> Scores:
    """Check what a model's `factors` gave for some users or sequences, and items."""
    if not isinstance(factors, tuple | list) or len(factors) != 2:
        raise TypeError(
            f"factors returned {factors!r:.80}; it must return two matrices, the "
            f"{noun}' and the items'."
        )
    for ids, matrix in zip((rows, items), factors, strict=True):
        check_output_labels(ids, matrix, "The output of factors")
    scores = read_factors(*factors)
    if (len(scores.users), scores.n_items) != (len(rows), len(items)):
        raise ValueError(
            f"factors returned {len(scores.users)} and {scores.n_items} rows for "
            f"{len(rows)} {noun} and {len(items)} items; it must return one each."
        )
    return scores
