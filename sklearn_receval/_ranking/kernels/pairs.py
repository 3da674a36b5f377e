"""Rank candidates that are given one by one, as in ready lists."""

import numpy as np

from sklearn_receval._ranking.kernels.block import NO_PAIRS, Pairs, Query, Ranked
from sklearn_receval._utils.groups import (
    is_ordered_within,
    order_within,
    run_bounds,
    stable_order,
)
from sklearn_receval._utils.typing import Array


def reverse(values: Array) -> Array:
    """Map numbers so that their order turns round, without overflow or rounding."""
    return -values if values.dtype.kind == "f" else ~values


def rank_pairs(pairs: Pairs, query: Query) -> Ranked:
    """Rank `pairs`, whose rows count the users of `query` from 0."""
    if not is_ordered_within(pairs.rows, falling := reverse(pairs.scores)):
        pairs = pairs.take(order_within(pairs.rows, falling))
    ties = run_bounds(pairs.rows, pairs.scores)
    starts = np.searchsorted(pairs.rows, np.arange(len(query)))

    targets = query.targets.find(pairs.rows, pairs.items)
    found = np.flatnonzero(targets >= 0)
    tie = np.searchsorted(ties, found, side="right") - 1
    above, tied, _ = Ranked.nowhere(query.targets.size)
    above[targets[found]] = ties[tie] - starts[pairs.rows[found]]
    tied[targets[found]] = ties[tie + 1] - ties[tie] - 1
    if not query.list_size:
        return Ranked(above, tied, NO_PAIRS)

    if len(ties) <= len(pairs.rows):
        n_items = len(query.priority)
        first_of_tie = np.repeat(ties[:-1], np.diff(ties))
        keys = first_of_tie * n_items + (n_items - 1 - query.priority[pairs.items])
        pairs = pairs.take(stable_order(keys))
    lists = pairs.take(
        np.arange(len(pairs.rows)) - starts[pairs.rows] < query.list_size
    )
    return Ranked(above, tied, lists._replace(rows=query.rows[lists.rows]))
