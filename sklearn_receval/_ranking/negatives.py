"""Rank each target on its own, against sampled negatives."""

import numpy as np

from sklearn_receval._data.hashing import hash_ids
from sklearn_receval._data.negatives import draw_negatives
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._protocol.options import OnePlusRandom
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._protocol.query_sets import UserSets
from sklearn_receval._ranking.kernels.block import NO_PAIRS, Block, NaNScoreError, Pairs
from sklearn_receval._ranking.kernels.maxima import count_true
from sklearn_receval._ranking.kernels.sampled import sampled_rank_probabilities
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._ranking.rankings import FULL_DEPTH, Depth, Rankings
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.typing import Ints

_NEGLIGIBLE_PROBABILITY = 1e-18


def rank_sampled(
    queries: Queries, scores: Scores, depth: Depth, block: slice
) -> Rankings:
    """Rank a block of targets; a query's pool is the items that it does not exclude."""
    sampler = queries.candidates.sampler
    assert sampler is not None
    owners = owners_of(queries.targets.sets, block)
    if sampler.exact:
        return _rank_over_all_draws(queries, scores, depth, block, owners, sampler)
    return _rank_one_draw(queries, scores, depth, block, owners, sampler)


def owners_of(targets: ItemSets, block: slice) -> Ints:
    """Return the query of each of a block of targets."""
    return targets.rows_of(np.arange(block.start, block.stop))


def _rank_one_draw(
    queries: Queries,
    scores: Scores,
    depth: Depth,
    block: slice,
    owners: Ints,
    sampler: OnePlusRandom,
) -> Rankings:
    """Give each target one ranking; `owners` are the targets' queries."""
    items, values = queries.targets.sets.items[block], queries.targets.values[block]
    excluded = queries.excluded[owners[0] : owners[-1] + 1]
    assert isinstance(excluded, UserSets)
    seeds = queries.test.query_keys.seeds(owners, sampler.random_state)
    drawn = draw_negatives(
        excluded.sets,
        excluded.users[owners - owners[0]],
        sampler.n_negatives,
        seeds + hash_ids(queries.items.ids[items]),
        queries.candidates.draw_weights,
    )

    # Each target goes after its negatives, so that one call scores them all.
    is_reachable = items < scores.n_items
    shown = np.column_stack([drawn, np.where(is_reachable, items, -1)])
    is_there = shown >= 0
    # Gaps repeat an item of their row, and are not counted.
    shown = np.where(is_there, shown, shown.max(axis=1, keepdims=True).clip(min=0))
    score = scores.of_rows if depth.all_scores else scores.against_last
    shown_scores = score(owners, shown)
    if (is_nan := (shown_scores != shown_scores) & is_there).any():
        row, column = np.argwhere(is_nan)[0]
        raise NaNScoreError(owners[row], shown[row, column])

    own, each = shown_scores[:, -1:], np.arange(len(items))
    above = np.where(is_reachable, count_true((shown_scores > own) & is_there), np.inf)
    tied = count_true((shown_scores == own) & is_there) - 1
    sizes = count_true(is_there)
    placements = Placements.cut(each, values, above, tied, sizes, FULL_DEPTH)
    kept = NO_PAIRS
    if depth.all_scores:  # by item, so that position doesn't give the target away
        kept = Pairs(np.repeat(each, sizes), shown[is_there], shown_scores[is_there])
        kept = kept.take(np.lexsort((kept.items, kept.rows)))
    return Rankings(placements, each + block.start, NO_PAIRS, kept, np.ones(len(items)))


def _rank_over_all_draws(
    queries: Queries,
    scores: Scores,
    depth: Depth,
    block: slice,
    owners: Ints,
    sampler: OnePlusRandom,
) -> Rankings:
    """Give each target a ranking for each rank that a draw can give it."""
    items, values = queries.targets.sets.items[block], queries.targets.values[block]
    first, stop = owners[0], owners[-1] + 1
    excluded = queries.excluded[first:stop].by_query()
    targets = ItemSets.from_sorted(
        owners - first, items, (stop - first, len(queries.items))
    )
    above, tied = _place_in_pool(scores, np.arange(first, stop), targets, excluded)

    pool = scores.n_items - excluded.sizes.astype(np.int64)[targets.rows]
    n_drawn = np.minimum(min(sampler.n_negatives, scores.n_items), pool)
    n_ranks = min(depth.targets, sampler.n_negatives + 1)
    at_rank = sampled_rank_probabilities(above, tied, pool, n_drawn, n_ranks)
    at_rank[items >= scores.n_items] = 0
    # One case for each rank that counts, and a last one for a miss.
    probability = np.column_stack([at_rank, (1 - at_rank.sum(axis=1)).clip(min=0)])
    target, case = np.nonzero(probability > _NEGLIGIBLE_PROBABILITY)
    is_miss = case == n_ranks
    placements = Placements(
        user=np.arange(len(target)),
        value=values[target].astype(np.float64),
        above=np.where(is_miss, np.inf, case),
        tied=np.zeros(len(target), dtype=np.int64),
        n_candidates=n_drawn[target] + ~is_miss,
    )
    return Rankings(
        placements, target + block.start, probability=probability[target, case]
    )


def _place_in_pool(
    scores: Scores, rows: Ints, targets: ItemSets, excluded: ItemSets
) -> tuple[Ints, Ints]:
    """Count the pool's items that score above each target, and the same."""
    reachable = targets.narrow(scores.n_items)
    others = excluded.keep(~excluded.within(reachable))
    ranks = Block(rows, reachable, others, FULL_DEPTH).only(
        reachable.sizes > 0, scores.rank
    )

    # The query's other targets were ranked too, but are not in the pool. Counting them
    # sorts the targets, so each carries its position in place of its value.
    positions = np.flatnonzero(targets.items < scores.n_items).astype(np.float64)
    placements = Placements(
        reachable.rows, positions, ranks.above, ranks.tied, excluded.sizes
    )
    placed = placements.placed
    targets_above, targets_tied = placements.rival_targets
    order = placed.value.astype(np.intp)
    above, tied = np.zeros((2, targets.size), dtype=np.int64)
    above[order] = placed.above - targets_above
    tied[order] = placed.tied - targets_tied
    return above, tied
