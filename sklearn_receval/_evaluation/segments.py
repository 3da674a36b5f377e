"""Segments of users, for `by`."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from sklearn_receval._data.frames import has_named_index
from sklearn_receval._data.mappings import Labelled, check_not_by_row, is_mapping
from sklearn_receval._data.roles import named, role_columns
from sklearn_receval._utils.groups import stable_order
from sklearn_receval._utils.typing import Array, Ints


def read_segments(groups: Any, users: Array, item_col: Any) -> Labelled:
    """Read a mapping of some of `users` to segments."""
    if not is_mapping(groups):
        raise TypeError(
            f"groups must map user ids to segments, as a dict does, got "
            f"{type(groups).__name__}."
        )
    name = groups.index.name if has_named_index(groups) else None
    names = [] if name is None else [name]
    if role_columns("item", names) or named(names, item_col):
        raise ValueError(
            f"groups is indexed by {name!r}, so these are item_groups, but by() "
            "splits the users. Give it a segment for each user id, or pass it to "
            "evaluate as item_groups=."
        )
    segments = Labelled.read(groups, "groups", "user", "segment")
    listed = segments.ids
    is_unlisted = listed.find(users) < 0
    if is_unlisted.any():  # row numbers that cover all users may well be their ids
        check_not_by_row(groups, "groups", "user")
    if len(listed) and is_unlisted.all():
        raise ValueError(
            f"No key of groups, such as {listed.ids.item(0)!r}, is a test user, such "
            f"as {users.item(0)!r}. Give it a segment for each user id."
        )
    return segments


def split_users(segments: Labelled, users: Array) -> dict[Hashable, Ints]:
    """Return each segment's positions in `users`. Unlisted users go under None."""
    indices = segments.of(users)
    sizes = np.bincount(indices, minlength=len(segments.labels))
    parts = np.split(stable_order(indices), sizes.cumsum()[:-1])
    return {
        label: part
        for label, part in zip(segments.labels, parts, strict=True)
        if len(part)
    }
