"""History that is revealed at test time: the `given` keyword, resolved."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_receval._data.frames import native, related
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._splitters.base import last_fold
from sklearn_receval._utils.estimators import with_settings
from sklearn_receval._utils.typing import Bools


@dataclass(frozen=True, eq=False)
class Revealed:
    """Rows that a model may learn from without a refit.

    Attributes
    ----------
    rows : the revealed rows, with their table.
    history : the training rows, then these.
    is_known : the rows of `history` that a model learns from. Where only one side has
        a `y`, so that `history` has none, a row with a `y` of 0 or less is not.
    lacks_y : whether the training rows have a `y` and these have none.
    """

    rows: Interactions
    history: Interactions
    is_known: Bools
    lacks_y: bool

    @classmethod
    def of(cls, rows: Interactions, training: Interactions) -> "Revealed":
        """Join the rows to the training rows."""
        history = training + rows
        is_known = np.ones(len(history), dtype=bool)
        if history.y is None and training.y is not None:
            is_known[: len(training)] = training.y > 0
        if history.y is None and rows.y is not None:
            is_known[len(training) :] = rows.y > 0
        return cls(rows, history, is_known, training.y is not None and rows.y is None)

    @classmethod
    def read(cls, table: Table, y: Any, training: Interactions) -> "Revealed":
        """Code the rows, and join them to the training rows."""
        y = table.check_not_empty().read_y(y, "The y of given")
        rows = Interactions.read(table, y, with_times=training.times is not None)
        return cls.of(rows, training)

    def known(self, *, needs_y: bool = True) -> Interactions:
        """Return the rows that a model learns from."""
        if needs_y and self.lacks_y:
            raise lacks_y_error()
        return self.history.keep(self.is_known)


def lacks_y_error() -> ValueError:
    """Explain that a model can't weigh the revealed rows."""
    return ValueError(
        "The model was fitted with y, but the given rows have none. Pass y along "
        "with the test rows or, for a table of rows, given=(X, y)."
    )


def reveal(
    given: Any,
    test: Interactions,
    training: Interactions,
    transform: Callable[[Any], Any],
) -> tuple[Interactions, Revealed]:
    """Return the rows that remain to be tested, and those that `given` reveals.

    `transform` prepares a table for the model, as a pipeline's steps do.
    """
    table = test.table
    if hasattr(given, "get_n_splits"):
        splitter = with_settings(given, table.keys)
        shown, rest = last_fold(splitter, native(table), test.y)
        y = None if test.y is None else test.y[shown]
        return test.take(rest), Revealed.read(table.subset(shown), y, training)
    X, y = split_given(given)
    return test, Revealed.read(related(table, transform(X), "given"), y, training)


def split_given(given: Any) -> tuple[Any, Any]:
    """Return the table and the `y` of rows that are given as a table or as both."""
    return given if isinstance(given, tuple) and len(given) == 2 else (given, None)
