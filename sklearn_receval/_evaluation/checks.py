"""Refuse an evaluation that can't mean anything, and warn of one that hardly does."""

import warnings
from collections.abc import Sequence

import numpy as np

from sklearn_receval._evaluation.task import Task
from sklearn_receval._protocol.options import (
    EvaluationWarning,
    OnePlusRandom,
    Protocol,
)
from sklearn_receval._utils.typing import Array, Bools, Ints
from sklearn_receval.metrics._spec import Spec

MAX_LISTED = 2**30


def check_specs(specs: Sequence[Spec], protocol: Protocol) -> None:
    """Raise if a metric can't be computed on the protocol's candidates."""
    if not isinstance(protocol.candidates, OnePlusRandom):
        return
    for spec in specs:
        if spec.metric.reads in ("lists", "exposure"):
            raise ValueError(
                f"{spec.key} needs one list per user, but OnePlusRandom ranks each "
                "target on its own. Compute it without candidates=."
            )
        if spec.metric.reads == "slates" and protocol.candidates.exact:
            raise ValueError(
                f"exact=True can't apply to the plain function {spec.key}. Write "
                "it with metrics.ranking_metric, or sample with exact=False."
            )


def check_needs_no_history(specs: Sequence[Spec], protocol: Protocol) -> None:
    """Raise if anything that was asked for depends on what users have seen."""
    needs = [spec.key for spec in specs if spec.targets != "all"]
    if protocol.exclude_seen:
        needs.append("exclude_seen=True")
    if protocol.cold_users == "drop":
        needs.append('cold_users="drop"')
    if needs:
        raise ValueError(
            f"{needs[0]} can't apply without the users' history. Pass train=, or "
            "wrap a bare estimator in RecommenderAdapter."
        )


def check_users_remain(included: Bools) -> None:
    """Raise if all users were dropped."""
    if not included.any():
        raise ValueError(
            'Every test user is cold, so cold_users="drop" leaves none. Use a '
            "splitter that keeps users in training, or reveal history with given=."
        )


def find_blind(specs: Sequence[Spec], task: Task) -> list[Spec]:
    """Return the specs that no order of the test rows changes; raise if that is all."""
    targets, values = task.targets, task.values
    if targets.size < task.tested.sizes[targets.sizes > 0].sum():
        return []
    same_user = targets.rows[1:] == targets.rows[:-1]
    graded = (same_user & (values[1:] != values[:-1])).any()
    blind = [s for s in specs if s.targets == "all" and not (graded and s.graded)]
    if blind and len(blind) == len(specs):
        raise blind_error(blind[0])
    return blind


def blind_error(spec: Spec) -> ValueError:
    """Explain that a metric is the same for every order of the test rows."""
    return ValueError(
        'With candidates="test", for each scored user every test row is a target with '
        f"the same gain in {spec.key}, so all orders score the same. Add rows with "
        "y=0, set threshold, or rank the whole catalogue."
    )


def check_lists_fit(task: Task, list_size: int) -> None:
    """Raise if the users' lists, which are held all at once, would be too long."""
    n_users = np.count_nonzero(task.targets.sizes)
    if int(n_users) * list_size > MAX_LISTED:
        raise ValueError(
            f"Listing {list_size:,} items for each of {n_users:,} users exceeds the "
            f"limit of {MAX_LISTED:,} in all. Give the metrics of lists, such as "
            "coverage, a smaller k."
        )


def check_any_list(list_sizes: Ints) -> None:
    """Raise if all ready lists are empty."""
    if not list_sizes.any():
        raise ValueError(
            "No test user has a list. Check that the lists and the test rows use "
            "the same user ids, and that the lists hold more than seen items."
        )


def check_any_reachable(n_targets: Ints, n_unreachable: Ints) -> None:
    """Raise if no target is a candidate."""
    if n_unreachable.sum() == n_targets.sum():
        raise ValueError(
            "No target is among the candidates, so every model would score 0. To "
            "rank items that training lacks, give the recommender catalog= with "
            "all items; if you pass candidates=, include the targets."
        )


def warn_if_mostly_unknown(
    tallies: dict[str, Array], has_rows: Bools, protocol: Protocol
) -> None:
    """Warn if over half of the users or of the targets are beyond any model."""
    cold, without_list = tallies["cold_users"], tallies["users_without_list"]
    if 2 * (cold | without_list).sum() > has_rows.sum():
        _warn(
            f"Of {has_rows.sum()} test users, {cold.sum()} are cold (they have no "
            f"history) and {without_list.sum()} have no list. If that is not meant, "
            "check the ids, or split with cv=PerUserHoldout() or cv=LeaveLastOut(), "
            'which keep users in training. cold_users="drop" leaves cold users out.'
        )
    n_targets = tallies["targets"].sum()
    n_unreachable = tallies["unreachable_targets"].sum()
    if 2 * n_unreachable > n_targets:
        fix = "If that is not meant, include the targets in candidates=."
        if protocol.candidates is None or isinstance(
            protocol.candidates, OnePlusRandom
        ):
            fix = "To rank new items, give the recommender catalog= with all items."
        _warn(
            f"{n_unreachable} of {n_targets} targets are not among the candidates and "
            f"count as misses. {fix}"
        )


def _warn(message: str) -> None:
    # Points at the line that called the evaluate function, which calls Run.finish.
    warnings.warn(message, EvaluationWarning, stacklevel=5)
