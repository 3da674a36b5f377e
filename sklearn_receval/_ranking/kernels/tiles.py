"""Find the few items that can matter to each user, without the full product.

Items are visited by falling norm, a tile at a time. A user's *floor* is the score
below which nothing matters: their k-th best so far if a list is wanted, otherwise
their lowest target that can still reach the top k. The user leaves once the product
of the norms puts every later item below the floor.

BLAS rounds differently from call to call, so its scores only ever rule items out,
by more than a margin that covers the rounding.
"""

from typing import TypeAlias

import numpy as np

from sklearn_receval._ranking.kernels.block import Block
from sklearn_receval._utils.groups import blocks, ranges, run_bounds
from sklearn_receval._utils.typing import Bools, Floats, Ints

#: Rows, positions among the items by falling norm, and scores.
Cells: TypeAlias = tuple[Ints, Ints, Floats]

_FIRST_WIDTH = 256
_TILE_CELLS = 2**19


def norms(vectors: Floats) -> Floats:
    """Return each row's norm, never too small through underflow."""
    squares: Floats = np.einsum("ij,ij->i", vectors, vectors)
    lost = vectors.shape[1] * float(np.finfo(vectors.dtype).tiny)
    lengths: Floats = np.sqrt(squares.astype(np.float64) + lost)
    return lengths


def rounding_margin(
    bound: Floats, n_factors: int, dtype: np.dtype[np.floating]
) -> Floats:
    """Return a gap that rounding can't close between dot products up to `bound`."""
    info = np.finfo(dtype)
    return 2 * (n_factors + 4) * (float(info.eps) * bound + float(info.tiny))


class ItemTiles:
    """Item factors by falling norm, without those marked to rank `last`."""

    def __init__(self, vectors: Floats, last: Bools) -> None:
        lengths = np.where(last, -1, norms(vectors))
        order = np.argsort(-lengths)
        self.position = np.argsort(order)
        self.order = order[: np.count_nonzero(~last)]
        self.vectors, self.norms = vectors[self.order], lengths[self.order]
        self.max_norm = float(lengths.max(initial=0))


class TileSearch:
    """The search for one block of users."""

    def __init__(self, users: Floats, tiles: ItemTiles, block: Block) -> None:
        self.users, self.tiles, self.block = users, tiles, block
        self.k = max(block.depth, block.list_size)
        self.norms = norms(users)
        bound = self.norms * tiles.max_norm
        self.margin = rounding_margin(bound, users.shape[1], users.dtype)
        self.best = np.full((len(users), self.k), -np.inf, dtype=users.dtype)
        self.kth = np.full(len(users), -np.inf)
        # Above -inf, so that masked cells never reach it.
        self.lowest = np.finfo(users.dtype).min
        self.floor = np.full(len(users), self.lowest, dtype=users.dtype)
        self.crowded = np.zeros(len(users), dtype=bool)
        self.alive: tuple[Ints, Floats] | None = None
        self.bits = len(users).bit_length()
        excluded = block.excluded
        # Sorted by position and then by row, which is faster in 32 bits.
        dtype = np.min_scalar_type(-((len(tiles.position) + 1) << self.bits))
        self.seen = (tiles.position << self.bits).astype(dtype).take(excluded.items)
        self.seen |= np.arange(len(users), dtype=dtype).repeat(excluded.sizes)
        self.seen.sort()

    def run(self) -> tuple[Ints, Ints, Bools]:
        """Return the rows and items that can matter, and the rows given up on.

        Those have too many near-ties, or reach the items that rank last.
        """
        n_items = len(self.tiles.order)
        active = np.arange(len(self.users))
        found, start = [], 0
        while len(active) and start < n_items:
            widest = _TILE_CELLS // len(active)
            width = max(_FIRST_WIDTH, 2 * self.k, min(start, widest))
            tile = slice(start, min(start + width, n_items))
            found.append(self._visit(active, tile))
            if len(found) > 16:
                found = [self._prune(found)]
            start = tile.stop
            next_norm = self.tiles.norms[min(start, n_items - 1)]
            reach = self.norms[active] * next_norm + self.margin[active]
            active = active[(reach >= self.floor[active]) & ~self.crowded[active]]
        if n_items < len(self.tiles.position):
            self.crowded |= self.floor == self.lowest
        rows, positions, _ = self._prune(found)
        return rows, self.tiles.order[positions], self.crowded

    def _prune(self, found: list[Cells]) -> Cells:
        """Keep the cells that the floors have not overtaken."""
        rows, positions, scores = map(np.concatenate, zip(*found, strict=True))
        kept = (scores >= self.floor[rows]) & ~self.crowded[rows]
        return rows[kept], positions[kept], scores[kept]

    def _visit(self, active: Ints, tile: slice) -> Cells:
        """Score a tile, raise the floors, and return the cells that reach them."""
        scores = self.users[active] @ self.tiles.vectors[tile].T
        self._mask(scores, active, tile)
        hits = scores >= self.floor[active, None] if tile.start else None
        if hits is None or np.count_nonzero(hits) > hits.size // 32:
            self._merge(active, scores)
            hits = scores >= self.floor[active, None]
            merged = True
        else:
            merged = False
        cells = np.flatnonzero(hits)
        local, columns = np.divmod(cells, scores.shape[1])
        rows, values = active[local], scores.ravel()[cells]
        if len(rows) and not merged:
            bounds = run_bounds(rows)
            sizes = np.diff(bounds)
            padded = np.full((len(sizes), sizes.max()), -np.inf, dtype=scores.dtype)
            padded[np.repeat(np.arange(len(sizes)), sizes), ranges(0, sizes)] = values
            self._merge(rows[bounds[:-1]], padded)
        kept = values >= self.floor[rows]
        self.crowded |= (
            np.bincount(rows[kept], minlength=len(self.kth)) > 2 * self.k + 64
        )
        kept &= ~self.crowded[rows]
        return rows[kept], columns[kept] + tile.start, values[kept]

    def _mask(self, scores: Floats, active: Ints, tile: slice) -> None:
        edges = np.array([tile.start, tile.stop], self.seen.dtype) << self.bits
        seen = self.seen[slice(*np.searchsorted(self.seen, edges))]
        slots = np.full(len(self.users), -1)
        slots[active] = np.arange(len(active))
        slot = slots[seen & (2**self.bits - 1)]
        cells = slot * scores.shape[1] + ((seen >> self.bits) - tile.start)
        scores.ravel()[cells[slot >= 0]] = -np.inf

    def _merge(self, rows: Ints, scores: Floats) -> None:
        """Add `scores` to the best of `rows`, and raise the floors."""
        merged = np.concatenate([self.best[rows], scores], axis=1)
        merged.partition(-self.k, axis=1)
        self.best[rows] = merged[:, -self.k :]
        self.kth[rows] = merged[:, -self.k]
        needed = self.kth if self.block.list_size else self._lowest_alive_target()
        self.floor[:] = np.maximum(needed - self.margin, self.lowest)

    def _lowest_alive_target(self) -> Floats:
        cutoff = self.kth - self.margin
        rows, scores = self.alive or self._score_targets(cutoff)
        alive = scores >= cutoff[rows]
        self.alive = rows[alive], scores[alive]
        lowest = np.full(len(cutoff), np.inf)
        np.minimum.at(lowest, *self.alive)
        return lowest

    def _score_targets(self, cutoff: Floats) -> tuple[Ints, Floats]:
        """Score the targets whose norm lets them reach `cutoff`."""
        targets, tiles = self.block.targets, self.tiles
        rows, positions = targets.rows, tiles.position[targets.items]
        last = positions >= len(tiles.order)
        positions[last] = 0
        needed_norm = (cutoff - self.margin) / self.norms
        near = tiles.norms[positions] >= needed_norm[rows]
        rows, positions = rows[near], positions[near]
        scores = dot_pairs(self.users, tiles.vectors, rows, positions)
        scores[last[near]] = -np.inf
        return rows, scores


def dot_pairs(
    users: Floats, items: Floats, rows: Ints, columns: Ints, dtype: type | None = None
) -> Floats:
    """Return the dot product of each (row, column), gathering a few at a time."""
    scores = np.empty(len(rows))
    for part in blocks(len(rows), 2**18 // (users.shape[1] + 1)):
        left = np.asarray(users.take(rows[part], axis=0), dtype=dtype)
        right = np.asarray(items.take(columns[part], axis=0), dtype=dtype)
        scores[part] = np.einsum("pf,pf->p", left, right)
    return scores
