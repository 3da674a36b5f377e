"""A file's interactions or lists, ready for the library."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sklearn_receval._cli.checks import check_is_log, check_unused
from sklearn_receval._cli.files import read_file
from sklearn_receval._cli.layout import Layout, find_layout
from sklearn_receval._cli.messages import UsageError, about
from sklearn_receval._cli.values import Cells, read_ids, read_moments, read_numbers
from sklearn_receval._utils.text import count
from sklearn_receval._utils.unix_times import PER_SECOND, unix_unit
from sklearn_receval.preprocessing import describe, k_core

_ROLES = ("user", "query", "item", "rating", "time", "basket", "rank", "score")
_HIGHEST_RATING = 100


@dataclass
class Data:
    """The columns that play a role, under the role's name."""

    layout: Layout
    columns: dict[str, Any]
    #: The rows that were dropped, by the flags that asked for it.
    dropped: dict[str, int] = field(default_factory=dict)

    @property
    def table(self) -> Any:
        """The columns as a table."""
        return pa.table(self.columns)

    @property
    def y(self) -> Any:
        """The ratings, or None."""
        ratings = self.columns.get("rating")
        return None if ratings is None else ratings.to_numpy()

    def require(self, role: str, by: str) -> None:
        """Raise unless there is a column for a role."""
        if role not in self.columns:
            raise UsageError(
                f"{by} needs {role}s, but {self.layout.file.path} has no {role} "
                f"column. Name it with --{role}."
            )

    def summary(self) -> dict[str, Any]:
        """Count what the file holds. In lists without users, queries count as such."""
        facts = describe(self.table, self.y, user_col=0)
        return facts | ({"dropped_rows": self.dropped} if self.dropped else {})

    def describe(self) -> list[str]:
        """Say what the file holds and how it was read."""
        layout, facts = self.layout, self.summary()
        nouns = ["row", *(role for role in ("user", "item") if role in self.columns)]
        holds = [count(facts[f"{noun}s"], noun) for noun in nouns]
        if "ratings" in facts:
            holds.append("ratings from {} to {}".format(*facts["ratings"]))
        lines = [f"{layout.file.path}: {', '.join(holds)}."]
        lines += [f"{by} dropped {count(n, 'row')}." for by, n in self.dropped.items()]
        if "times" in facts:
            lines.append(f"Times {period(*facts['times'])}.")
        used = ", ".join(f"{r} = {layout.label(layout.roles[r])}" for r in self.columns)
        if layout.unused:
            used += f"; not used: {', '.join(map(layout.label, layout.unused))}"
        lines.append(f"Columns{' taken by position' * bool(layout.assumed)}: {used}.")
        if titles := layout.file.skipped + (layout.header or 0):
            lines.append(f"Skipped {count(titles, 'line')} above the table.")
        return lines


def period(first: Any, last: Any) -> str:
    """Word a span of time, with dates for numbers that may well be Unix times."""
    text = f"from {first} to {last}"
    if isinstance(first, str) or not (unit := unix_unit(first, last)):
        return text
    days = (datetime.fromtimestamp(t / PER_SECOND[unit], UTC) for t in (first, last))
    return "{} ({:%Y-%m-%d} to {:%Y-%m-%d}, if Unix times)".format(text, *days)


def read_log(args: Namespace, ignore: Sequence[str]) -> Data:
    """Read the file to be split, but not the values of the roles to `ignore`."""
    keys = {role: getattr(args, role) for role in ("user", "item", "rating", "time")}
    with about(args.file):
        file = read_file(args.file, args)
        layout = find_layout(file, keys | {"basket": args.basket or "none"}, args)
        data = convert(layout, args, ignore)
        check_is_log(layout, data.columns, args)
        check_unused(layout, keys | dict.fromkeys(ignore, "none"))
        align_ids([data])
        if args.min_user > 1 or args.min_item > 1:
            _keep_core(data, args.min_user, args.min_item)
    return data


def _keep_core(data: Data, min_user: int, min_item: int) -> None:
    flags, rows = f"--min-user {min_user} --min-item {min_item}", data.layout.rows
    core, kept = k_core(data.table, rows, min_user=min_user, min_item=min_item)
    if not len(kept):
        raise UsageError(f"{flags} leaves no rows. Lower them.")
    data.columns = {role: core[role] for role in data.columns}
    data.layout.rows, data.dropped[flags] = kept, len(rows) - len(kept)


def convert(layout: Layout, args: Namespace, ignore: Sequence[str] = ()) -> Data:
    """Give each role's column its type."""
    # Values are the only check of a rating column that was taken by position.
    unread = set(ignore) - ({"rating"} & set(layout.assumed))
    by_role = {
        role: layout.cells(position)
        for role in _ROLES
        if (position := layout.roles.get(role)) is not None and role not in unread
    }
    data = Data(layout, {})
    if args.drop_missing:
        missing = reduce(pc.or_, (cells.missing() for cells in by_role.values()))
        kept = np.flatnonzero(pc.invert(missing))
        if not len(kept):
            raise UsageError("--drop-missing leaves no rows. Check the columns.")
        data.dropped["--drop-missing"] = len(layout.rows) - len(kept)
        for role, cells in by_role.items():
            by_role[role] = Cells(cells.label, cells.values.take(kept), kept)
        layout.rows = layout.rows[kept]
    owner, item = next(iter(by_role.values())), by_role["item"]
    if layout.header is not None and not item.label.isdecimal():
        again = (pc.equal(cells.values, cells.label) for cells in (owner, item))
        owner.refuse(pc.and_(*again), "which is a second header. Remove it.")
    for role, cells in by_role.items():
        problem = "which is no value. Fill it in, or pass --drop-missing."
        cells.refuse(cells.missing(), problem)
        if role in ("user", "query", "item", "basket"):
            data.columns[role] = read_ids(cells)
        elif role == "time":
            data.columns[role] = read_moments(cells, args.date_format)
        else:
            data.columns[role] = read_numbers(cells, role)
    if "rating" in layout.assumed:
        by_role["rating"].refuse(
            pc.greater(data.columns["rating"], _HIGHEST_RATING),
            "which is high for a rating. The file has no header, so say what its "
            "columns hold, as in --user 1 --item 2 --time 3 --rating 4.",
        )
    return data


def align_ids(all_files: Sequence[Data]) -> None:
    """Give all files' ids one type: integers, if that changes no id's spelling."""
    for role in ("user", "query", "item"):
        files = [data for data in all_files if role in data.columns]
        distinct = [pc.unique(data.columns[role]) for data in files]
        with suppress(pa.ArrowInvalid):
            if all(ids.cast(pa.int64()).cast(pa.string()) == ids for ids in distinct):
                for data in files:
                    data.columns[role] = data.columns[role].cast(pa.int64())
