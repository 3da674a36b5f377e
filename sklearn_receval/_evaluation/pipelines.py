"""The steps of a pipeline before its recommender, which must not change the test."""

from typing import Any

import numpy as np

from sklearn_receval._data.frames import is_one_column, related
from sklearn_receval._data.ids import Coded, Vocabulary
from sklearn_receval._data.table import Role, Table
from sklearn_receval._evaluation.fitted import Training
from sklearn_receval._protocol.candidates import find_query_col, is_table
from sklearn_receval._utils.typing import Array, Ints


class Steps:
    """Transformers, and the test rows as they leave them.

    Attributes
    ----------
    table : the transformed test rows.
    changed : the roles whose ids the steps map to others.
    raw_users : the original id of each of the table's users, if those were renamed.
    """

    def __init__(
        self, training: Training | None, X: Any, columns: dict[str, Any]
    ) -> None:
        self.steps, self.X = training.steps if training else (), X
        keys = (training.table.keys if training else {}) | columns
        self.table = Table(self.transform(X), name="X_test", **keys).check_not_empty()
        self.table.check_keys(columns)
        self.changed: list[Role] = []
        self.raw_users: Array | None = None
        if training and self.steps:
            self._follow_ids(training.log.users, training.catalog)

    def transform(self, X: Any) -> Any:
        """Pass a table through the steps."""
        for step in self.steps:
            X = step.transform(X)
        return X

    def _follow_ids(self, users: Vocabulary, items: Vocabulary) -> None:
        raw = related(self.table, self.X, "X_test")
        if len(raw) != len(self.table):
            raise ValueError(
                f"The pipeline's steps turn {len(raw)} test rows into {len(self.table)}"
                ", which changes what is tested. Filter X before splitting it instead."
            )
        roles: list[tuple[Role, Coded, Vocabulary]]
        roles = [("user", self.table.users, users), ("item", self.table.items, items)]
        for role, after, known in roles:
            try:
                before = raw.code(raw.require(role))
            except ValueError:  # the steps make this column
                continue
            becomes = _mapping(before, after, role)
            if becomes is None or np.array_equal(after.ids[becomes], before.ids):
                continue
            self.changed.append(role)
            _check_merges(before.ids, becomes, after.ids, known)
            if role == "user" and len(before.ids) == len(after.ids):
                self.raw_users = before.ids[np.argsort(becomes)]

    def find_query_col(self, candidates: Any) -> Any:
        """Return the column that makes the queries, which the steps must not drop."""
        name = find_query_col(self.table, self._as_table(candidates, self.table))
        if name is None and self.steps and self.table.keys["query_col"] is None:
            raw = Table(self.X, name="X_test")
            if (
                lost := find_query_col(raw, self._as_table(candidates, raw))
            ) is not None:
                raise ValueError(
                    f"The pipeline's steps drop the column {lost!r}, which tells the "
                    "queries apart. Let it pass, or move the steps inside "
                    "RecommenderAdapter."
                )
        return name

    @staticmethod
    def _as_table(candidates: Any, test: Table) -> Table | None:
        if isinstance(candidates, str):
            return test
        return Table(candidates, name="candidates") if is_table(candidates) else None

    def candidates(self, candidates: Any) -> Any:
        """Transform a table with the columns of `X`; leave others if ids stay."""
        if not hasattr(candidates, "__len__") or isinstance(candidates, str):
            return candidates
        roles: list[Role] = ["item"]
        if self.steps and not is_one_column(candidates):
            table = related(self.table, candidates, "candidates")
            if table.names == Table(self.X).names:
                return self.transform(candidates)
            roles += ["user"] if table.find("user") is not None else []
        self.check_unchanged(roles, "candidates without all the columns of X_test")
        return candidates

    def check_unchanged(self, roles: list[Role], what: str) -> None:
        """Raise if the steps change ids that `what` holds as they were."""
        if changed := [role for role in roles if role in self.changed]:
            raise ValueError(
                f"The pipeline's steps change the {changed[0]} ids, and {what} can't "
                "pass through them. Recommenders take raw ids: drop that step, or map "
                "the ids of all tables beforehand."
            )


def _mapping(before: Coded, after: Coded, role: Role) -> Ints | None:
    """Return the code that each id becomes, or None if the columns are unrelated."""
    becomes = np.empty(len(before.ids), dtype=np.intp)
    becomes[before.codes] = after.codes
    if np.array_equal(becomes[before.codes], after.codes):
        return becomes
    old, new = (np.sort(np.bincount(ids.codes)) for ids in (before, after))
    if np.array_equal(old, new):
        raise ValueError(
            f"The pipeline's steps reorder the test rows (their {role}s moved), which "
            "parts them from y. Sort X and y before splitting them instead."
        )
    return None


def _check_merges(raw: Array, becomes: Ints, ids: Array, known: Vocabulary) -> None:
    """Allow several spellings of a known id, but not one code for all unknown ids."""
    lumped = (np.bincount(becomes) > 1) & (known.find(ids) < 0)
    if lumped.any():
        first, second = raw[becomes == lumped.argmax()][:2].tolist()
        raise ValueError(
            f"The pipeline's steps turn the {known.role}s {first!r} and {second!r} "
            f"into the one unknown id {ids.item(lumped.argmax())!r}, so they can't be "
            "told apart. Recommenders take raw ids: drop that step, or move it inside "
            "RecommenderAdapter."
        )
