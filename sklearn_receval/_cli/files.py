"""Files in and out, with every value as it is written."""

import glob
import io
import re
import shutil
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from sklearn_receval._cli.messages import UsageError
from sklearn_receval._cli.sql import query

_COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_FORMATS = dict.fromkeys([".parquet", ".pq"], "parquet")
_FORMATS |= dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl")
_UNREADABLE = {".zip", ".xz", ".7z", ".tar", ".tgz", ".xls", ".xlsx", ".ods"}
# Left to itself, DuckDB drops rows that start with # and strips apostrophes.
_DIALECT = """quote='"', escape='"', comment='', hive_partitioning=false"""
_NEWLINES = {r"\r\n": "\r\n", r"\r": "\r"}
# A separator that no text holds, so that each line is one field.
_WHOLE_LINE = "\x01"


@dataclass(frozen=True)
class File:
    """A file's rows, and what it takes to write some of them in the same way.

    The `cells` of CSV and TREC files are text and include any header; their columns
    have no names yet. Formats with one record a line keep those `lines` as well.
    """

    path: Path
    format: str
    cells: Any
    lines: Any = None
    encoding: str | None = None
    separator: str = _WHOLE_LINE
    newline: str = "\n"
    skipped: int = 0
    may_have_header: bool = False

    def take(self, rows: Any) -> "File":
        """Keep the rows at some positions."""
        lines = None if self.lines is None else self.lines.take(rows)
        return replace(self, cells=self.cells.take(rows), lines=lines)

    def write(self, target: Path) -> None:
        """Write the rows with the format, encoding and compression that they had."""
        if self.format == "parquet":
            with _open(target, "wb") as stream:
                parquet.write_table(self.cells, stream)
            return
        rows = self.cells if self.lines is None else self.lines
        with _open_text(target, "wb", self.encoding or "utf-8") as sink:
            for batch in rows.to_batches(2**16):
                fields = batch.columns
                if self.lines is None:
                    fields = [_quote(values, self.separator) for values in fields]
                lines = pc.binary_join_element_wise(
                    *fields, self.separator, null_handling="replace"
                )
                sink.write(self.newline.join([*lines.to_pylist(), ""]))


def _quote(values: Any, separator: str) -> Any:
    """Quote only what must be; DuckDB's writer adds more, and may cut `::` short."""
    whole, first, last = map(re.escape, (separator, separator[0], separator[-1]))
    # Part of a long separator at a value's edge would join the separator next to it.
    special = pc.match_substring_regex(values, f'^$|["\\r\\n]|{whole}|^{last}|{first}$')
    if not pc.any(special).as_py():
        return values
    inner = pc.replace_substring(values, '"', '""')
    return pc.if_else(special, pc.binary_join_element_wise('"', inner, '"', ""), values)


def ending(path: Path) -> str:
    """Return the end of a name that gives the format and the compression."""
    compressed = path.suffix.lower() in _COMPRESSIONS
    return "".join(path.suffixes[-2 if compressed else -1 :])


def read_file(path: Path, args: Namespace) -> File:
    """Read a file in the format that its name or the flags give."""
    inner = path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path
    kind = inner.suffix.lower()
    if kind in _UNREADABLE:
        raise UsageError(
            f"{path}: can't read {kind} files. Unpack it, or save it as CSV."
        )
    form = args.format or _FORMATS.get(kind, "csv")
    try:
        if form == "parquet":
            with _open(path, "rb") as stream:
                source = parquet.ParquetFile(pa.BufferReader(stream.read()))
            return File(path, form, source.read())
        # Only split needs the line ends as they are; other commands take any mixture.
        newline = "" if args.command == "split" else None
        with _as_utf8(path, args.encoding, newline) as plain:
            if form == "csv":
                separator = args.sep or ("::" if kind == ".dat" else None)
                file = _read_csv(path, plain, separator, args.skip)
            elif form == "jsonl":
                file = _read_jsonl(path, plain)
            else:
                file = _read_trec(path, plain)
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        if getattr(error, "filename", None):
            raise
        raise UsageError(f"{path}: {_problem(error, form)}") from None
    return replace(file, encoding=args.encoding)


@contextmanager
def _open(path: Path, mode: str) -> Iterator[Any]:
    codec = _COMPRESSIONS.get(path.suffix.lower())
    wrap = pa.CompressedInputStream if mode == "rb" else pa.CompressedOutputStream
    with path.open(mode) as raw, wrap(raw, codec) if codec else raw as stream:
        yield stream


@contextmanager
def _open_text(
    path: Path, mode: str, encoding: str, newline: str | None = ""
) -> Iterator[Any]:
    with (
        _open(path, mode) as raw,
        io.TextIOWrapper(raw, encoding, newline=newline) as text,
    ):
        yield text


@contextmanager
def _as_utf8(path: Path, encoding: str | None, newline: str | None) -> Iterator[str]:
    """Give DuckDB a plain copy to read.

    It would download an extension for most encodings, take some names for patterns or
    addresses, and can't read a pipe twice.
    """
    with TemporaryDirectory() as folder:
        plain = Path(folder, "rows")
        try:
            with (
                _open_text(path, "rb", encoding or "utf-8", newline) as source,
                plain.open("w", encoding="utf-8", newline="") as sink,
            ):
                shutil.copyfileobj(source, sink, 2**20)
        except LookupError:
            raise UsageError(
                f"--encoding {encoding} is unknown. Try cp1252, latin-1 or utf-16."
            ) from None
        except UnicodeError:
            raise UsageError(
                f"{path} is not {encoding or 'UTF-8'} text. Give its encoding, as in "
                "--encoding cp1252 or --encoding utf-16, or its --format."
            ) from None
        yield glob.escape(str(plain))


def _read_csv(path: Path, plain: str, separator: str | None, skip: int | None) -> File:
    given = {"delim": separator, "skip": skip}
    given = {name: value for name, value in given.items() if value is not None}
    options = "".join(f", {name}=?" for name in given)
    sniff = f"FROM sniff_csv(?, {_DIALECT}, ignore_errors=?{options})"

    def dialect(*, ragged: bool) -> Any:
        return query(sniff, plain, ragged, *given.values()).to_pylist()[0]

    # If no dialect fits all rows, one that fits most lets the reader name the odd line.
    try:
        found = dialect(ragged=False)
    except duckdb.InvalidInputException:
        found = None
    if found is None or len(found["Columns"]) == 1:
        found = dialect(ragged=True)
    cells = query(
        f"FROM read_csv(?, {_DIALECT}, auto_detect=false, header=false, delim=?, "
        "skip=?, columns=?, allow_quoted_nulls=false)",
        plain,
        found["Delimiter"],
        found["SkipRows"],
        {str(n): "VARCHAR" for n in range(len(found["Columns"]))},
    )
    return File(
        path,
        "csv",
        cells,
        separator=separator or found["Delimiter"],
        newline=_NEWLINES.get(found["NewLineDelimiter"], "\n"),
        skipped=found["SkipRows"],
        may_have_header=found["HasHeader"],
    )


def _read_jsonl(path: Path, plain: str) -> File:
    lines = query(
        "SELECT json::VARCHAR AS line FROM read_ndjson_objects(?, "
        "hive_partitioning=false)",
        plain,
    )
    sql = "SELECT DISTINCT unnest(json_keys(line)) FROM rows ORDER BY 1"
    names = query(sql, rows=lines)[0].to_pylist()
    if not names:
        raise UsageError(f"{path} must hold one JSON object a line, but has none.")
    pointers = ["/" + name.replace("~", "~0").replace("/", "~1") for name in names]
    values = query(
        "SELECT json_extract_string(line, ?) FROM rows", pointers, rows=lines
    )
    columns = [pc.list_element(values[0], n) for n in range(len(names))]
    return File(path, "jsonl", pa.table(columns, names), lines)


def _read_trec(path: Path, plain: str) -> File:
    lines = query(
        "FROM read_csv(?, auto_detect=false, header=false, delim=?, quote='', "
        "columns={line: 'VARCHAR'}, hive_partitioning=false)",
        plain,
        _WHOLE_LINE,
    )
    cells = query(
        "SELECT f[1], f[2], f[3], f[4], f[5] "
        r"FROM (SELECT regexp_extract_all(line, '\S+') AS f FROM rows)",
        rows=lines,
    )
    return File(path, "trec", cells, lines)


def _problem(error: Exception, form: str) -> str:
    """Word the reader's error without its own options, which users can't pass."""
    text = str(error)
    line = re.search(r"(?i)\bline:? (\d+)", text)
    where = f"line {line[1]}" if line else "a line"
    if sizes := re.search(r"Expected Number of Columns: (\d+) Found: (\d+)", text):
        amount = "more" if int(sizes[2]) > int(sizes[1]) else "fewer"
        return (
            f"{where} has {amount} fields than the {sizes[1]} of the first. Fix that "
            "line, or give the separator with --sep and any title lines with --skip."
        )
    if form == "jsonl" and isinstance(error, duckdb.Error):
        return f"can't read JSON near {where}. It must hold one object a line."
    if "quote" in text and line:
        return f'{where} has a quote (") that is not closed at the end of its field.'
    if "sniffing" in text or "state machine" in text:
        return (
            "can't tell its rows and columns apart. Give --sep and --encoding, and "
            "check that quotes are closed and that all lines end in the same way."
        )
    return f"can't read it as {form}: {text.splitlines()[0]}"
