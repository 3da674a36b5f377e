"""Scores whose source is built anew for each few rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from sklearn_receval._ranking.kernels.block import Block, NaNScoreError, Ranks
from sklearn_receval._ranking.scores import PairScores, Scores
from sklearn_receval._utils.groups import run_bounds, stable_order, weighted_blocks
from sklearn_receval._utils.typing import Array, Ints

#: What the rows of one source may cost together.
SOURCE_COST = 2**19


class LazyScores(Scores):
    """Scores for which ``build(rows)`` gives a source, with a row for each of `rows`.

    It gets distinct, ascending rows whose `costs` add up to about `SOURCE_COST`.
    """

    def __init__(
        self,
        build: Callable[[Ints], Scores],
        n_items: int,
        costs: Ints,
        thread_safe: bool,
    ) -> None:
        self.build, self.n_items = build, n_items
        self.costs, self.thread_safe = costs, thread_safe

    def rank(self, block: Block) -> Ranks:
        """Let a source rank each part of the block."""
        parts = weighted_blocks(self.costs[block.rows], SOURCE_COST)
        return block.in_slices(parts, self._rank_part)

    def _rank_part(self, block: Block) -> Ranks:
        rows, numbers = np.unique(block.rows, return_inverse=True)
        try:
            return self.build(rows).rank(replace(block, rows=numbers))
        except NaNScoreError as error:
            number, item = error.args
            raise NaNScoreError(rows[number], item) from None

    def pairs(self, rows: Ints, items: Ints) -> Array:
        """Let a source score the pairs of each few rows."""
        scores = np.empty(len(rows))
        for pairs, distinct, numbers in in_parts(rows, self.costs):
            scores[pairs] = self.build(distinct).pairs(numbers, items[pairs])
        return scores

    def dense(self, rows: Ints) -> Array:
        """Ask about every item."""
        return PairScores(self.pairs, self.n_items).dense(rows)

    def _select(self, items: Ints) -> Scores:
        build = partial(_build_selected, self.build, items)
        return LazyScores(build, len(items), self.costs, self.thread_safe)


def _build_selected(build: Callable[[Ints], Scores], items: Ints, rows: Ints) -> Scores:
    return build(rows).select(items)


def in_parts(rows: Ints, costs: Ints) -> Iterator[tuple[Ints, Ints, Ints]]:
    """Cut `rows`, which may repeat, into parts whose distinct rows one source can take.

    Yields a part's positions in `rows`, its distinct rows, and which of those is at
    each position.
    """
    order = stable_order(rows)
    bounds = run_bounds(rows[order])
    distinct = rows[order[bounds[:-1]]]
    for part in weighted_blocks(costs[distinct], SOURCE_COST):
        runs = bounds[part.start : part.stop + 1]
        numbers = np.repeat(np.arange(len(runs) - 1), np.diff(runs))
        yield order[runs[0] : runs[-1]], distinct[part], numbers
