"""Measure a block of users against the whole catalogue or against given pairs."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from sklearn_receval._data.sets import ItemSets
from sklearn_receval._evaluation.task import Task
from sklearn_receval._ranking.kernels.block import Pairs, Query, Ranked, tie_priority
from sklearn_receval._ranking.kernels.dense import is_shallow
from sklearn_receval._ranking.kernels.pairs import rank_pairs
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.groups import blocks, ranges, weighted_blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import Array, Bools, Floats, Ints
from sklearn_receval.metrics._spec import Spec

BLOCK_COST = 2**20


@dataclass(frozen=True, eq=False)
class Request:
    """The metrics to compute, and how much of the ranking they need."""

    placement_specs: Sequence[Spec]
    slate_specs: Sequence[Spec]
    depth: int
    list_size: int
    priority: Ints
    #: A hash of each item, if the results are to carry fingerprints.
    hashes: Array | None
    keep_placements: bool

    @classmethod
    def of(
        cls,
        specs: Sequence[Spec],
        task: Task,
        *,
        hashes: Array | None = None,
        keep_placements: bool = False,
    ) -> "Request":
        """Ask for no more than the specs need."""
        placing = [spec for spec in specs if spec.metric.reads == "placements"]
        listing = [spec for spec in specs if spec.metric.reads in ("lists", "exposure")]
        most_targets = int(task.targets.sizes.max(initial=0))
        depth = max((spec.depth(most_targets) for spec in placing), default=0)
        list_size = max((spec.k or 0 for spec in listing), default=0)
        return cls(
            placing,
            [spec for spec in specs if spec.metric.reads == "slates"],
            min(depth, task.n_rankable),
            min(list_size, task.n_rankable),
            tie_priority(task.items[: task.n_rankable if list_size else 0]),
            hashes,
            keep_placements,
        )

    def measure(self, placements: Placements, repeat: Bools) -> dict[str, Floats]:
        """Return each user's value of the metrics that read Placements."""
        return {s.key: s.per_user(placements, repeat) for s in self.placement_specs}

    def hash_all_but(self, excluded: ItemSets) -> Array | None:
        """Return the fingerprint of all rankable items but each user's `excluded`."""
        if self.hashes is None:
            return None
        everything: Array = self.hashes[: excluded.n_items].sum()
        return everything - excluded.total(self.hashes[excluded.items])


class Outcome(NamedTuple):
    """The results of a block of users."""

    values: dict[str, Floats]
    lists: Pairs
    #: One per user.
    n_candidates: Ints
    n_unreachable: Ints
    fingerprint: Array | None
    placements: Placements | None = None
    targets_fingerprint: Array | None = None

    @staticmethod
    def stack(parts: Sequence["Outcome"]) -> "Outcome":
        """Put the users of several blocks one after the other."""
        values, lists, n_candidates, n_unreachable, prints, kept, targets = zip(
            *parts, strict=True
        )
        return Outcome(
            {key: np.concatenate([part[key] for part in values]) for key in values[0]},
            Pairs.join(lists),
            np.concatenate(n_candidates),
            np.concatenate(n_unreachable),
            None if prints[0] is None else np.concatenate(prints),
            None if kept[0] is None else Placements.stack(kept),
            None if targets[0] is None else np.concatenate(targets),
        )


class Candidates(ABC):
    """What the targets are ranked against."""

    thread_safe = True

    @abstractmethod
    def measure(self, task: Task, request: Request) -> Outcome:
        """Score a block of users."""

    def work(self, task: Task, request: Request, workers: Workers) -> list[slice]:
        """Cut the users into blocks of bounded memory, two or more for each worker."""
        costs = self._costs(task, request) + task.targets.sizes * 4
        share = int(costs.sum()) // (2 * workers.count) + 1
        # A small block isn't worth a thread; a cluster was asked for, so it is used.
        least = BLOCK_COST if workers.count == 1 else BLOCK_COST // 8
        return weighted_blocks(
            costs, min(share if workers.remote else max(share, least), BLOCK_COST)
        )

    @abstractmethod
    def _costs(self, task: Task, request: Request) -> Ints:
        """Return about how many numbers each user takes to rank."""


def ranking_cost(n_items: int, depth: int) -> int:
    """Return what ranking costs per user, so that no block keeps Ctrl-C waiting."""
    return 64 + n_items // (1024 if is_shallow(depth, n_items) else 64)


class AllItems(Candidates):
    """Every rankable item that the user has not excluded."""

    def __init__(self, scores: Scores) -> None:
        self.scores, self.thread_safe = scores, scores.thread_safe

    def _costs(self, task: Task, request: Request) -> Ints:
        ranking = ranking_cost(task.n_rankable, request.depth) + 4 * request.list_size
        return task.history.sizes.astype(np.int64) + ranking

    def measure(self, task: Task, request: Request) -> Outcome:
        """Score a block of users."""
        targets, excluded = task.targets.narrow(task.n_rankable), task.excluded
        ranked = Ranked.nowhere(task.targets.size)
        if request.depth or request.list_size:
            asked = (task.targets if request.list_size else targets).sizes > 0
            part = _query(task, targets, request).only(asked, self.scores.rank)
            ranked.above[task.rankable], ranked.tied[task.rankable] = part[:2]
            ranked = ranked._replace(lists=part.lists)
        fingerprint = request.hash_all_but(excluded)
        n_candidates = task.n_rankable - excluded.sizes.astype(np.int64)
        n_unreachable = task.targets.sizes - targets.sizes
        counted = Outcome({}, ranked.lists, n_candidates, n_unreachable, fingerprint)
        return _scored(counted, task, ranked, self._slates(task), request)

    def _slates(self, task: Task) -> Iterator[Pairs]:
        asked = np.flatnonzero(task.targets.sizes)
        for block in blocks(len(asked), self.scores.block_rows):
            users = asked[block]
            rows, items = np.nonzero(~task.excluded.take(users).to_csr().toarray())
            pairs = Pairs(task.rows[users[rows]], items, rows)
            pairs = pairs._replace(scores=self.scores.pairs(pairs.rows, items)).check()
            yield pairs._replace(rows=users[rows])


class OfferedPairs(Candidates):
    """Scored pairs, of which user `u` has ``sizes[u]`` from ``starts[u]`` on."""

    def __init__(self, starts: Ints, sizes: Ints, items: Ints, scores: Array) -> None:
        self.starts, self.sizes, self.items, self.scores = starts, sizes, items, scores

    def _costs(self, task: Task, request: Request) -> Ints:
        return self.sizes.astype(np.int64) * 4 + 16

    def measure(self, task: Task, request: Request) -> Outcome:
        """Score a block of users."""
        sizes = self.sizes[task.rows]
        own = ranges(self.starts[task.rows], sizes)
        rows = np.repeat(np.arange(len(task)), sizes)
        pairs = Pairs(rows, self.items[own], self.scores[own])
        if task.excluded.size:
            pairs = pairs.take(task.excluded.find(pairs.rows, pairs.items) < 0)
        ranked = rank_pairs(pairs, _query(task, task.targets, request))
        bounds = np.searchsorted(pairs.rows, np.arange(len(task) + 1))
        offered = ItemSets(bounds, pairs.items, task.n_rankable)
        hashes = request.hashes
        fingerprint = None if hashes is None else offered.total(hashes[pairs.items])
        n_unreachable = task.targets.total(ranked.above == np.inf)
        counted = Outcome({}, ranked.lists, offered.sizes, n_unreachable, fingerprint)
        return _scored(counted, task, ranked, [pairs], request)


def _query(task: Task, targets: ItemSets, request: Request) -> Query:
    query = Query(task.rows, targets, task.excluded, request.depth)
    return replace(query, list_size=request.list_size, priority=request.priority)


def _scored(
    outcome: Outcome,
    task: Task,
    ranked: Ranked,
    slates: Iterable[Pairs],
    request: Request,
) -> Outcome:
    """Fill in the metrics' values."""
    targets, (above, tied, _) = task.targets, ranked
    placements = Placements.cut(
        targets.rows, task.values, above, tied, outcome.n_candidates, request.depth
    )
    values = request.measure(placements, task.repeat)
    if request.slate_specs:
        values |= score_slates(request.slate_specs, slates, targets, task.values)
    kept = placements if request.keep_placements else None
    return outcome._replace(values=values, placements=kept)


def score_slates(
    specs: Sequence[Spec], slates: Iterable[Pairs], targets: ItemSets, values: Array
) -> dict[str, Floats]:
    """Call users' own ``f(y_true, y_score)`` on each row's candidates.

    A target that is no candidate comes last, below the lowest score. A row without
    candidates scores 0.
    """
    results = {spec.key: np.where(targets.sizes > 0, 0.0, np.nan) for spec in specs}
    for pairs in slates:
        bounds = np.searchsorted(pairs.rows, np.arange(len(targets) + 1))
        entries = targets.find(pairs.rows, pairs.items)
        truth = np.append(values, np.float64(0))[entries]
        missed: Bools = np.ones(targets.size, dtype=bool)
        missed[entries[entries >= 0]] = False
        # The function takes one user at a time, so this loop can't be avoided.
        for row in np.flatnonzero((np.diff(bounds) > 0) & (targets.sizes > 0)):
            own, span = slice(*bounds[row : row + 2]), targets.span(slice(row, row + 1))
            misses, scores = values[span][missed[span]], pairs.scores[own]
            bottom = np.full(len(misses), 2 * min(float(scores.min()), 0) - 1)
            slate = np.append(truth[own], misses), np.append(scores, bottom)
            for spec in specs:
                results[spec.key][row] = spec.compute(slate)
    return results
