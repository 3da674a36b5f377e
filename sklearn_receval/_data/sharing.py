"""Compute once what the candidates of a search have in common."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeVar

from sklearn_receval._data.snapshots import is_unchanged, snapshot

Value = TypeVar("Value")

#: How many values of one name are kept, as a grid may alternate between a few.
_N_KEPT = 4


class _Entry(NamedTuple):
    key: Sequence[Any]
    snapshots: list[Any]
    value: Any


_entries: ContextVar[dict[str, list[_Entry]] | None] = ContextVar(
    "entries", default=None
)


@contextmanager
def sharing() -> Iterator[None]:
    """Let `shared` keep its values, for this thread alone and until the block ends."""
    token = _entries.set(defaultdict(list))
    try:
        yield
    finally:
        _entries.reset(token)


def is_sharing() -> bool:
    """Tell whether `shared` keeps its values."""
    return _entries.get() is not None


def shared(
    name: str,
    key: Sequence[Any],
    compute: Callable[[], Value],
    data: Sequence[Any] = (),
) -> Value:
    """Return ``compute()``, or its earlier value for the same `key` and `data`.

    Those two must determine the value, and nobody may change it. `key` holds plain
    options, and objects that are never changed. `data` holds tables and columns,
    which are compared by their contents.
    """
    if (entries := _entries.get()) is None:
        return compute()
    kept = entries[name]
    for entry in kept:
        if all(map(_is_same, key, entry.key)) and all(
            map(is_unchanged, data, entry.snapshots)
        ):
            value: Value = entry.value
            return value
    # The latest makes way, so that a long cycle still finds the others.
    del kept[_N_KEPT - 1 :]
    snapshots = list(map(snapshot, data))
    value = compute()
    kept.append(_Entry(key, snapshots, value))
    return value


def _is_same(new: Any, old: Any) -> bool:
    is_plain = type(new) is type(old) and isinstance(new, str | int | float | dict)
    return new is old or (is_plain and new == old)
