"""Measure each target on its own, against sampled negatives."""

from collections.abc import Iterator

import numpy as np

from sklearn_receval._evaluation.candidates import (
    BLOCK_COST,
    Candidates,
    Outcome,
    Request,
    score_slates,
)
from sklearn_receval._evaluation.protocol import OnePlusRandom
from sklearn_receval._evaluation.task import Task
from sklearn_receval._interactions.negatives import draw_negatives
from sklearn_receval._interactions.sets import ItemSets
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._ranking.query import NO_PAIRS, Pairs, Query
from sklearn_receval._ranking.sampled import sampled_rank_odds
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.groups import blocks, weighted_blocks
from sklearn_receval._utils.typing import Array, Floats, Ints
from sklearn_receval.metrics._spec import FULL_DEPTH


class SampledNegatives(Candidates):
    """The candidates of `OnePlusRandom`; `stream` tells one batch's draws apart."""

    def __init__(
        self,
        scores: Scores,
        sampler: OnePlusRandom,
        weights: Array | None = None,
        stream: int = 0,
    ) -> None:
        self.scores, self.sampler, self.weights = scores, sampler, weights
        self.thread_safe, self.stream = scores.thread_safe, stream
        self.n_negatives = min(sampler.n_negatives, scores.n_items)

    def work(self, task: Task, request: Request, n_workers: int) -> list[slice]:
        """Cut the users by the data alone: each block seeds its own draws."""
        return weighted_blocks(self._costs(task, request), BLOCK_COST)

    def _costs(self, task: Task, request: Request) -> Ints:
        per_target = 32 if self.sampler.exact else self.n_negatives
        return (
            task.targets.sizes.astype(np.int64) * per_target + task.history.sizes + 64
        )

    def measure(self, task: Task, request: Request) -> Outcome:
        """Average each user's targets."""
        blocked, targets = self._blocked(task), task.targets
        values: dict[str, Floats] = {}
        for key, per_target in self.per_target(task, request).items():
            counted = ~np.isnan(per_target)
            users = targets.rows[counted]
            counts = np.bincount(users, minlength=len(task))
            totals = np.bincount(users, per_target[counted], len(task))
            values[key] = totals / np.where(counts > 0, counts, np.nan)
        fingerprint = None
        if (hashes := request.hashes) is not None:
            everything = hashes[: task.n_rankable].sum()
            fingerprint = everything - blocked.total(hashes[blocked.items])
        n_unreachable = targets.total(~task.rankable)
        n_candidates = task.n_rankable - blocked.sizes + targets.total(task.rankable)
        return Outcome(values, NO_PAIRS, n_candidates, n_unreachable, fingerprint)

    def per_target(self, task: Task, request: Request) -> dict[str, Floats]:
        """Return each metric's value for each target."""
        parts = list((self._exact if self.sampler.exact else self._draw)(task, request))
        specs = (*request.placement_specs, *request.slate_specs)
        return {
            spec.key: np.concatenate(
                [part[spec.key] for part in parts] or [np.zeros(0)]
            )
            for spec in specs
        }

    def _blocked(self, task: Task) -> ItemSets:
        return (task.history | task.tested).narrow(task.n_rankable)

    def _draw(self, task: Task, request: Request) -> Iterator[dict[str, Floats]]:
        seed = [self.sampler.random_state, self.stream, task.rows[0]]
        rng, blocked = np.random.default_rng(seed), self._blocked(task)
        for part in blocks(task.targets.size, 2 * BLOCK_COST // self.n_negatives):
            users, items = task.targets.rows[part], task.targets.items[part]
            owner, drawn = draw_negatives(
                blocked, users, self.n_negatives, rng, self.weights
            )
            rankable = task.rankable[part]
            own = np.flatnonzero(rankable)
            slates = Pairs.join(
                [Pairs(owner, drawn, drawn), Pairs(own, items[own], own)]
            )
            rows = task.rows[users][slates.rows]
            scored = Pairs(rows, slates.items, self.scores.pairs(rows, slates.items))
            slates = slates._replace(scores=scored.check().scores)

            # The join puts each target last in its own slate.
            slate_of = ItemSets.from_sorted(slates.rows, slates.items, (len(users), 0))
            target_scores = slates.scores[
                slate_of.bounds[1:].repeat(slate_of.sizes) - 1
            ]
            above = np.where(
                rankable, slate_of.total(slates.scores > target_scores), np.inf
            )
            tied = slate_of.total(slates.scores == target_scores) - 1
            each, values = np.arange(len(users)), task.values[part]
            placements = Placements.cut(
                each, values, above, tied, slate_of.sizes, FULL_DEPTH
            )
            repeat = task.repeat[part]
            results = {
                s.key: s.per_user(placements, repeat) for s in request.placement_specs
            }
            if request.slate_specs:
                shape = len(users), len(task.items)
                slates = slates.take(np.lexsort((slates.items, slates.rows)))
                targets = ItemSets.from_sorted(each, items, shape)
                results |= score_slates(request.slate_specs, [slates], targets, values)
            yield results

    def _exact(self, task: Task, request: Request) -> Iterator[dict[str, Floats]]:
        """Weigh the metric at each possible rank by the odds of that rank."""
        above, tied, pool = self._stand_in_pool(task)
        n_negatives = np.minimum(self.n_negatives, pool)
        depth = min(request.depth, self.n_negatives + 1)
        # One case for each rank that counts, and one for all the deeper ones.
        cases = np.append(np.arange(depth), np.inf)
        for part in blocks(task.targets.size, BLOCK_COST // 2 // len(cases)):
            odds = sampled_rank_odds(
                above[part], tied[part], pool[part], n_negatives[part], depth
            )
            odds *= task.rankable[part, None]
            odds = np.column_stack([odds, (1 - odds.sum(axis=1)).clip(min=0)])
            target, case = np.nonzero(odds > 1e-18)
            placements = Placements(
                np.arange(len(target)),
                task.values[part][target].astype(np.float64),
                cases[case],
                np.zeros(len(target), dtype=np.int64),
                n_negatives[part][target] + (case < depth),
            )
            repeat, weights = task.repeat[part][target], odds[target, case]
            yield {
                spec.key: np.bincount(
                    target, weights * spec.per_user(placements, repeat)
                )
                / np.bincount(target, weights)
                for spec in request.placement_specs
            }

    def _stand_in_pool(self, task: Task) -> tuple[Ints, Ints, Ints]:
        """Count the pool's items above each target, tied with it, and in all."""
        blocked, targets = self._blocked(task), task.targets.narrow(task.n_rankable)
        query = Query(
            task.rows, targets, blocked.keep(~blocked.within(targets)), FULL_DEPTH
        )
        ranked = query.only(targets.sizes > 0, self.scores.rank)
        # The user's other targets were ranked too, but are not in the pool.
        entries = np.flatnonzero(task.rankable)
        placements = Placements(targets.rows, entries * 1.0, *ranked[:2], blocked.sizes)
        placed, (targets_above, targets_tied) = (
            placements.placed,
            placements.rival_targets,
        )
        above, tied = np.zeros((2, task.targets.size), dtype=np.int64)
        order = placed.value.astype(np.intp)
        above[order], tied[order] = (
            placed.above - targets_above,
            placed.tied - targets_tied,
        )
        pool = task.n_rankable - blocked.sizes.astype(np.int64)
        return above, tied, pool[task.targets.rows]
