"""Count and hash each query's candidates and targets, which needs no score.

A hash is a sum, so it does not depend on the order of the rows.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from sklearn_receval._data.hashing import hash_ids, hash_with
from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._protocol.candidates import Candidates
from sklearn_receval._protocol.query_sets import QuerySets
from sklearn_receval._protocol.targets import Targets
from sklearn_receval._utils.groups import weighted_blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import Array, Ints

_BLOCK_COST = 2**18


class Census(NamedTuple):
    """One entry per query in each array; the hashes may be left empty."""

    n_candidates: Ints
    #: How many of the targets are not candidates.
    n_unreachable: Ints
    candidate_hashes: Array
    target_hashes: Array


def hash_items(test: Interactions, items: Vocabulary) -> Array:
    """Hash each item; row numbers that stand in for items all hash alike."""
    if test.rows_are_items:
        return np.ones(len(items), dtype=np.uint64)
    return hash_ids(items.ids)


def take_census(
    candidates: Candidates,
    excluded: QuerySets,
    targets: Targets,
    hashes: Array | None,
    n_jobs: int | None,
) -> Census:
    """Go through the queries in blocks; `hashes` has one entry per item, if wanted."""
    costs = targets.sets.sizes + 1
    if candidates.rows is not None:
        costs = costs + candidates.rows.sizes
    elif hashes is not None or candidates.availability is not None:
        costs = costs + excluded.sizes
    count = partial(_count_block, candidates, excluded, targets, hashes)
    work = weighted_blocks(costs, _BLOCK_COST) or [slice(0, 0)]
    parts = Workers(n_jobs, local=True).map(count, work)
    census = Census(*map(np.concatenate, zip(*parts, strict=True)))
    if (availability := candidates.availability) is not None:
        # The blocks counted only what the excluded items take away.
        census.n_candidates[:] += availability.total(
            np.ones(len(candidates.items), int)
        )
        if hashes is not None:
            census.candidate_hashes[:] += availability.total(hashes)
    return census


def _count_block(
    candidates: Candidates,
    all_excluded: QuerySets,
    all_targets: Targets,
    hashes: Array | None,
    block: slice,
) -> Census:
    excluded, targets = all_excluded[block], all_targets.sets[block]
    n_items = len(candidates.items)
    candidate_hashes = target_hashes = np.zeros(0, dtype=np.uint64)
    n_candidates: Ints
    if (availability := candidates.availability) is not None:
        gone = excluded.by_query()
        gone = gone.keep(availability.contains(gone.rows + block.start, gone.items))
        n_candidates = -gone.sizes.astype(np.int64)
        is_reachable = availability.contains(targets.rows + block.start, targets.items)
        if hashes is not None:
            candidate_hashes = -gone.total(hashes[gone.items])
    elif candidates.rows is None:
        n_candidates = n_items - excluded.sizes
        is_reachable = targets.items < n_items
        if candidates.kind == "sampled":  # a target is its own candidate
            n_candidates += targets.total(is_reachable)
        if candidates.kind == "lists":  # which may hold any item
            is_reachable[:] = True
        if hashes is not None:
            candidate_hashes = hashes[:n_items].sum() - excluded.total(hashes)
    else:
        queries, rows = candidates.rows.of(block)
        sets = ItemSets.from_pairs(
            queries, candidates.rows.items.take(rows), targets.shape
        )
        if not excluded.is_empty:
            sets = sets.keep(~excluded.contains(sets.rows, sets.items))
        n_candidates = sets.sizes
        is_reachable = np.ones(targets.size, dtype=bool)
        if candidates.kind != "test":
            is_reachable = targets.within(sets)
        if hashes is not None:
            candidate_hashes = sets.total(hashes.take(sets.items))
    if hashes is not None:
        values = all_targets.values[all_targets.sets.span(block)]
        target_hashes = targets.total(hash_with(hashes[targets.items], values))
    n_unreachable = targets.total(~is_reachable)
    return Census(n_candidates, n_unreachable, candidate_hashes, target_hashes)
