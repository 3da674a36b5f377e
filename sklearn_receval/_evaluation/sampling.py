"""Measure each target on its own, against sampled negatives.

To the metrics, each target is then a user who has only that target.
"""

from abc import abstractmethod
from collections.abc import Iterator

import numpy as np

from sklearn_receval._data.negatives import draw_negatives
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._evaluation.candidates import (
    BLOCK_COST,
    Candidates,
    Outcome,
    Request,
    ranking_cost,
    score_slates,
)
from sklearn_receval._evaluation.task import Task
from sklearn_receval._protocol.options import OnePlusRandom
from sklearn_receval._ranking.kernels.block import NO_PAIRS, Pairs, Query
from sklearn_receval._ranking.kernels.sampled import sampled_rank_odds
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.groups import blocks, weighted_blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import Array, Bools, Floats, Ints
from sklearn_receval.metrics._spec import FULL_DEPTH

_NEGLIGIBLE_ODDS = 1e-18


class _Negatives(Candidates):
    """Negatives from each user's pool: the rankable items that are not `blocked`."""

    def __init__(self, scores: Scores, sampler: OnePlusRandom) -> None:
        self.scores, self.thread_safe = scores, scores.thread_safe
        self.n_negatives = min(sampler.n_negatives, scores.n_items)

    def measure(self, task: Task, request: Request) -> Outcome:
        """Average each user's targets."""
        values = {
            key: _mean_by_user(task.targets, per_target)
            for key, per_target in self.per_target(task, request).items()
        }
        n_reachable = task.targets.total(task.rankable)
        return Outcome(
            values,
            NO_PAIRS,
            n_candidates=task.n_rankable - task.blocked.sizes + n_reachable,
            n_unreachable=task.targets.sizes - n_reachable,
            fingerprint=request.hash_all_but(task.blocked),
        )

    def per_target(self, task: Task, request: Request) -> dict[str, Floats]:
        """Return each metric's value for each target."""
        specs = (*request.placement_specs, *request.slate_specs)
        values: dict[str, Floats] = {s.key: np.empty(task.targets.size) for s in specs}
        for part, results in self._measure_targets(task, request):
            for key, result in results.items():
                values[key][part] = result
        return values

    @abstractmethod
    def _measure_targets(
        self, task: Task, request: Request
    ) -> Iterator[tuple[slice, dict[str, Floats]]]:
        """Yield parts of the targets, each with the metrics' values."""


class DrawnNegatives(_Negatives):
    """One draw for each target; `stream` tells one batch's draws from another's."""

    def __init__(
        self,
        scores: Scores,
        sampler: OnePlusRandom,
        weights: Array | None = None,
        stream: int = 0,
    ) -> None:
        super().__init__(scores, sampler)
        self.weights, self.seed = weights, (sampler.random_state, stream)

    def work(self, task: Task, request: Request, workers: Workers) -> list[slice]:
        """Cut the users by the data alone: each block seeds its own draws."""
        return weighted_blocks(self._costs(task, request), BLOCK_COST)

    def _costs(self, task: Task, request: Request) -> Ints:
        n_draws = task.targets.sizes.astype(np.int64) * self.n_negatives
        return n_draws + task.history.sizes + 64

    def _measure_targets(
        self, task: Task, request: Request
    ) -> Iterator[tuple[slice, dict[str, Floats]]]:
        rng = np.random.default_rng([*self.seed, *task.rows[:1]])
        n_at_once = 2 * BLOCK_COST // (self.n_negatives + 1)
        for part in blocks(task.targets.size, n_at_once):
            slates = self._draw_slates(task, part, rng)
            values, repeat = task.values[part], task.repeat[part]
            placements = _place_last(slates, values, task.rankable[part])
            results = request.measure(placements, repeat)
            if request.slate_specs:
                # By item, so that the function can't tell the target by its position.
                slates = slates.take(np.lexsort((slates.items, slates.rows)))
                bounds = np.arange(len(values) + 1)
                targets = ItemSets(bounds, task.targets.items[part], len(task.items))
                results |= score_slates(request.slate_specs, [slates], targets, values)
            yield part, results

    def _draw_slates(self, task: Task, part: slice, rng: np.random.Generator) -> Pairs:
        """Give each target a row: its negatives, then itself if it is rankable."""
        users, items = task.targets.rows[part], task.targets.items[part]
        rows, drawn = draw_negatives(
            task.blocked, users, self.n_negatives, rng, self.weights
        )
        rankable = np.flatnonzero(task.rankable[part])
        ends = np.searchsorted(rows, rankable, side="right")
        rows = np.insert(rows, ends, rankable)
        items = np.insert(drawn, ends, items[rankable])
        asked = task.rows[users][rows]
        scores = Pairs(asked, items, self.scores.pairs(asked, items)).check().scores
        return Pairs(rows, items, scores)


class ExpectedNegatives(_Negatives):
    """The mean over all uniform draws."""

    def _costs(self, task: Task, request: Request) -> Ints:
        ranking = ranking_cost(task.n_rankable, FULL_DEPTH)
        return task.targets.sizes.astype(np.int64) * 32 + task.history.sizes + ranking

    def _measure_targets(
        self, task: Task, request: Request
    ) -> Iterator[tuple[slice, dict[str, Floats]]]:
        """Weigh the metric at each possible rank by the odds of that rank."""
        above, tied = self._place_in_pool(task)
        pool = task.n_rankable - task.blocked.sizes.astype(np.int64)[task.targets.rows]
        n_drawn = np.minimum(self.n_negatives, pool)
        depth = min(request.depth, self.n_negatives + 1)
        # One case for each rank that counts, and a last one for a miss.
        cases = np.append(np.arange(depth), np.inf)
        for part in blocks(task.targets.size, BLOCK_COST // 2 // len(cases)):
            odds = sampled_rank_odds(
                above[part], tied[part], pool[part], n_drawn[part], depth
            )
            odds[~task.rankable[part]] = 0
            odds = np.column_stack([odds, (1 - odds.sum(axis=1)).clip(min=0)])
            target, case = np.nonzero(odds > _NEGLIGIBLE_ODDS)
            placements = Placements(
                user=np.arange(len(target)),
                value=task.values[part][target].astype(np.float64),
                above=cases[case],
                tied=np.zeros(len(target), dtype=np.int64),
                n_candidates=n_drawn[part][target] + (case < depth),
            )
            by_case = request.measure(placements, task.repeat[part][target])
            weights = odds[target, case]
            total = np.bincount(target, weights)
            means: dict[str, Floats] = {
                k: np.bincount(target, weights * v) / total for k, v in by_case.items()
            }
            yield part, means

    def _place_in_pool(self, task: Task) -> tuple[Ints, Ints]:
        """Count the pool's items that score above each target, and the same."""
        blocked, targets = task.blocked, task.targets.narrow(task.n_rankable)
        excluded = blocked.keep(~blocked.within(targets))
        query = Query(task.rows, targets, excluded, FULL_DEPTH)
        ranked = query.only(targets.sizes > 0, self.scores.rank)

        # The user's other targets were ranked too, but are not in the pool. Counting
        # them sorts the targets, so each carries its position in place of its value.
        positions = np.flatnonzero(task.rankable).astype(np.float64)
        placements = Placements(
            targets.rows, positions, ranked.above, ranked.tied, blocked.sizes
        )
        placed = placements.placed
        targets_above, targets_tied = placements.rival_targets
        order = placed.value.astype(np.intp)
        above, tied = np.zeros((2, task.targets.size), dtype=np.int64)
        above[order] = placed.above - targets_above
        tied[order] = placed.tied - targets_tied
        return above, tied


def _place_last(slates: Pairs, values: Array, present: Bools) -> Placements:
    """Place the last pair of each row, or a miss where the target is not `present`."""
    each = np.arange(len(values))
    rows = ItemSets.from_sorted(slates.rows, slates.items, (len(values), 0))
    last = slates.scores[np.repeat(rows.bounds[1:] - 1, rows.sizes)]
    above = np.where(present, rows.total(slates.scores > last), np.inf)
    tied = rows.total(slates.scores == last) - 1
    return Placements.cut(each, values, above, tied, rows.sizes, FULL_DEPTH)


def _mean_by_user(targets: ItemSets, values: Floats) -> Floats:
    """Average the values that are not NaN over each user's targets."""
    counted = ~np.isnan(values)
    counts = targets.total(counted)
    totals = np.bincount(targets.rows[counted], values[counted], len(targets))
    return totals / np.where(counts > 0, counts, np.nan)
