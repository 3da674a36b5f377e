"""Scores of candidates that a table lists one by one: test rows, pairs, ready lists."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sklearn_receval._data.queries import QueryRows
from sklearn_receval._utils.typing import Array, Ints


@dataclass(frozen=True, eq=False)
class ListedScores:
    """Each query's rows of a table, and how to score them.

    `score` takes queries and rows of the table, and returns a score for each pair.
    """

    rows: QueryRows
    score: Callable[[Ints, Ints], Array]
    thread_safe: bool = True

    @classmethod
    def of_values(cls, rows: QueryRows, values: Array) -> "ListedScores":
        """Score each row by its entry of `values`, for whichever query."""
        return cls(rows, partial(_look_up, values))


def _look_up(values: Array, queries: Ints, rows: Ints) -> Array:
    return values.take(rows)
