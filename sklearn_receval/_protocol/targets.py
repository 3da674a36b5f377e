"""Which test rows are targets."""

from dataclasses import dataclass

import numpy as np

from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._data.interactions import STRAY_SHARE, Interactions
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._protocol.query_sets import QuerySets
from sklearn_receval._utils.errors import Parameter, ParameterError
from sklearn_receval._utils.typing import Array, Bools

_NEARLY_ALL = 0.9


@dataclass(frozen=True, eq=False)
class Targets:
    """Each query's targets; `values` and `is_repeat` have one entry per target."""

    sets: ItemSets
    values: Array
    is_repeat: Bools

    def keep(self, targets: Bools) -> "Targets":
        """Drop the targets that are not marked."""
        if targets.all():
            return self
        return Targets(
            self.sets.keep(targets), self.values[targets], self.is_repeat[targets]
        )


def find_targets(
    test: Interactions,
    included: Bools,
    items: Vocabulary,
    seen: QuerySets,
    threshold: float | None,
    n_jobs: int | None,
) -> Targets:
    """Return the targets of the included queries, seen or not, coded as in `items`."""
    is_target = _reaches_threshold(test, threshold)
    if test.query_sizes[~included].any():
        is_target &= included[test.query_codes]
    sets, values = test.items_by_query(
        is_target, items.find(test.items.ids), len(items)
    )
    if seen.is_empty:
        return Targets(sets, values, np.zeros(sets.size, dtype=bool))
    return Targets(sets, values, seen.overlap(sets, n_jobs))


def decide_exclude_seen(choice: bool | None, share: float, problem: str = "") -> bool:
    """Return the user's choice, or True if only a stray `share` is at stake.

    It is the share of the targets that were seen, unless `problem` says otherwise.
    """
    if choice is None and share > STRAY_SHARE:
        seen = "the targets are already in their user's history."
        if share >= _NEARLY_ALL:
            seen += " That looks like a leak: was the model fitted on the test rows?"
            seen += " If not:"
        raise ParameterError(
            f"{share:.1%} of {problem or seen} Choose ",
            Parameter("exclude_seen", False),
            " if users come back to items, as with groceries, or ",
            Parameter("exclude_seen", True),
            " to count only new ones.",
        )
    return choice is None or bool(choice)


def decide_by_repeats(choice: bool | None, training: Interactions) -> bool:
    """Decide `exclude_seen` without targets, by whether users come back in training."""
    problem = "the training rows repeat a (user, item) pair."
    return decide_exclude_seen(choice, training.repeat_share, problem)


def no_target_error(threshold: float | None, any_seen: bool) -> ValueError:
    """Explain why there is nothing to rank."""
    if any_seen:
        cause = "No user has a target: all are in their user's history. Set "
        return ParameterError(cause, Parameter("exclude_seen", False), ".")
    fix = " above 0. Check those values, or set "
    if threshold is not None:
        fix = f" of at least {threshold}. Lower "
    cause = "No user has a target: no test row has "
    return ParameterError(cause, Parameter("y"), fix, Parameter("threshold"), ".")


def _reaches_threshold(test: Interactions, threshold: float | None) -> Bools:
    if threshold is None:
        return np.ones(len(test), dtype=bool) if test.y is None else test.y > 0
    if test.y is None:
        raise ParameterError(
            Parameter("threshold", threshold),
            " can't apply without y. Pass y, or leave it out.",
        )
    # In the precision of y, so that float32's 0.7 reaches a threshold of 0.7.
    with np.errstate(over="ignore"):
        return test.y >= float(threshold)
