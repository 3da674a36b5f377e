"""The result of an evaluation."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from sklearn_receval._data.columns import is_missing
from sklearn_receval._data.ids import check_same_type, code_ids, locate
from sklearn_receval._evaluation.findings import COUNTS, Findings
from sklearn_receval._utils.checks import check_confidence
from sklearn_receval._utils.groups import bounds_of, stable_order
from sklearn_receval._utils.typing import Array, Floats, Ints
from sklearn_receval.metrics._rows import PerUser


class Segments(NamedTuple):
    """The number of each user's label; a last number serves all other users."""

    labels: list[Hashable]
    users: Array
    numbers: Ints

    @classmethod
    def read(cls, groups: Any) -> "Segments":
        """Read a mapping of user to segment, keeping the segments' order."""
        if not hasattr(groups, "items"):
            raise TypeError(
                f"groups must map user ids to segments, as a dict does, got "
                f"{type(groups).__name__}."
            )
        pairs = list(groups.items())
        labels = np.fromiter([*map(itemgetter(1), pairs), None], dtype=object)
        labels[is_missing(labels)] = None
        order = sorted(dict.fromkeys(labels), key=lambda label: label is None)
        numbers = {label: number for number, label in enumerate(order)}
        codes, ids = code_ids(list(map(itemgetter(0), pairs)), "The keys of groups")
        each = np.fromiter(map(numbers.get, labels), np.intp)
        of_ids = np.full(len(ids) + 1, each[-1])
        of_ids[codes] = each[:-1]
        if (torn := of_ids[codes] != each[:-1]).any():
            raise ValueError(
                f"groups puts user {ids.item(codes[torn.argmax()])!r} in several "
                "segments. Give each user one."
            )
        return cls(order, ids, of_ids)


class Evaluation:
    """The figures of one model on one test set, with the per-user values behind them.

    The `evaluate` functions return it.

    Attributes
    ----------
    scores : dict of str to float
        The figure of each spec.
    users : ndarray
        The test users' ids, sorted; for matrices, every row.
    per_user : dict of str to ndarray
        Each spec's values, aligned with `users`; NaN where a user was left out.
        Metrics of all lists together, such as coverage, have none.
    counts : dict of str to int
        ``test_users``, ``scored_users``, ``cold_users``, ``users_without_list``,
        ``targets`` (those scored), ``seen_targets`` (in their user's history, whether
        dropped or scored) and ``unreachable_targets`` (scored as misses).

    Examples
    --------
    >>> from sklearn_receval import evaluate_lists
    >>> lists = {"u1": ["a", "b"], "u2": ["b", "a"]}
    >>> result = evaluate_lists(lists, [("u1", "a"), ("u2", "a")], metrics=["mrr"])
    >>> result
    Evaluation of 2 test users
      mrr  0.7500
      scored_users=2, targets=2
    >>> result.per_user["mrr"]
    array([1. , 0.5])
    >>> result.by({"u1": "new", "u2": "loyal"})["loyal"].scores
    {'mrr': 0.5}
    """

    def __init__(self, findings: Findings) -> None:
        self._findings, columns = findings, findings.columns
        self.users = findings.users
        self.scores = {key: column.figure for key, column in columns.items()}
        self.per_user: dict[str, Floats] = {
            key: column.values
            for key, column in columns.items()
            if isinstance(column, PerUser)
        }
        totals = {name: int(values.sum()) for name, values in findings.tallies.items()}
        self.counts = {"test_users": len(self.users)} | totals

    def __repr__(self) -> str:
        width = max(map(len, self.scores))
        scores = (f"{key:{width}}  {score:.4f}" for key, score in self.scores.items())
        counts = (f"{name}={self.counts[name]}" for name in COUNTS if self.counts[name])
        title = f"Evaluation of {len(self.users)} test users"
        return "\n  ".join([title, *scores, ", ".join(counts)])

    def interval(self, spec: str, confidence: float = 0.95) -> tuple[float, float]:
        """Return a confidence interval of a figure, over the sampling of users.

        Parameters
        ----------
        spec : str
            A key of `per_user`.
        confidence : float, default=0.95
            How often such intervals cover the figure of all possible users.

        Returns
        -------
        low, high : float
            Student's interval, with each user as one sample; unbounded for one user.
        """
        confidence = check_confidence(confidence)
        return self._findings.ratios(spec).interval(confidence)

    def by(self, groups: Mapping[Any, Hashable]) -> dict[Hashable, "Evaluation"]:
        """Split the results by segment of users.

        Parameters
        ----------
        groups : mapping or pandas Series
            Gives the segment of each user id. Other users go under None.

        Returns
        -------
        dict of segment to Evaluation
            The segments that have a test user.
        """
        return self._split(Segments.read(groups))

    def _split(self, segments: Segments) -> dict[Hashable, "Evaluation"]:
        numbers = segments.numbers[locate(self.users, segments.users, "user")]
        order, bounds = stable_order(numbers), bounds_of(np.bincount(numbers))
        return {
            label: Evaluation(self._findings.take(order[start:stop]))
            for label, start, stop in zip(
                segments.labels, bounds[:-1], bounds[1:], strict=False
            )
            if start < stop
        }

    def to_frame(self, library: str | None = None) -> Any:
        """Return the per-user values, with the ids in the column ``user``.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default=None
            By default that of the test table, or else pandas.

        Returns
        -------
        dataframe
            One row per test user.
        """
        users = self.users.tolist() if self.users.dtype == object else self.users
        return self._findings.frame({"user": users} | self.per_user, library)

    @classmethod
    def concat(cls, parts: Iterable["Evaluation"]) -> "Evaluation":
        """Join the results of the same metrics on disjoint users.

        Parameters
        ----------
        parts : iterable of Evaluation
            For example, one for each partition of a data set too large for memory.

        Returns
        -------
        Evaluation
            What one evaluation of all the users would have given.

        Examples
        --------
        >>> from sklearn_receval import Evaluation, evaluate_lists
        >>> first = evaluate_lists({"u1": ["a"]}, [("u1", "a")], metrics="mrr")
        >>> second = evaluate_lists({"u2": ["b", "a"]}, [("u2", "a")], metrics="mrr")
        >>> Evaluation.concat([first, second]).scores
        {'mrr': 0.75}
        """
        findings = []
        for part in parts:
            if not isinstance(part, Evaluation):
                raise TypeError(
                    f"Each part must be an Evaluation, got {type(part).__name__}. "
                    "Of a dict, pass its values()."
                )
            findings.append(part._findings)
        if not findings:
            raise ValueError("There is nothing to join; pass at least one Evaluation.")
        first = findings[0]
        for other in findings[1:]:
            check_same_type(other.users, first.users, "user")
            same_metrics = other.columns.keys() == first.columns.keys()
            if not same_metrics or other.candidates != first.candidates:
                raise ValueError(
                    f"Can't join {list(first.columns)} on {first.candidates} with "
                    f"{list(other.columns)} on {other.candidates}. Evaluate every part "
                    "with the same metrics and candidates."
                )
        prints = {
            name: hashes
            for name, hashes in first.fingerprints.items()
            if all(name in part.fingerprints for part in findings)
        }
        joined = Findings.stack([replace(first, fingerprints=prints), *findings[1:]])
        users = code_ids(joined.users, "users")
        if (twice := users.repeated_id()) is not None:
            raise ValueError(
                f"User {twice!r} is in several parts. Partition the data by user."
            )
        return cls(joined.take(stable_order(users.codes)))
