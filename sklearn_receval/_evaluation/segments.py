"""Segments of users, for `by`."""

from collections.abc import Hashable
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sklearn_receval._data.columns import is_missing
from sklearn_receval._data.frames import has_named_index
from sklearn_receval._data.ids import Vocabulary, code_ids
from sklearn_receval._data.table import USUAL_NAMES, plain_name
from sklearn_receval._utils.groups import stable_order
from sklearn_receval._utils.typing import Array, Ints


class Segments(NamedTuple):
    """Labels in their given order, and each listed user's position among them."""

    labels: list[Hashable]
    users: Vocabulary
    indices: Ints

    @classmethod
    def read(cls, groups: Any, users: Array, item_col: Any) -> "Segments":
        """Read a mapping of some of `users` to segments. The last label is None."""
        if not hasattr(groups, "items"):
            raise TypeError(
                f"groups must map user ids to segments, as a dict does, got "
                f"{type(groups).__name__}."
            )
        name = groups.index.name if has_named_index(groups) else None
        items = [*USUAL_NAMES["item"], *filter(None, [item_col])]
        if name is not None and plain_name(name) in map(plain_name, items):
            raise ValueError(
                f"groups is indexed by {name!r}, so these are item_groups, but by() "
                "splits the users. Give it a segment for each user id."
            )
        pairs = list(groups.items())
        given = np.fromiter(map(itemgetter(1), pairs), dtype=object)
        given[is_missing(given)] = None
        labels = [*(label for label in dict.fromkeys(given) if label is not None), None]
        index = {label: position for position, label in enumerate(labels)}
        of_pairs = np.fromiter(map(index.get, given), np.intp)
        codes, ids = code_ids(list(map(itemgetter(0), pairs)), "The keys of groups")
        indices = np.empty(len(ids), dtype=np.intp)
        indices[codes] = of_pairs
        if (is_in_several := indices[codes] != of_pairs).any():
            raise ValueError(
                f"groups puts user {ids.item(codes[is_in_several.argmax()])!r} in "
                "several segments. Give each user one."
            )
        listed = Vocabulary(ids, "user")
        if len(ids) and (listed.find(users) < 0).all():
            raise ValueError(
                f"No key of groups, such as {ids.item(0)!r}, is a test user, such as "
                f"{users.item(0)!r}. Give it a segment for each user id."
            )
        return cls(labels, listed, indices)

    def split(self, users: Array) -> dict[Hashable, Ints]:
        """Return each segment's positions in `users`. Unlisted users go under None."""
        codes = self.users.find(users)
        indices = np.full(len(users), len(self.labels) - 1)
        indices[codes >= 0] = self.indices[codes[codes >= 0]]
        sizes = np.bincount(indices, minlength=len(self.labels))
        parts = np.split(stable_order(indices), sizes.cumsum()[:-1])
        return {
            label: part
            for label, part in zip(self.labels, parts, strict=True)
            if len(part)
        }
