"""Columns of text as ids, numbers and times."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from sklearn_receval._cli.messages import UsageError
from sklearn_receval._cli.sql import query
from sklearn_receval._data.table import Table
from sklearn_receval._data.times import read_times

_INTEGER = r"-?\d{1,19}"
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?"
_THOUSANDS = r"[-+]?[1-9]\d{0,2}(,\d{3})+"

_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
_DAYS = [
    *(mark.join(["%d", "%m", "%Y"]) for mark in "/.-"),
    *(mark.join(["%m", "%d", "%Y"]) for mark in "/.-"),
    *(mark.join(["%Y", "%m", "%d"]) for mark in "/.-"),
    *("%d-%b-%Y", "%d %b %Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y"),
]


@dataclass(frozen=True)
class Cells:
    """One column of a file, with what an error needs to point at a value."""

    path: Path
    label: str
    values: Any

    @classmethod
    def read(cls, path: Path, label: str, values: Any) -> "Cells":
        """Strip text of spaces, and refuse missing values."""
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if values.type in (pa.string(), pa.large_string(), pa.string_view()):
            values = pc.utf8_trim_whitespace(values.cast(pa.string()))
            missing = pc.equal(values, "").fill_null(True)
        else:
            missing = pc.is_null(values, nan_is_null=True)
        if (row := pc.index(missing, True).as_py()) >= 0:
            raise UsageError(
                f"{path}: {label!r} is empty in data row {row + 1}. Drop such rows or "
                "fill them in."
            )
        return cls(path, label, values)

    @property
    def is_text(self) -> bool:
        """Whether the values are strings."""
        return bool(self.values.type == pa.string())

    def match(self, pattern: str) -> Any:
        """Mark the texts that are all of `pattern`."""
        return pc.match_substring_regex(self.values, f"^({pattern})$")

    def refuse(self, wrong: Any, problem: str) -> None:
        """Raise if any value is marked."""
        if (row := pc.index(wrong, True).as_py()) >= 0:
            self.fail(row, problem)

    def fail(self, row: int, problem: str) -> NoReturn:
        """Raise an error about one value."""
        value = str(self.values[row].as_py())[:60]
        raise UsageError(
            f"{self.path}: {self.label!r} has {value!r} in data row {row + 1}, "
            + problem
        )


def read_ids(cells: Cells) -> Any:
    """Return ids as text, which any two files can share."""
    values = cells.values
    if cells.is_text:
        cells.refuse(
            cells.match(r"\d[.,]\d+[eE]\+\d+"),
            "an id that was rounded as a number. Export the ids as text.",
        )
    elif pa.types.is_floating(values.type):
        limit = 2.0 ** (53 if values.type == pa.float64() else 24)
        exact = pc.and_(
            pc.equal(pc.floor(values), values), pc.less(pc.abs(values), limit)
        )
        cells.refuse(pc.invert(exact), "a float. Store ids as integers or text.")
        values = values.cast(pa.int64())
    elif pa.types.is_nested(values.type) or "binary" in str(values.type):
        cells.fail(0, "but an id must be one integer or text.")
    elif isinstance(values.type, pa.BaseExtensionType):  # UUIDs
        values = query("SELECT id::VARCHAR FROM ids", ids=pa.table({"id": values}))[0]
    return values.cast(pa.string())


def read_numbers(cells: Cells, advice: str) -> Any:
    """Return numbers, written with a decimal point or an unmistakable comma."""
    if not cells.is_text:
        kind = cells.values.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind):
            return cells.values
        if pa.types.is_boolean(kind) or pa.types.is_decimal(kind):
            return cells.values.cast(pa.float64())
        cells.fail(0, f"which is not a number. {advice}")
    if _all(cells.match(_INTEGER)):
        with suppress(pa.ArrowInvalid):
            return cells.values.cast(pa.int64())
    if _all(cells.match("(?i)true|false")):
        return cells.values.cast(pa.bool_()).cast(pa.int64())
    pointed = pc.replace_substring(cells.values, ",", ".")
    commas = pc.not_equal(pointed, cells.values)
    decimal = pc.any(pc.and_not(commas, cells.match(_THOUSANDS))).as_py()
    numeric = pc.match_substring_regex(pointed, f"^{_NUMBER}$")
    cells.refuse(pc.invert(numeric), f"which is not a number. {advice}")
    if not decimal or pc.any(pc.match_substring(cells.values, ".")).as_py():
        cells.refuse(
            commas,
            "whose comma may mark decimals or thousands. Write the numbers with a "
            "decimal point and no other mark.",
        )
    return pointed.cast(pa.float64())


def read_moments(cells: Cells, date_format: str | None) -> Any:
    """Return times as numbers or timestamps; never guess between day and month."""
    kind = cells.values.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return cells.values
    advice = "Give the dates' spelling with --date-format, or ignore them: --time none."
    if date_format is not None:
        moments = _parse(cells.values.cast(pa.string()), [date_format])
        problem = f"which does not fit --date-format {date_format!r}."
        cells.refuse(moments.is_null(), problem)
        return moments
    if not cells.is_text or pc.mean(cells.match(r"[-+]?\d+([.,]\d+)?")).as_py() > 0.5:
        numbers = read_numbers(cells, advice)
        low, high = pc.min_max(numbers).as_py().values()
        if low >= 19000101 and high <= 21001231:  # 20240131 sorts alike either way
            days = _parse(numbers.cast(pa.string()), ["%Y%m%d"])
            return numbers if days.null_count else days
        return numbers
    text = pc.replace_substring_regex(cells.values, " ?(UTC|GMT)$", "Z")
    with suppress(ValueError):
        times = read_times(Table(pa.table({"time": text})))
        zone = "UTC" if times.zones else None
        return pa.array(times.values, pa.timestamp(times.unit, zone))
    return _read_spelled(cells, advice)


def _read_spelled(cells: Cells, advice: str) -> Any:
    """Read dates in the one spelling that fits the whole column."""
    first = cells.values[0].as_py()
    clocks = {d: c for d in _DAYS for c in _CLOCKS if _fits(first, d + c)}
    readings = {
        day + clock: _parse(cells.values, [day + each for each in _CLOCKS])
        for day, clock in clocks.items()
    }
    complete = [moments for moments in readings.values() if not moments.null_count]
    if not complete:
        rows = (pc.index(m.is_null(), True).as_py() for m in readings.values())
        cells.fail(
            max(rows, default=0),
            f"which is no date in a known spelling that fits all rows. {advice}",
        )
    flags = " or ".join(f"--date-format {spelling!r}" for spelling in readings)
    cells.refuse(
        pc.not_equal(complete[0], complete[-1]),
        f"which could be day-first or month-first. Say which: {flags}.",
    )
    return complete[0]


def _fits(text: str, spelling: str) -> bool:
    try:
        datetime.strptime(text, spelling)
    except ValueError:
        return False
    return True


def _parse(texts: Any, formats: list[str]) -> Any:
    """Return timestamps, missing where no format fits."""
    try:
        # %Y also takes two digits, which would let a day pass for the year.
        return query(
            "SELECT CASE WHEN year(t) >= 1000 THEN t END "
            "FROM (SELECT try_strptime(text, ?) AS t FROM texts)",
            formats,
            texts=pa.table({"text": texts}),
        )[0]
    except duckdb.Error:
        raise UsageError(
            f"--date-format {formats[0]!r} is not a format such as '%d/%m/%Y %H:%M'."
        ) from None


def _all(marks: Any) -> bool:
    return bool(pc.all(marks).as_py())
