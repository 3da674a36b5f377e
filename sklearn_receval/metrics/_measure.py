"""The third step: from a block's `Rankings` to metric values."""

from collections.abc import Sequence

import numpy as np

from sklearn_receval._data.sets import ItemSets
from sklearn_receval._protocol.queries import Queries
from sklearn_receval._ranking.placements import Placements
from sklearn_receval._ranking.rankings import Depth, Rankings
from sklearn_receval._utils.typing import Floats
from sklearn_receval.metrics._registry import Reads
from sklearn_receval.metrics._spec import Spec


def depth_of(specs: Sequence[Spec], queries: Queries) -> Depth:
    """Return how much of each ranking the metrics need, and no more."""
    most_targets = int(queries.targets.sets.sizes.max(initial=0))
    placing = reading(specs, "placements")
    listing = reading(specs, "lists", "exposure")
    return Depth(
        targets=max((spec.depth(most_targets) for spec in placing), default=0),
        lists=max((spec.k or 0 for spec in listing), default=0),
        all_scores=bool(reading(specs, "scores")),
    )


def check_gains(specs: Sequence[Spec], queries: Queries) -> None:
    """Raise if a heavy-tailed `y` would be the gain without being chosen as such."""
    test, training = queries.test, queries.training
    unchosen = [s for s in specs if s.gain == "linear" and "gain" not in s.options]
    if not unchosen or test.y is None:
        return
    # Judged on the fitted y if there is one, so that the folds of a search agree.
    log = test if training is None or training.y is None else training
    if log.y is not None and log.has_heavy_tail:
        name = unchosen[0].metric.name
        raise ValueError(
            f"y is heavy-tailed, as counts and amounts are: its largest value is "
            f"{log.y.max():g}, and its median {np.median(log.y[log.y > 0]):g}. As "
            f"gains, a few rows would decide {unchosen[0].key}. Choose "
            f"{name}(gain=binary) to count every target alike, {name}(gain=log), or "
            f"{name}(gain=linear)."
        )


def reading(specs: Sequence[Spec], *reads: Reads) -> list[Spec]:
    """Return the specs whose metrics read any of these."""
    return [spec for spec in specs if spec.metric.reads in reads]


def measure(
    specs: Sequence[Spec], queries: Queries, rankings: Rankings
) -> dict[str, Floats]:
    """Return each accuracy metric's values; NaN where no target counts.

    There is one for each query of the block or, with sampled negatives, each target.
    """
    placements, is_repeat = (
        rankings.placements,
        queries.targets.is_repeat[rankings.targets],
    )
    values = {}
    for spec in reading(specs, "placements"):
        counted = placements
        if spec.targets != "all":
            counted = placements.take(spec.counts(is_repeat))
        values[spec.key] = _apply(spec, counted)
    for spec in reading(specs, "scores"):
        values[spec.key] = _call_on_each_ranking(spec, queries, rankings)

    if (probability := rankings.probability) is None:
        return values
    _, target = np.unique(np.asarray(rankings.targets), return_inverse=True)
    total = np.bincount(target, probability)
    return {
        key: np.bincount(target, probability * v) / total for key, v in values.items()
    }


def join_blocks(parts: Sequence[Floats], queries: Queries) -> Floats:
    """Return one value per query from what `measure` gave for each block."""
    values = np.concatenate(parts)
    if queries.candidates.sampler is None:
        return values
    targets, counted = queries.targets.sets, ~np.isnan(values)
    counts = targets.total(counted)
    totals = np.bincount(targets.rows[counted], values[counted], len(targets))
    return totals / np.where(counts > 0, counts, np.nan)


def _apply(spec: Spec, placements: Placements) -> Floats:
    with np.errstate(all="ignore"):  # queries without targets divide by zero
        values = np.array(spec.compute(placements), dtype=np.float64)
    if values.shape != (placements.n_users,):
        raise ValueError(
            f"The metric {spec.key!r} returned shape {values.shape} for "
            f"{placements.n_users} queries; it must return one value per query."
        )
    values[placements.n_targets == 0] = np.nan
    return values


def _call_on_each_ranking(spec: Spec, queries: Queries, rankings: Rankings) -> Floats:
    """Call a user's own ``f(y_true, y_score)`` on each ranking's candidates.

    Below the lowest score come the other candidates that a model did not list, and last
    the targets without a score. A ranking without any score gets 0.
    """
    placements, scored = rankings.placements, rankings.scores
    shape = placements.n_users, len(queries.items)
    items = queries.targets.sets.items[rankings.targets]
    targets = ItemSets.from_sorted(placements.user, items, shape)
    entries = targets.find(scored.rows, scored.items)
    y_true = np.where(entries >= 0, placements.value[entries], 0)
    is_missed = np.ones(targets.size, dtype=bool)
    is_missed[entries[entries >= 0]] = False

    bounds = np.searchsorted(scored.rows, np.arange(len(targets) + 1))
    values = np.where(targets.sizes > 0, 0.0, np.nan)
    # The function takes one query at a time, so this loop can't be avoided.
    for row in np.flatnonzero((np.diff(bounds) > 0) & (targets.sizes > 0)):
        own, span = slice(*bounds[row : row + 2]), targets.span(slice(row, row + 1))
        missed, y_score = placements.value[span][is_missed[span]], scored.scores[own]
        unlisted = np.zeros(placements.n_candidates[row] - len(y_score))
        bottom = 2 * min(float(y_score.min()), 0) - 1
        low = np.repeat([bottom + 0.5, bottom], [len(unlisted), len(missed)])
        arrays = (
            np.concatenate([y_true[own], unlisted, missed]),
            np.append(y_score, low),
        )
        values[row] = spec.compute(arrays)
    return values
