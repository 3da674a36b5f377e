"""Lists that were made elsewhere, read as scores."""

from collections.abc import Mapping, Set, Sized
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from sklearn_receval._data.columns import read_numbers, to_numpy
from sklearn_receval._data.frames import has_named_index
from sklearn_receval._data.ids import Coded, Vocabulary, code_ids
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.queries import (
    QueryKeys,
    QueryRows,
    code_queries,
    read_queries,
    read_query_ids,
)
from sklearn_receval._data.spelling import check_spelling
from sklearn_receval._data.table import Table
from sklearn_receval._ranking.kernels.block import NaNScoreError
from sklearn_receval._ranking.kernels.pairs import reverse
from sklearn_receval._ranking.listed import ListedScores
from sklearn_receval._utils.devices import to_host
from sklearn_receval._utils.errors import Parameter, ParameterError
from sklearn_receval._utils.groups import ranges
from sklearn_receval._utils.typing import Array


class ReadyLists(NamedTuple):
    """One row per listed item: its user, its query id or both, and a score."""

    users: Coded | None
    query_ids: Coded | None
    items: Coded
    values: Array

    def scores(self, keys: QueryKeys) -> ListedScores:
        """Return the list of each of these queries."""
        rows = QueryRows.match(keys, self.users, self.query_ids, self.items.codes)
        return ListedScores.of_values(rows, self.values)


def read_lists(
    lists: Mapping[Any, Any] | Table, test: Interactions, training: Interactions | None
) -> ReadyLists:
    """Read a dict or a table of lists, whose ids must fit the test rows."""
    read = (
        _read_table(lists, test) if isinstance(lists, Table) else _read_mapping(lists)
    )
    _check_distinct(read)
    if read.users is not None:
        check_spelling(test.users, Vocabulary(read.users.ids, "user"), "the lists")
    listed = read.items.ids
    check_spelling(test.items, Vocabulary(listed, "item"), "the lists")
    logs = [test] if training is None else [test, training]
    if len(listed) and all((log.items.find(listed) < 0).all() for log in logs):
        raise ValueError(
            f"No listed item, such as {listed.item(0)!r}, is in the test"
            f"{' or training' * (training is not None)} rows, which have such as "
            f"{test.items.ids.item(0)!r}. Check that the lists use the same item ids."
        )
    return read


def _read_mapping(lists: Mapping[Any, Any]) -> ReadyLists:
    for kind in set(map(type, lists.values())):
        if issubclass(kind, str | bytes | Set | Mapping) or not issubclass(kind, Sized):
            raise TypeError(
                f"Each user's recommendations must be a list of items, best first, got "
                f"a {kind.__name__}. For scores, pass a table with a score column."
            )
    if any(map(has_named_index, lists.values())):
        raise TypeError(
            "A user's recommendations are a Series with a named index, so its items "
            "could be the values or the index. Pass series.tolist() or series.index."
        )
    sizes = np.fromiter(map(len, lists.values()), dtype=np.intp, count=len(lists))
    filled = list(filter(len, lists.values()))
    if all(
        hasattr(kind, "__dlpack__") for kind in set(map(type, filled)) - {np.ndarray}
    ):
        filled = list(map(to_host, filled))
    if (
        set(map(type, filled)) == {np.ndarray}
        and len({a.dtype.kind for a in filled}) == 1
    ):
        listed = np.concatenate(filled)
    else:
        listed = np.fromiter(
            chain.from_iterable(filled), dtype=object, count=sizes.sum()
        )
    codes, ids = code_ids(list(lists), "The keys of recommendations")
    items = code_ids(listed, "The lists of recommendations")
    return ReadyLists(
        Coded(np.repeat(codes, sizes), ids), None, items, -ranges(0, sizes)
    )


def _read_table(table: Table, test: Interactions) -> ReadyLists:
    query_ids = (
        None if table.is_array else read_query_ids(table, test.query_col, test.table)
    )
    users = table.users if query_ids is None or table.find("user") is not None else None
    if (
        query_ids is None
        and not table.is_array
        and (name := table.find("query")) is not None
    ):
        _check_one_request_each(table, name)
    ranks = [2] if table.is_array and len(table.names) == 4 else table.named("rank")
    names = ranks or table.named("score")
    if len(names) != 1:
        raise ValueError(
            f"recommendations needs one rank or score column to order it, but has "
            f"{table.names}. Add one; an array needs (user, item, rank, score)."
        )
    column = table.column(names[0])
    values = to_numpy(column)
    if users is not None and values.dtype.kind == "f" and np.isnan(values).any():
        row = np.isnan(values).argmax()
        raise NaNScoreError(row, table.items.codes[row]).named(users, table.items.ids)
    values = read_numbers(column, table.describe(names[0]), finite=False)
    return ReadyLists(
        users, query_ids, table.items, reverse(values) if ranks else values
    )


def _check_one_request_each(table: Table, name: Any) -> None:
    if read_queries(table, name)[1].size > len(table.users.ids):
        raise ValueError(
            f"The lists have several values of {name!r} for a user, but the test rows "
            "are not told apart by it. Give them that column, or keep one list per "
            "user."
        )


def _check_distinct(lists: ReadyLists) -> None:
    owners = {"user": lists.users, "query": lists.query_ids}
    columns = {role: coded for role, coded in owners.items() if coded is not None}
    first, *second = columns.values()
    groups = code_queries(first, *second)[0] if second else first.codes
    n_items = len(lists.items.ids)
    is_small = (int(groups.max(initial=0)) + 1) * n_items < 2**32
    keys: Array = groups.astype(np.uint32 if is_small else np.int64)
    keys *= n_items
    np.add(keys, lists.items.codes, out=keys, casting="unsafe")
    keys.sort()
    if (is_repeated := keys[1:] == keys[:-1]).any():
        group, item = divmod(int(keys[is_repeated.argmax()]), n_items)
        row = (groups == group).argmax()
        owner = " and ".join(
            f"{role} {ids.item(codes[row])!r}" for role, (codes, ids) in columns.items()
        )
        raise ParameterError(
            f"The list of {owner} has item {lists.items.ids.item(item)!r} twice. Keep "
            "each item once or, if users have a list for each request, name its column "
            "with ",
            Parameter("query_col", ...),
            ".",
        )
