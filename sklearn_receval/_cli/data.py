"""A file's interactions or lists, ready for the library."""

from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from sklearn_receval._cli.files import read_file
from sklearn_receval._cli.layout import Layout, find_layout
from sklearn_receval._cli.values import Cells, read_ids, read_moments, read_numbers
from sklearn_receval._utils.text import count

_HIGHEST_RATING = 100


@dataclass
class Data:
    """The columns that play a role, under the role's name."""

    layout: Layout
    columns: dict[str, Any]

    @property
    def path(self) -> Path:
        """The file."""
        return self.layout.file.path

    @property
    def table(self) -> Any:
        """The columns as a table."""
        return pa.table(self.columns)

    @property
    def y(self) -> Any:
        """The ratings, or None."""
        ratings = self.columns.get("rating")
        return None if ratings is None else ratings.to_numpy()

    def summary(self) -> dict[str, Any]:
        """Count what the file holds."""
        columns = self.columns
        facts: dict[str, Any] = {"rows": len(self.layout.rows)}
        for role in ("user", "item"):
            if role in columns:
                facts[f"{role}s"] = pc.count_distinct(columns[role]).as_py()
        for role in ("rating", "time"):
            if role in columns:
                facts[f"{role}s"] = extent(columns[role])
        return facts

    def describe(self) -> list[str]:
        """Say what the file holds and how it was read."""
        layout, facts = self.layout, self.summary()
        holds = [
            count(facts[f"{noun}s"], noun)
            for noun in ("row", "user", "item")
            if f"{noun}s" in facts
        ]
        if "ratings" in facts:
            holds.append("ratings from {} to {}".format(*facts["ratings"]))
        roles = ", ".join(
            f"{r} = {layout.label(layout.roles[r])}" for r in self.columns
        )
        heading = "Columns taken by position" if layout.assumed else "Columns"
        line = f"{heading}: {roles}"
        if layout.unused:
            line += f"; not used: {', '.join(map(layout.label, layout.unused))}"
        times = [f"Times {period(*facts['times'])}."] if "times" in facts else []
        return [f"{self.path}: {', '.join(holds)}.", *times, f"{line}.", *layout.notes]


def are_unix_seconds(first: Any, last: Any) -> bool:
    """Tell whether times look like Unix seconds; this only changes how they show."""
    return not isinstance(first, str) and bool(3e8 < first <= last < 4e9)


def period(first: Any, last: Any) -> str:
    """Word a span of time, with dates for numbers that may well be Unix seconds."""
    text = f"from {first} to {last}"
    if not are_unix_seconds(first, last):
        return text
    days = (datetime.fromtimestamp(end, UTC).date() for end in (first, last))
    return "{} ({} to {}, if Unix seconds)".format(text, *days)


def extent(column: Any) -> list[Any]:
    """Return the lowest and the highest value, as JSON can hold them."""
    ends = pc.min_max(column)
    if pa.types.is_timestamp(column.type):
        seconds = pa.timestamp("s", column.type.tz and "UTC")
        return [str(end.cast(seconds, safe=False).as_py()) for end in ends.values()]
    if pa.types.is_date(column.type):
        return [str(end.as_py()) for end in ends.values()]
    return [int(v) if float(v).is_integer() else v for v in ends.as_py().values()]


def read_data(
    path: Path, args: Namespace, *, ignore: Sequence[str] = (), **keys: str | None
) -> Data:
    """Read a file of interactions, but not the values of the roles to `ignore`."""
    keys = {r: getattr(args, r) for r in ("user", "item", "rating", "time")} | keys
    layout = find_layout(read_file(path, args), keys, args)
    return convert(layout, args, ignore)


def convert(layout: Layout, args: Namespace, ignore: Sequence[str] = ()) -> Data:
    """Give each role's column its type."""
    columns: dict[str, Any] = {}
    for role in ("user", "query", "item", "rating", "time", "basket", "rank", "score"):
        # Values are the only check of a rating column that was taken by position.
        unread = role in ignore and not (role == "rating" and role in layout.assumed)
        if role not in layout.roles or unread:
            continue
        position = layout.roles[role]
        cells = Cells.read(
            layout.file.path, layout.label(position), layout.column(position)
        )
        if role in ("user", "query", "item", "basket"):
            columns[role] = read_ids(cells)
        elif role == "time":
            columns[role] = read_moments(cells, args.date_format)
        else:
            advice = f"Fix it, or choose another column with --{role}."
            columns[role] = read_numbers(cells, advice)
        if role in ("rating", "time") and pa.types.is_floating(columns[role].type):
            cells.refuse(pc.is_inf(columns[role]), "which is not finite.")
        if role == "rating" and role in layout.assumed:
            cells.refuse(
                pc.greater(columns[role], _HIGHEST_RATING),
                "which is high for a rating. The file has no header, so say what its "
                "columns hold, as in --user 1 --item 2 --time 3 --rating 4.",
            )
    return Data(layout, columns)


def align_ids(all_files: Sequence[Data]) -> None:
    """Give all files' ids one type: integers, if that changes no id's spelling."""
    for role in ("user", "query", "item"):
        files = [data for data in all_files if role in data.columns]
        distinct = [pc.unique(data.columns[role]) for data in files]
        with suppress(pa.ArrowInvalid):
            if all(ids.cast(pa.int64()).cast(pa.string()) == ids for ids in distinct):
                for data in files:
                    data.columns[role] = data.columns[role].cast(pa.int64())
