"""The second step: from `Queries` and scores to `Rankings`, a block at a time."""

from collections.abc import Callable
from functools import partial
from operator import attrgetter
from typing import TypeVar

import numpy as np

from sklearn_receval._data.sets import ItemSets
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._ranking.available import rank_available
from sklearn_receval._ranking.kernels.block import (
    NO_PAIRS,
    Block,
    NaNScoreError,
    Pairs,
    Ranks,
)
from sklearn_receval._ranking.kernels.dense import is_shallow
from sklearn_receval._ranking.kernels.pairs import rank_pairs
from sklearn_receval._ranking.listed import ListedScores
from sklearn_receval._ranking.negatives import rank_sampled
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._ranking.rankings import Depth, Rankings
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._ranking.shortlists import Answers, Picked, Shortlists, rankings_of
from sklearn_receval._utils.groups import weighted_blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.progress import track
from sklearn_receval._utils.typing import Floats, Ints

Result = TypeVar("Result")

#: About how many numbers a block may hold at once.
BLOCK_COST = 2**20


def rank_in_blocks(
    queries: Queries,
    scores: Answers,
    depth: Depth,
    on_block: Callable[[Rankings], Result],
    *,
    local: bool = False,
) -> list[Result]:
    """Rank all queries, and return what `on_block` makes of each block's rankings.

    This is the one loop over blocks. It runs on the protocol's workers or, if `local`,
    on threads whatever joblib's backend.
    """
    protocol, n_items = queries.protocol, len(queries.candidates.items)
    depth = Depth(
        min(depth.targets, n_items), min(depth.lists, n_items), depth.all_scores
    )
    # All scores go to a user's own function, which need not be safe in threads.
    thread_safe = scores.thread_safe and not depth.all_scores
    workers = Workers(protocol.n_jobs, thread_safe=thread_safe, local=local)
    work = _cut(_costs(queries, scores, depth), workers)
    results = workers.map(
        partial(_rank_and_call, queries, scores, depth, on_block), work
    )
    try:
        return list(track(results, len(work), unit="block", show=protocol.progress))
    except NaNScoreError as error:
        raise error.named(queries.test.query_keys.users, queries.items.ids) from None


def place(queries: Queries, scores: Answers, depth: int) -> Placements:
    """Place the targets of all queries, down to rank `depth`."""
    on_block = attrgetter("placements")
    return Placements.stack(
        rank_in_blocks(queries, scores, Depth(depth), on_block, local=True)
    )


def top_lists(queries: Queries, scores: Answers, k: int) -> Pairs:
    """List the best `k` items of all queries."""
    return Pairs.join(
        rank_in_blocks(queries, scores, Depth(lists=k), attrgetter("lists"))
    )


def rank(queries: Queries, scores: Answers, depth: Depth, block: slice) -> Rankings:
    """Rank a block of queries or, with sampled negatives, a block of targets."""
    if isinstance(scores, Shortlists):
        return _rank_shortlists(queries, scores, depth, block)
    if isinstance(scores, ListedScores):
        return _rank_listed(queries, scores, depth, block)
    if queries.candidates.sampler is not None:
        return rank_sampled(queries, scores, depth, block)
    return _rank_all_items(queries, scores, depth, block)


def best_pairs(queries: Queries, scores: Answers, k: int, block: slice) -> Picked:
    """List the best `k` candidates of each ranking of a block, in order."""
    items = queries.candidates.items
    k = min(k, len(items))
    if queries.candidates.sampler is None:
        rankings = rank(queries, scores, Depth(lists=k), block)
        lists = rankings.lists.shift(-block.start)
    else:
        rankings = rank(queries, scores, Depth(all_scores=True), block)
        nothing = ItemSets.empty(block.stop - block.start, len(items))
        kernel_block = _kernel_block(queries, block, nothing, nothing, Depth(lists=k))
        lists = rank_pairs(rankings.scores, kernel_block).lists
    return Picked(lists, rankings.placements.n_candidates)


def _rank_and_call(
    queries: Queries,
    scores: Answers,
    depth: Depth,
    on_block: Callable[[Rankings], Result],
    block: slice,
) -> Result:
    # Scores may overflow to infinity, which is an ordinary score.
    with np.errstate(over="ignore", invalid="ignore"):
        return on_block(rank(queries, scores, depth, block))


def _rank_all_items(
    queries: Queries, scores: Scores, depth: Depth, block: slice
) -> Rankings:
    items, targets = queries.candidates.items, queries.targets.sets[block]
    excluded, is_scored = queries.excluded[block].by_query(), queries.is_scored[block]
    ranks, availability = Ranks.nowhere(targets.size), queries.candidates.availability
    if depth.targets or depth.lists:
        reachable = targets.narrow(len(items))
        needs_rank = is_scored if depth.lists else reachable.sizes > 0
        kernel_block = _kernel_block(queries, block, reachable, excluded, depth)
        rank_block = scores.rank
        if availability is not None:
            rank_block = partial(rank_available, scores, availability)
        above, tied, lists = kernel_block.only(needs_rank, rank_block)
        is_reachable = targets.items < len(items)
        ranks.above[is_reachable], ranks.tied[is_reachable] = above, tied
        ranks = ranks._replace(lists=lists)

    pairs = NO_PAIRS
    if depth.all_scores:
        rows, columns = np.nonzero(~excluded.to_csr().toarray() & is_scored[:, None])
        if availability is not None:
            is_open = availability.contains(rows + block.start, columns)
            rows, columns = rows[is_open], columns[is_open]
        values = scores.pairs(rows + block.start, columns)
        pairs = Pairs(rows, columns, values).check(first_row=block.start)
    n_candidates = queries.census.n_candidates[block]
    return _rankings(queries, block, ranks, n_candidates, pairs, depth)


def _rank_listed(
    queries: Queries, scores: ListedScores, depth: Depth, block: slice
) -> Rankings:
    targets, is_scored = queries.targets.sets[block], queries.is_scored[block]
    excluded, n_candidates = queries.excluded[block], scores.rows.sizes[block]
    owners, rows = scores.rows.of(block)
    if not excluded.is_empty:
        is_allowed = ~excluded.contains(owners, scores.rows.items.take(rows))
        owners, rows = owners[is_allowed], rows[is_allowed]
        n_candidates = np.bincount(owners, minlength=len(targets))
    if not is_scored.all():
        needs_score = is_scored[owners]
        owners, rows = owners[needs_score], rows[needs_score]

    values = scores.score(owners + block.start, rows) if len(rows) else NO_PAIRS.scores
    pairs = Pairs(owners, scores.rows.items.take(rows), values).check(
        first_row=block.start
    )
    n_distinct = queries.census.n_candidates[block]
    if queries.candidates.rows is not None and (n_distinct < n_candidates).any():
        # A repeated candidate keeps its best score.
        distinct, best = ItemSets.with_largest(*pairs, targets.shape)
        pairs, n_candidates = Pairs(distinct.rows, distinct.items, best), n_distinct
    nothing = ItemSets.empty(*targets.shape)
    ranks = rank_pairs(pairs, _kernel_block(queries, block, targets, nothing, depth))
    return _rankings(queries, block, ranks, n_candidates, pairs, depth)


def _rank_shortlists(
    queries: Queries, scores: Shortlists, depth: Depth, block: slice
) -> Rankings:
    owners, targets = rankings_of(queries, block)
    pairs, n_candidates = scores.pick(queries, depth, block)
    pairs._replace(rows=owners[pairs.rows]).check()
    nothing = ItemSets.empty(*targets.shape)
    ranks = rank_pairs(pairs, _kernel_block(queries, block, targets, nothing, depth))
    span = block
    probability: Floats | None = np.ones(len(owners))
    if queries.candidates.sampler is None:
        span, probability = queries.targets.sets.span(block), None
        n_candidates = n_candidates - _count_unlisted(queries, block, pairs)
    placements = Placements.cut(
        targets.rows,
        queries.targets.values[span],
        ranks.above,
        ranks.tied,
        n_candidates,
        depth.targets,
    )
    kept = pairs if depth.all_scores else NO_PAIRS
    positions = np.arange(span.start, span.stop)
    rankings = Rankings(
        placements, positions, ranks.lists.shift(block.start), kept, probability
    )
    if scores.fallback is not None:
        is_cold, fallback = scores.fallback
        has_list = np.bincount(pairs.rows, minlength=len(owners)) > 0
        if (needs_fallback := is_cold[owners] & ~has_list).any():
            other = rank(queries, fallback, depth, block)
            return rankings.filled(needs_fallback, other, block.start)
    return rankings


def _count_unlisted(queries: Queries, block: slice, pairs: Pairs) -> Ints:
    """Count the targets among the candidates that were not listed."""
    targets = queries.targets.sets[block]
    listed, _ = targets.locate_in(pairs.rows, pairs.items)
    n_listed = np.bincount(pairs.rows[listed], minlength=len(targets))
    return targets.sizes - queries.census.n_unreachable[block] - n_listed


def _kernel_block(
    queries: Queries, block: slice, targets: ItemSets, excluded: ItemSets, depth: Depth
) -> Block:
    rows = np.arange(block.start, block.stop)
    priority = queries.candidates.items.tie_priority if depth.lists else NO_PAIRS.items
    return Block(rows, targets, excluded, depth.targets, depth.lists, priority)


def _rankings(
    queries: Queries,
    block: slice,
    ranks: Ranks,
    n_candidates: Ints,
    scores: Pairs,
    depth: Depth,
) -> Rankings:
    targets = queries.targets
    span = targets.sets.span(block)
    placements = Placements.cut(
        targets.sets[block].rows,
        targets.values[span],
        ranks.above,
        ranks.tied,
        n_candidates,
        depth.targets,
    )
    kept = scores if depth.all_scores else NO_PAIRS
    return Rankings(placements, span, ranks.lists.shift(block.start), kept)


def _costs(queries: Queries, scores: Answers, depth: Depth) -> Ints:
    """Return about how many numbers it takes to rank each query, or sampled target."""
    n_targets = queries.targets.sets.sizes.astype(np.int64)
    rows = scores.rows if isinstance(scores, ListedScores) else queries.candidates.rows
    n_listed: int = scores.size(queries, depth) if isinstance(scores, Shortlists) else 0
    if rows is not None:
        return 4 * (rows.sizes + n_targets) + (4 * n_listed + 16)
    n_items, sampler = len(queries.candidates.items), queries.candidates.sampler
    if sampler is not None:
        per_query = queries.excluded.sizes + (n_items // 64 if sampler.exact else 0)
        n_numbers = min(
            sampler.n_negatives, depth.targets if sampler.exact else n_items
        )
        per_target = n_numbers + 4 * n_listed + 32
        return np.repeat(per_query // n_targets.clip(min=1) + per_target, n_targets)
    # The search counts too, so that no block keeps Ctrl-C waiting.
    search = 64 + n_items // (1024 if is_shallow(depth.targets, n_items) else 64)
    kept = 4 * max(depth.lists, n_listed) + n_items * depth.all_scores
    return queries.excluded.sizes + 4 * n_targets + (search + kept)


def _cut(costs: Ints, workers: Workers) -> list[slice]:
    """Cut the work into blocks of bounded memory, two or more for each worker."""
    share = int(costs.sum()) // (2 * workers.count) + 1
    # A small block isn't worth a thread; a cluster was asked for, so it is used.
    least = BLOCK_COST if workers.count == 1 else BLOCK_COST // 8
    budget = min(share if workers.remote else max(share, least), BLOCK_COST)
    return weighted_blocks(costs, budget)
