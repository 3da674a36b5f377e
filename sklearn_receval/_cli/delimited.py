"""Text with a separator between its fields, such as CSV."""

import io
import re
from argparse import Namespace
from collections import Counter
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from sklearn_receval._cli.messages import UsageError

_SEPARATORS = ["\t", "::", ";", ",", "|"]
_QUOTED = r'(?<![^\s;,|:])"[^"]*"'


def read_delimited(text: str, args: Namespace) -> tuple[Any, int]:
    """Return all fields as text, and the number of lines above the table."""
    top = text[: 2**20] if args.quotes is False else re.sub(_QUOTED, "_", text[: 2**20])
    lines = re.split(r"\r\n?|\n", top)[args.skip :][:50]
    separator = args.sep or _find_separator([line for line in lines if line.strip()])
    if separator == " ":  # any number of them, as in aligned columns
        text = re.sub(rf"(?m)({_QUOTED})|^ +| +(?=[ \r]|$)", r"\1", text)
        lines = [" ".join(line.split()) for line in lines]
    widths = [line.count(separator) + 1 for line in lines]
    if max(widths, default=1) == 1:
        raise UsageError(
            f"it has no rows of several columns; it starts with {text[:60]!r}. Give "
            "its separator with --sep, or its --format."
        )
    [(width, _)] = Counter(width for width in widths if width > 1).most_common(1)
    skip = widths.index(width) if args.skip is None else args.skip
    cells = _parse(text, separator, width, skip, args.quotes is not False)
    n_lines = 1 + max(text.count(end, 0, -2) for end in "\r\n")
    if args.quotes is None and n_lines > skip + len(cells):
        _check_no_rows_in_cells(cells, separator, skip)
    return cells, skip


def _find_separator(lines: list[str]) -> str:
    """Return the one that most lines have equally often."""

    def agreement(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS, key=agreement)
    return " " if agreement(" ") > 2 * agreement(best) else best


def _parse(text: str, separator: str, width: int, skip: int, has_quotes: bool) -> Any:
    # Arrow's separator is one byte, and only an empty line is a row of empty cells.
    mark = separator if len(separator.encode()) == 1 else "\x1f"
    text = re.sub(r"\n[ \t]+(?=\r?\n|\Z)", "\n", text).replace(separator, mark)
    names = list(map(str, range(width)))
    rows = csv.ReadOptions(  # one thread, so that errors have a line
        use_threads=False, block_size=2**26, skip_rows=skip, column_names=names
    )
    fields = csv.ParseOptions(
        delimiter=mark,
        quote_char=has_quotes and '"',
        newlines_in_values=True,
        ignore_empty_lines=False,
    )
    types = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
    try:
        cells = csv.read_csv(io.BytesIO(text.encode()), rows, fields, types)
    except pa.ArrowInvalid as error:
        problem = str(error).replace("CSV parse error: Row #", "line ")
        raise UsageError(
            f"{problem.replace(mark, separator)!r}. Fix it, or pass --sep, --skip for "
            'a title, or --no-quotes if " is plain text.'
        ) from None
    if mark == separator:
        return cells
    return pa.table([pc.replace_substring(c, mark, separator) for c in cells], names)


def _check_no_rows_in_cells(cells: Any, separator: str, skip: int) -> None:
    """Refuse the rows that a stray quote turned into the text of one cell."""
    for column in cells.columns:
        texts = pc.utf8_rtrim(column, "\r\n")
        n_breaks = pc.count_substring_regex(texts, r"[\r\n]+").to_numpy()
        n_separators = pc.count_substring(texts, separator).to_numpy()
        lost = (n_breaks > 0) & (n_separators == n_breaks * (cells.num_columns - 1))
        if 2 * lost.sum() > (n_breaks > 0).sum():  # real text seldom has just so many
            raise UsageError(
                f"line {skip + lost.argmax() + 1} opens a quote that takes in the rows "
                'below it. Pass --no-quotes if " is plain text, or else --quotes.'
            )
