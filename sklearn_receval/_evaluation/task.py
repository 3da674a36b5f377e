"""Each user's targets and excluded items."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_receval._data.ids import locate
from sklearn_receval._data.interactions import STRAY_SHARE, History
from sklearn_receval._data.sets import ItemSets
from sklearn_receval._evaluation.holdout import Holdout
from sklearn_receval._protocol.options import Protocol
from sklearn_receval._utils.groups import weighted_blocks
from sklearn_receval._utils.parallel import Workers
from sklearn_receval._utils.typing import Array, Bools, Ints


@dataclass(frozen=True, eq=False)
class Task:
    """What is to be ranked for some users.

    Attributes
    ----------
    rows : the users' positions among all test users.
    items : the ids behind the columns: `n_rankable` that can be candidates, then those
        that only the test rows have.
    tested, history : the pairs of the test rows, and those seen before.
    targets : the tested pairs that count, each with a value and whether it is a repeat.
    """

    rows: Ints
    items: Array
    n_rankable: int
    tested: ItemSets
    history: ItemSets
    targets: ItemSets
    values: Array
    repeat: Bools
    exclude_seen: bool

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, users: slice) -> "Task":
        entries = self.targets.span(users)
        return Task(
            self.rows[users],
            self.items,
            self.n_rankable,
            self.tested[users],
            self.history[users],
            self.targets[users],
            self.values[entries],
            self.repeat[entries],
            self.exclude_seen,
        )

    @cached_property
    def excluded(self) -> ItemSets:
        """The rankable items that are not the user's candidates."""
        if self.exclude_seen:
            return self.history.narrow(self.n_rankable)
        return ItemSets.empty(len(self), self.n_rankable)

    @cached_property
    def blocked(self) -> ItemSets:
        """The rankable items that are never drawn as the user's negatives."""
        return (self.history | self.tested).narrow(self.n_rankable)

    @cached_property
    def rankable(self) -> Bools:
        """Mark the targets that can be candidates."""
        return self.targets.items < self.n_rankable


def make_task(
    holdout: Holdout,
    rankable: Array,
    history: History | None,
    included: Bools,
    protocol: Protocol,
) -> tuple[Task, Ints]:
    """Apply the protocol; also count each user's seen targets, kept or not."""
    columns = locate(holdout.items.ids, rankable, "item")
    items, new = rankable, columns < 0
    if new.any():
        items = np.concatenate([rankable, holdout.items.ids[new]])
        columns[new] = np.arange(len(rankable), len(items))
    tested, values = holdout.pairs(columns, len(items))

    wanted = _is_target(values, protocol.threshold, holdout.y is not None)
    if tested.sizes[~included].any():
        wanted &= np.repeat(included, tested.sizes)
    targets, values = _keep(tested, values, wanted)
    if history is None:
        seen = ItemSets.empty(*tested.shape)
    else:
        seen = history.of(holdout.user_ids, items)
    repeat, n_seen = _find_repeats(targets, seen, protocol.n_jobs)

    exclude = not protocol.ranks_test_rows and decide_exclude_seen(
        protocol.exclude_seen, np.count_nonzero(repeat) / max(targets.size, 1)
    )
    if exclude and repeat.any():
        targets, values = _keep(targets, values, ~repeat)
        repeat = repeat[~repeat]
    rows = np.arange(len(tested))
    task = Task(
        rows, items, len(rankable), tested, seen, targets, values, repeat, exclude
    )
    return task, n_seen


def _find_repeats(
    targets: ItemSets, seen: ItemSets, n_jobs: int | None
) -> tuple[Bools, Ints]:
    """Mark the targets that were seen, and count each user's."""

    def find(users: slice) -> tuple[Bools, Ints]:
        own = targets[users]
        repeat = own.within(seen[users])
        return repeat, own.total(repeat)

    if not seen.size:
        return np.zeros(targets.size, dtype=bool), seen.sizes
    work = weighted_blocks(targets.sizes + seen.sizes, 2**19)
    repeat, counts = zip(*Workers(n_jobs, local=True).map(find, work), strict=True)
    return np.concatenate(repeat), np.concatenate(counts)


def decide_exclude_seen(
    choice: bool | None,
    share: float,
    what: str = "the targets are already in their user's history",
) -> bool:
    """Return the user's choice, or True if only a stray `share` is at stake."""
    if choice is None and share > STRAY_SHARE:
        raise ValueError(
            f"{share:.1%} of {what}. Choose exclude_seen=False if users come back to "
            "items, as with groceries, or exclude_seen=True to count only new ones."
        )
    return choice is None or bool(choice)


def no_target_error(threshold: float | None, any_seen: bool) -> ValueError:
    """Explain why there is nothing to rank."""
    if any_seen:
        cause = "all are in their user's history. Set exclude_seen=False"
    elif threshold is None:
        cause = "no test row has y above 0. Check y, or set threshold"
    else:
        cause = f"no test row has y of at least {threshold}. Lower threshold"
    return ValueError(f"No user has a target: {cause}.")


def _is_target(values: Array, threshold: float | None, has_y: bool) -> Bools:
    if threshold is None:
        return values > 0
    if not has_y:
        raise ValueError(
            f"threshold={threshold} can't apply without y. Pass y, or leave it out."
        )
    # In the precision of y, so that float32's 0.7 reaches a threshold of 0.7.
    with np.errstate(over="ignore"):
        return values >= float(threshold)


def _keep(sets: ItemSets, values: Array, entries: Bools) -> tuple[ItemSets, Array]:
    return (sets, values) if entries.all() else (sets.keep(entries), values[entries])
