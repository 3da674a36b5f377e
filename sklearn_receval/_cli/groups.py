"""``--item-groups``: the groups of items, and the metrics that show them."""

from argparse import Namespace
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

import pyarrow.compute as pc

from sklearn_receval._cli.data import Data
from sklearn_receval._cli.files import read_file
from sklearn_receval._cli.layout import find_rows
from sklearn_receval._cli.messages import UsageError, about
from sklearn_receval._cli.values import Cells
from sklearn_receval.metrics._grammar import quote_option

_MOST_GROUPS_SHOWN = 5
_WHOLE = r"^(-?\d+)\.0$"
_INDEX = "__index_level_0__"  # which pandas adds to Parquet


def read_item_groups(args: Namespace, files: Sequence[Data]) -> Any:
    """Return the keyword `item_groups`, for the items that these files have."""
    if args.item_groups in (None, "popularity"):
        return args.item_groups
    items = {str(i): i for f in files for i in f.columns["item"].unique().to_pylist()}
    with about(path := Path(args.item_groups)):
        ids, names = _read_columns(path, args.encoding, items)
        # pandas makes floats of the integers beside a gap.
        labels = pc.replace_substring_regex(names.values.cast("string"), _WHOLE, r"\1")
        labels = pc.if_else(names.missing(), None, labels)
        rows = zip(ids.optional_ids().to_pylist(), labels.to_pylist(), strict=True)
        pairs = {(items[i], name) for i, name in rows if name and i in items}
        if not pairs:
            raise UsageError(f"{ids.label!r} has no item such as {min(items)!r}.")
        if len(groups := dict(sorted(pairs))) < len(pairs):
            item = min(item for item, name in pairs if groups[item] != name)
            raise UsageError(f"item {item!r} is in several groups. Keep one row.")
        return groups


def _read_columns(path: Path, encoding: str, items: Container[str]) -> list[Cells]:
    """Return the items and their groups; the flags for other files don't apply."""
    unset = dict.fromkeys(["format", "sep", "quotes", "skip", "sheet"])
    file = read_file(path, Namespace(**unset, encoding=encoding))
    first = [
        str(value).strip() for column in file.cells.columns for value in column[:1]
    ]
    is_data = any(text in items or text.isdecimal() for text in first)
    layout = find_rows(file, {}, Namespace(header=not is_data, skip=0))
    columns = [n for n in layout.unused if layout.label(n) != _INDEX]
    if len(columns) != 2:
        raise UsageError("it must have two columns: an item, and its group.")
    if layout.find("item", None) == columns[1]:
        columns.reverse()
    return list(map(layout.cells, columns))


def group_metrics(groups: Any) -> list[str]:
    """Return the metrics that follow the first one by default; none without groups."""
    if groups == "popularity":
        shown = "exposure(group=tail)@10"
        return ["recall(group=head)@10", "recall(group=tail)@10", shown]
    names = sorted(set((groups or {}).values()))
    if len(names) > _MOST_GROUPS_SHOWN:
        return ["coverage(over=group)@10", "gini(over=group)@10"]
    return [f"recall(group={quote_option(name)})@10" for name in names]
