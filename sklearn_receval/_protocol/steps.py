"""`NextItem`, resolved: each test row or basket is a step with a history of its own."""

from dataclasses import dataclass, replace

import numpy as np

from sklearn_receval._data.frames import native
from sklearn_receval._data.hashing import scramble, uniform
from sklearn_receval._data.histories import Histories, code_sequences, code_sessions
from sklearn_receval._data.ids import Coded, Vocabulary
from sklearn_receval._data.interactions import STRAY_SHARE, Interactions
from sklearn_receval._data.queries import QueryKeys
from sklearn_receval._data.sequences import Sequences
from sklearn_receval._data.table import Table
from sklearn_receval._protocol.given import Revealed, lacks_y_error
from sklearn_receval._protocol.options import NextItem
from sklearn_receval._utils.groups import (
    bounds_of,
    ranges,
    run_bounds,
    stable_order,
    stable_order_within,
    starts_run,
)
from sklearn_receval._utils.typing import Array, Bools, Ints


@dataclass(frozen=True, eq=False)
class Steps:
    """What a model may know at each step. One that was not picked has seen nothing.

    Attributes
    ----------
    users : each step's user.
    seen : all rows of its history.
    known : those that a model learns from, as in `Revealed`.
    sequences : those that a sequence model gets.
    is_as_trained : whether the history is just the user's training rows.
    is_picked : whether it is to be scored, if it has a target.
    lacks_history : whether it was only revealed, for want of history.
    lacks_y : whether the training rows have a `y` and the test rows have none.
    """

    users: Coded
    seen: Histories
    known: Histories
    sequences: Sequences
    is_as_trained: Bools
    is_picked: Bools
    lacks_history: Bools
    lacks_y: bool

    def take(self, steps: Ints) -> "Steps":
        """Keep some steps."""
        return Steps(
            Coded(self.users.codes[steps], self.users.ids),
            self.seen.take(steps),
            self.known.take(steps),
            self.sequences[steps],
            self.is_as_trained[steps],
            self.is_picked[steps],
            self.lacks_history[steps],
            self.lacks_y,
        )

    @property
    def user_ids(self) -> Array:
        """The id of each step's user."""
        ids: Array = self.users.ids[self.users.codes]
        return ids

    def as_log(self, *, needs_y: bool = True) -> Interactions:
        """Return a log whose user `s` has the rows that are known at step `s`."""
        if needs_y and self.lacks_y:
            raise lacks_y_error()
        return self.known.as_log()


def make_steps(
    rule: NextItem,
    test: Interactions,
    training: Interactions,
    columns: Table,
    catalog: Vocabulary,
) -> tuple[Interactions, Steps]:
    """Return the test rows with a query for each step, and the steps.

    `columns` has the times and the sessions of the training rows.
    """
    test = test if test.times is not None else test.with_times(test.table)
    trained_rows = _order_training_rows(training, columns, test)
    test_rows = _order_test_rows(rule, test)
    if test.query_col is None:
        test = _one_query_per_row(test, test_rows)

    revealed = Revealed.of(test, training)
    sessions = _read_sessions(rule, test, columns, training, trained_rows)
    sequence_of_row = code_sequences(revealed.history, sessions)
    rows = np.concatenate([trained_rows, test_rows + len(training)])
    rows = rows[stable_order(sequence_of_row[rows])]
    first_rows = _first_rows(test, test_rows) + len(training)
    seen = _histories_before(first_rows, revealed.history, rows, sequence_of_row)

    # The steps of each user or session, one after the other.
    in_order = stable_order(seen.stops)
    if rule.ties is None:
        assert test.times is not None
        times = test.times[first_rows[in_order] - len(training)]
        _check_ties(starts_run(seen.starts[in_order], times), test.query_col)
    known = seen.keep(revealed.is_known)
    sequences = known.sequences(training.items.union(catalog.ids))
    lacks_history = sequences.lengths < rule.min_history
    is_picked = _pick(rule, in_order[~lacks_history[in_order]], seen, test.query_keys)

    follows_training = (rows[seen.stops - 1] < len(training)) & (seen.sizes > 0)
    steps = Steps(
        users=test.query_keys.users,
        # Steps that are not picked see nothing, which spares the work of excluding it.
        seen=replace(seen, stops=np.where(is_picked, seen.stops, seen.starts)),
        known=known,
        sequences=sequences,
        is_as_trained=follows_training & (rule.session_col is None),
        is_picked=is_picked,
        lacks_history=lacks_history,
        lacks_y=revealed.lacks_y,
    )
    return test, steps


def _order_training_rows(
    training: Interactions, columns: Table, test: Interactions
) -> Ints:
    """Return the test users' training rows in order, if none follows a test row."""
    users = test.users.find(training.users.ids)[training.user_codes]
    rows = np.flatnonzero(users >= 0)
    if not len(rows):
        return rows
    name = test.table.require("time")
    is_other_column = name != columns.keys["time_col"] and name in columns.names
    if training.times is None or is_other_column:
        training = training.with_times(_with_time_col(columns, name))
    if (both := training.times_with(test)) is None:
        raise ValueError(
            f"Column {name!r} has dates on one side of the split and numbers on the "
            "other. Convert both to the same type."
        )
    users, trained, tested = users[rows], both[0][rows], both[1]
    first_tested = np.full(len(test.users), tested.max())
    np.minimum.at(first_tested, test.user_codes, tested)
    if (is_later := trained > first_tested[users]).any():
        user = users[is_later.argmax()]
        raise ValueError(
            f"User {test.users.ids.item(user)!r} has a training row at "
            f"{trained[is_later.argmax()]}, after a test row at {first_tested[user]}, "
            "so the model has seen what comes later. For NextItem, split with "
            "TemporalSplit(), LeaveLastOut() or ColdUserSplit()."
        )
    return rows[stable_order_within(users, trained)]


def _with_time_col(columns: Table, name: str | int) -> Table:
    if name not in columns.names:
        raise ValueError(
            "NextItem needs the times of the test users' training rows, but those had "
            f"no column {name!r}. Fit on a table that has it."
        )
    return Table(native(columns), name=columns.name, time_col=columns.names.index(name))


def _order_test_rows(rule: NextItem, test: Interactions) -> Ints:
    """Order the rows by user and time; within a tie, a basket's rows stay together."""
    rows: Ints = np.arange(len(test))
    if rule.ties == "random":
        rows = _shuffle(rule, test)
    elif test.query_col is not None:
        first_rows = _first_rows(test, _by_time(test, rows))
        rows = stable_order(first_rows[test.query_codes])
    return _by_time(test, rows)


def _by_time(test: Interactions, rows: Ints) -> Ints:
    """Sort rows by user and time, keeping the order of those that tie."""
    assert test.times is not None
    return rows[stable_order_within(test.user_codes[rows], test.times[rows])]


def _shuffle(rule: NextItem, test: Interactions) -> Ints:
    """Return the rows in a random order, in which those of a basket are together."""
    keys, queries = test.query_keys, test.query_codes
    # From an order that the ids fix, so that the order of the rows doesn't matter.
    rows = _by_time(test, stable_order_within(queries, test.item_codes))
    seeds = keys.seeds(np.arange(keys.size), rule.random_state)
    places = ranges(0, keys.sum_by_user(test.query_sizes)).view(np.uint64)
    rows = rows[np.argsort(scramble(seeds[queries[rows]] + places))]
    if test.query_col is None:
        return rows
    return rows.take(np.argsort(seeds[queries[rows]], kind="stable"))


def _one_query_per_row(test: Interactions, rows: Ints) -> Interactions:
    """Make each row a query, numbered within its user, given all rows in order."""
    codes = np.empty_like(rows)
    codes[rows] = np.arange(len(rows))
    sizes = test.query_sizes
    users = Coded(test.user_codes[rows], test.users.ids)
    numbers = Coded(ranges(0, sizes), np.arange(sizes.max()))
    return test.with_queries(codes, QueryKeys(users, numbers))


def _first_rows(test: Interactions, rows: Ints) -> Ints:
    """Return each query's first row, given all rows in order."""
    places = np.full(test.query_keys.size, len(rows))
    np.minimum.at(places, test.query_codes[rows], np.arange(len(rows)))
    return rows.take(places)


def _read_sessions(
    rule: NextItem,
    test: Interactions,
    columns: Table,
    training: Interactions,
    trained_rows: Ints,
) -> Coded | None:
    """Code the sessions of the training rows, then of the test rows."""
    if rule.session_col is None:
        return None
    name = test.table.resolve(rule.session_col, "session_col")
    if name == test.table.require("user"):
        return None
    tested = code_sessions(test.table, rule.session_col)
    # Sessions that the test rows lack are in no history, so one code serves for all.
    others = np.full(len(training), len(tested.ids))
    if len(trained_rows):
        if not columns.named(name):
            raise ValueError(
                "A session may go on from the training rows, but those had no column "
                f"{name!r} of ids. Fit on a table that has it."
            )
        trained = code_sessions(columns.subset(trained_rows), name)
        codes = Vocabulary(tested.ids, "session").recode(trained)
        others[trained_rows[codes >= 0]] = codes[codes >= 0]
    return Coded(np.concatenate([others, tested.codes]), np.arange(len(tested.ids) + 1))


def _histories_before(
    next_rows: Ints, log: Interactions, rows: Ints, sequence_of_row: Ints
) -> Histories:
    """Return the rows before each of `next_rows` in its sequence; `rows` are sorted."""
    places = np.empty(len(log), dtype=np.int64)
    places[rows] = np.arange(len(rows))
    bounds = bounds_of(np.bincount(sequence_of_row[rows]))
    return Histories(log, rows, bounds[sequence_of_row[next_rows]], places[next_rows])


def _check_ties(has_own_time: Bools, query_col: str | int | None) -> None:
    if (share := np.mean(~has_own_time)) > STRAY_SHARE:
        baskets = "Make each basket one step with query_col=, or choose"
        raise ValueError(
            f"{share:.1%} of the steps have the same time as the one before. Their "
            "order in a file is often that of the item ids, which a model can learn. "
            f"{baskets if query_col is None else 'Choose'} "
            'NextItem(ties="order") if the order of the rows is the true one, or '
            'ties="random" if it is not.'
        )


def _pick(rule: NextItem, ready: Ints, seen: Histories, keys: QueryKeys) -> Bools:
    """Mark the steps to score, of the `ready` ones, which are in order."""
    if not len(ready):
        raise ValueError(
            f"No step has the {rule.min_history} usable rows of history that "
            "min_history asks for: earlier rows of the same "
            f"{'user' if rule.session_col is None else 'session'}, with a known item "
            "and a y above 0. Check the ids, or lower min_history."
        )
    bounds = run_bounds(seen.starts[ready])
    firsts, sizes = bounds[:-1], np.diff(bounds)
    if rule.targets == "first":
        ready = ready[firsts]
    elif rule.targets == "last":
        ready = ready[firsts + sizes - 1]
    elif rule.targets == "random":
        draws = uniform(keys.seeds(ready[firsts], rule.random_state))
        ready = ready[firsts + (draws * sizes).astype(np.int64)]
    is_picked = np.zeros(keys.size, dtype=bool)
    is_picked[ready] = True
    return is_picked
