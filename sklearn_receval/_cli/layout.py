"""Which rows of a file are data, and which column plays which role."""

import re
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sklearn_receval._cli.files import File
from sklearn_receval._cli.messages import UsageError
from sklearn_receval._cli.names import COLUMN_NAMES
from sklearn_receval._data.table import USER_STAND_INS, USUAL_NAMES, plain_name
from sklearn_receval._utils.text import count
from sklearn_receval._utils.typing import Ints

_MOST_TITLE_ROWS = 20
_TREC = {"user": 0, "item": 2, "rating": 3, "score": 4}
_MOVIELENS = {"user": 0, "item": 1, "rating": 2, "time": 3}
_DATE = re.compile(r"\d{1,4}[-/. ](\d{1,2}|[A-Za-z]{3,9})[-/. ]\d{2,4}([T ,].*)?")


@dataclass
class Layout:
    """A file's header, data rows and roles; all are positions in its cells."""

    file: File
    header: int | None
    names: list[str] | None
    rows: Ints
    roles: dict[str, int] = field(default_factory=dict)
    #: The roles that follow from position alone.
    assumed: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def label(self, position: int) -> str:
        """Name a column as a flag would."""
        return (self.names and self.names[position]) or f"column {position + 1}"

    def column(self, position: int) -> Any:
        """Return a column's data."""
        column = self.file.cells.column(position)
        return column if len(self.rows) == len(column) else column.take(self.rows)

    @property
    def unused(self) -> list[int]:
        """The columns that hold something and play no role."""
        return [
            position
            for position, column in enumerate(self.file.cells.columns)
            if position not in self.roles.values() and column.null_count < len(column)
        ]


def find_layout(
    file: File, keys: dict[str, str | None], args: Namespace, hints: Sequence[str] = ()
) -> Layout:
    """Find the data, and a column for each role that `keys` or a usual name gives.

    The key of a role in `hints` applies only if it is one of the header's names.
    """
    layout = _find_rows(file, keys, args)
    names = set(map(_plain, layout.names or []))
    absent = [role for role in hints if _plain(keys[role] or "") not in names]
    keys = keys | {role: "none" if role == "query" else None for role in absent}
    for role, key in keys.items():
        if key is not None and key != "none":
            position = _resolve(layout, role, key)
            if position in layout.roles.values():
                raise UsageError(
                    f"{file.path}: --{role} {key} is a column that another flag names."
                )
            layout.roles[role] = position
    open_roles = [role for role, key in keys.items() if key is None]
    if layout.names is None:
        _assume_positions(layout, open_roles, keys)
    else:
        for role in open_roles:
            if (found := _usual_column(layout, role)) is not None:
                layout.roles[role] = found
    for role in ("user", "item"):
        # Lists may name the query in place of the user.
        if not {role, "query" if role == "user" else role} & layout.roles.keys():
            flag = f"--list-{role}" if "rank" in keys else f"--{role}"
            raise UsageError(
                f"{file.path} has no {role} column among {_columns(layout)}. Each row "
                f"needs a user and an item; if a column holds the {role}s, name it "
                f"with {flag}."
            )
    if layout.header is not None:
        _check_one_header(layout)
    return layout


def _check_one_header(layout: Layout) -> None:
    """Refuse the header of a file that was appended, which could pass for ids."""
    roles = layout.roles
    positions = roles["user" if "user" in roles else "query"], roles["item"]
    if layout.label(positions[0]).isdecimal():
        return
    again = (
        pc.equal(pc.utf8_trim_whitespace(layout.column(n)), layout.label(n))
        for n in positions
    )
    if (row := pc.index(pc.and_(*again), True).as_py()) >= 0:
        raise UsageError(
            f"{layout.file.path}: data row {row + 1} is a second header. Remove it."
        )


def _find_rows(file: File, keys: dict[str, str | None], args: Namespace) -> Layout:
    cells, path = file.cells, file.path
    if file.format in ("parquet", "jsonl"):
        layout = Layout(file, None, cells.column_names, np.arange(len(cells)))
    else:
        filled = (pc.not_equal(pc.utf8_trim_whitespace(c), "") for c in cells.columns)
        rows = np.flatnonzero(reduce(pc.or_kleene, filled).fill_null(False))
        layout = Layout(file, None, None, rows)
        if len(rows) and file.format == "csv":
            _find_header(layout, keys, args)
    if not len(layout.rows):
        raise UsageError(f"{path} has no rows of data.")
    return layout


def _find_header(layout: Layout, keys: dict[str, str | None], args: Namespace) -> None:
    file, rows = layout.file, layout.rows
    top = [_texts(file, row) for row in rows[:_MOST_TITLE_ROWS]]
    if len(top[0]) == 1:
        raise UsageError(
            f"{file.path} reads as one column, starting with {top[0][0][:60]!r}. Give "
            "its separator, as in --sep '::', --sep tab or --sep space, or its "
            "--format, such as trec or jsonl."
        )
    named = [_roles_named(texts, keys) for texts in top]
    first = next(
        (
            n
            for n, roles in enumerate(named)
            if "item" in roles and roles & {"user", "query"}
        ),
        None,
    )
    if first is None:
        if file.skipped and args.skip is None:  # only a header shows where data starts
            raise UsageError(
                f"{file.path}: line {file.skipped + 1} has another number of fields "
                f"than the lines above it. If those are a title, pass --skip "
                f"{file.skipped}; otherwise fix the odd line (is a comma unquoted?)."
            )
        first = 0 if _starts_with_header(file, top[0], keys, args) else None
    if first is not None:
        layout.header, layout.names = int(rows[first]), top[first]
        layout.rows = rows[first + 1 :]
    if titles := file.skipped + (layout.header or 0):
        layout.notes.append(f"Skipped {count(titles, 'line')} above the table.")


def _starts_with_header(
    file: File, texts: list[str], keys: dict[str, str | None], args: Namespace
) -> bool:
    """Decide on a first row that does not name both the user and the item."""
    if args.header is not None:
        return bool(args.header)
    named = _roles_named(texts, keys)
    if any(role in ("user", "item") or _is_name(keys.get(role)) for role in named):
        return True
    # pandas numbers the columns that have no name.
    numbered = len(texts) > 2 and texts == list(map(str, range(len(texts))))
    if named or numbered or file.may_have_header:
        raise UsageError(
            f"{file.path} starts with {texts}, which names no user or item column. If "
            "this is a header, name the columns with --user and --item (or pass "
            "--header); if it is data, pass --no-header."
        )
    return False


def _is_name(key: str | None) -> bool:
    return key is not None and key != "none" and not key.isdecimal()


def _texts(file: File, row: int) -> list[str]:
    return [(column[int(row)].as_py() or "").strip() for column in file.cells.columns]


def _plain(name: str) -> str:
    return plain_name(name.replace("-", ""))


def _roles_named(texts: list[str], keys: dict[str, str | None]) -> set[str]:
    found = set(map(_plain, texts))
    given = {role: [str(key)] for role, key in keys.items() if _is_name(key)}
    return {
        role
        for role in {*COLUMN_NAMES, *given}
        if found & set(map(_plain, COLUMN_NAMES.get(role, []) + given.get(role, [])))
    }


def _columns(layout: Layout) -> str:
    if layout.names is None:
        return f"its {layout.file.cells.num_columns} columns, which have no header"
    return str(layout.names)


def _resolve(layout: Layout, role: str, key: str) -> int:
    # The keys of JSON objects have no order.
    numbered = key.isdecimal() and layout.file.format != "jsonl"
    if numbered and 1 <= int(key) <= layout.file.cells.num_columns:
        return int(key) - 1
    names = layout.names or []
    exact = [n for n, name in enumerate(names) if name == key]
    alike = [n for n, name in enumerate(names) if _plain(name) == _plain(key)]
    matches = exact or alike
    if len(matches) == 1:
        return matches[0]
    raise UsageError(
        f"{layout.file.path}: --{role} {key} is not one column among "
        f"{_columns(layout)}. Give a name, or a position from 1."
    )


def find_query(layout: Layout, key: str | None) -> int | None:
    """Return the query column, by `key` or by a usual name; never the user's."""
    if key is None:
        return _usual_column(layout, "query")
    position = None if key == "none" else _resolve(layout, "query", key)
    return None if position == layout.roles["user"] else position


def _usual_column(layout: Layout, role: str) -> int | None:
    groups = (
        [USUAL_NAMES["user"], *USER_STAND_INS]
        if role == "user"
        else [COLUMN_NAMES[role]]
    )
    for names in groups:
        usual = set(map(_plain, names))
        if matches := [n for n in layout.unused if _plain(layout.label(n)) in usual]:
            break
    if role == "time" and not matches:
        matches = [n for n in layout.unused if _holds_dates(layout.column(n))]
    if len(matches) > 1:
        raise UsageError(
            f"{layout.file.path} has several possible {role} columns, "
            f"{list(map(layout.label, matches))}. Choose one with --{role}."
        )
    return matches[0] if matches else None


def _holds_dates(column: Any) -> bool:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return True
    is_text = pa.types.is_string(column.type) or pa.types.is_large_string(column.type)
    first = column.drop_null()[:1].to_pylist() if is_text else []
    return any(_DATE.fullmatch(text.strip()) for text in first)


def _assume_positions(
    layout: Layout, open_roles: list[str], keys: dict[str, str | None]
) -> None:
    """Follow the layouts of TREC and of MovieLens, where the flags don't depart."""
    file = layout.file
    width = max(layout.unused + list(layout.roles.values())) + 1
    if file.format == "trec":
        if width != (5 if "rank" in keys else 4):
            raise UsageError(
                f"{file.path} is not in TREC's format: the truth has query, 0, doc "
                "and relevance; lists have query, Q0, doc, rank, score and tag."
            )
        usual = _TREC
    else:
        follows = all(_MOVIELENS.get(role) == n for role, n in layout.roles.items())
        usual = _MOVIELENS if width == 4 and follows else {"user": 0, "item": 1}
    for role in open_roles:
        if usual.get(role) in layout.unused:
            layout.roles[role] = usual[role]
            layout.assumed.append(role)
    no_flags = all(role in open_roles for role in _MOVIELENS)
    if no_flags and layout.unused and file.format == "csv":
        raise UsageError(
            f"{file.path} has {width} columns and no header. Say what they hold, as in "
            "--user 1 --item 2 --rating 3 (or --time 3)."
        )
