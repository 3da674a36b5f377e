"""Metrics of each query's first hit."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from sklearn_receval._ranking.placements import Placements
from sklearn_receval._utils.groups import starts_run
from sklearn_receval._utils.typing import Floats
from sklearn_receval.metrics._ranking_metric import ranking_metric

_CELLS = 2**18


@ranking_metric(aliases=["hit", "hr"], graded=False)
def hit_rate(placements: Placements, k: int | None = None) -> Floats:
    """Compute the share of the users with a target in the top `k`.

    Parameters
    ----------
    {arrays}
    {k}
    {returns}

    Examples
    --------
    >>> from sklearn_receval.metrics import hit_rate
    >>> hit_rate([[0, 1, 0], [0, 0, 1]], [[3, 2, 1], [3, 2, 1]], k=2)
    0.5
    """
    return _expect_first_hit(placements, np.ones_like, k)


@ranking_metric(graded=False)
def mrr(
    placements: Placements,
    k: int | None = None,
    *,
    hits: Literal["first", "all"] = "first",
) -> Floats:
    """Compute the mean reciprocal rank.

    Parameters
    ----------
    {arrays}
    {k}
    hits : {"first", "all"}, default="first"
        Take 1 / rank of the first hit, or its mean over all targets, as in the MIND
        benchmark.
    {returns}

    Examples
    --------
    >>> from sklearn_receval.metrics import mrr
    >>> mrr([0, 1, 0, 1], [4, 3, 2, 1])
    0.5
    >>> mrr([0, 1, 0, 1], [4, 3, 2, 1], hits="all")
    0.375
    """
    if hits == "first":
        return _expect_first_hit(placements, np.reciprocal, k)
    placed = placements.placed
    return placed.sum(placed.expect(np.reciprocal, k)) / placements.n_targets


def _expect_first_hit(
    placements: Placements, worth: Callable[[Floats], Floats], k: int | None
) -> Floats:
    """Return each query's expected worth of the rank of its first hit."""
    placed = placements.placed
    is_first = starts_run(placed.user)
    first, rivals = placed.take(is_first), placements.rival_targets[1][is_first]
    expected = first.expect(worth, k)
    # Where several targets tie for the first hit, the earliest of them counts.
    if (shared := (rivals > 0) & (expected > 0)).any():
        ties = np.column_stack([first.above, first.tied + 1, rivals + 1])[shared]
        ties, inverse = np.unique(ties, axis=0, return_inverse=True)
        expected[shared] = _expect_earliest(ties, worth, k or np.inf)[inverse.ravel()]
    return first.sum(expected).clip(max=1)


def _expect_earliest(
    ties: Floats, worth: Callable[[Floats], Floats], k: float
) -> Floats:
    """Walk down ties, given as rows of (candidates above, size, targets in it)."""
    expected, unfound = np.zeros(len(ties)), np.ones(len(ties))
    active, start = np.arange(len(ties)), 0
    while len(active):
        above, size, n_targets = ties[active].T[:, :, None]
        stop = np.minimum(size - n_targets + 1, k - above)
        steps = np.arange(start, min(start + 1 + _CELLS // len(active), stop.max()))
        chance = n_targets / np.maximum(size - steps, n_targets) * (steps < stop)
        misses = np.cumprod(np.column_stack([unfound[active], 1 - chance]), axis=1)
        expected[active] += (misses[:, :-1] * chance * worth(above + steps + 1)).sum(1)
        unfound[active], start = misses[:, -1], start + len(steps)
        active = active[(start < stop[:, 0]) & (misses[:, -1] > 1e-20)]
    return expected
