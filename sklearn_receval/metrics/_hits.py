"""Metrics that count targets, whatever their value."""

from typing import Literal, TypeAlias

import numpy as np

from sklearn_receval._ranking.placements import Placements
from sklearn_receval._utils.typing import Floats, Ints
from sklearn_receval.metrics._ranking_metric import ranking_metric
from sklearn_receval.metrics._registry import Probability

Denominator: TypeAlias = Literal["relevant", "min"]


def attainable(placements: Placements, k: int | None, denominator: str) -> Ints:
    """Count each query's targets as the option `denominator` says."""
    if k is None or denominator == "relevant":
        return placements.n_targets
    return placements.n_targets.clip(max=k)


@ranking_metric(graded=False)
def precision(placements: Placements, k: int) -> Floats:
    """Compute the share of the top `k` that are targets.

    Parameters
    ----------
    {arrays}
    k : int
        The cutoff, and the denominator even if there are fewer items.
    {returns}

    Examples
    --------
    >>> from sklearn_receval.metrics import precision
    >>> precision([0, 1, 0, 0], [4, 3, 2, 1], k=4)
    0.25
    """
    return placements.hits(k) / k


@ranking_metric(graded=False)
def f1(placements: Placements, k: int) -> Floats:
    """Compute the harmonic mean of each user's precision and recall at `k`.

    Parameters
    ----------
    {arrays}
    k : int
        The cutoff.
    {returns}

    Examples
    --------
    >>> from sklearn_receval.metrics import f1
    >>> f1([1, 0, 0, 0], [4, 3, 2, 1], k=3)
    0.5
    """
    return 2 * placements.hits(k) / (k + placements.n_targets)


@ranking_metric(graded=False, depth="targets")
def r_precision(placements: Placements) -> Floats:
    """Compute the precision at each user's own number of targets.

    Parameters
    ----------
    {arrays}
    {returns}

    Examples
    --------
    >>> from sklearn_receval.metrics import r_precision
    >>> r_precision([1, 0, 1, 0], [4, 3, 2, 1])
    0.5
    """
    return placements.hits(placements.n_targets) / placements.n_targets


@ranking_metric(aliases=["map", "ap"], graded=False)
def average_precision(
    placements: Placements,
    k: int | None = None,
    *,
    denominator: Denominator = "relevant",
) -> Floats:
    """Compute the sum of the precision at each hit, over the number of targets.

    Parameters
    ----------
    {arrays}
    {k}
    denominator : {"relevant", "min"}, default="relevant"
        Divide by the number of targets, or by `k` if that is smaller.
    {returns}

    Examples
    --------
    >>> from sklearn_receval.metrics import average_precision
    >>> average_precision([1, 0, 0, 1], [4, 3, 2, 1])
    0.75
    """
    placed = placements.placed
    targets_above, targets_tied = placements.rival_targets
    # A target at rank v has (v - above - 1) tied candidates before it, and this share
    # of those are targets. So its expected precision is linear in 1 / v.
    share = targets_tied / placed.tied.clip(min=1)
    offset = targets_above + 1 - share * (placed.above + 1)
    at_hits = offset * placed.expect(np.reciprocal, k)
    at_hits += share * placed.expect(np.ones_like, k)
    mean: Floats = placed.sum(at_hits) / attainable(placements, k, denominator)
    return mean.clip(0, 1)


@ranking_metric(graded=False)
def rbp(
    placements: Placements, k: int | None = None, *, patience: Probability = 0.8
) -> Floats:
    """Compute the rank-biased precision of Moffat and Zobel (2008).

    Parameters
    ----------
    {arrays}
    {k}
    patience : float, default=0.8
        The probability that a user goes on to the next item.
    {returns}

    Examples
    --------
    >>> from sklearn_receval.metrics import rbp
    >>> rbp([0, 1, 0], [3, 2, 1], patience=0.5)
    0.25
    """
    placed = placements.placed
    seen = placed.expect(lambda rank: patience ** (rank - 1), k)
    return (1 - patience) * placed.sum(seen)


@ranking_metric(aliases=["auc"], graded=False, needs_all_scores=True)
def roc_auc(placements: Placements) -> Floats:
    """Compute the share of (target, other candidate) pairs in the right order.

    A tie counts half. Users with no other candidate are left out.

    Parameters
    ----------
    {arrays}
    {returns}

    Examples
    --------
    >>> from sklearn_receval.metrics import roc_auc
    >>> roc_auc([0, 1, 0], [2, 2, 1])
    0.75
    """
    placed = placements.placed
    targets_above, targets_tied = placements.rival_targets
    n_others = placements.n_candidates - placed.n_targets
    wrong = placed.above - targets_above + (placed.tied - targets_tied) / 2
    right = placed.sum(n_others[placed.user] - wrong)
    return right / (n_others * placements.n_targets)
