"""``--item-groups``: the groups of items, and the metrics that show them."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from sklearn_receval._cli.data import Data
from sklearn_receval._cli.files import read_file
from sklearn_receval._cli.messages import UsageError, about
from sklearn_receval._cli.values import Cells, read_ids
from sklearn_receval.metrics._grammar import quote_option

_MOST_GROUPS_SHOWN = 5
_INDEX = "__index_level_0__"  # which pandas adds to Parquet


def read_item_groups(args: Namespace, files: Sequence[Data]) -> Any:
    """Return the keyword `item_groups`, for the items that these files have."""
    if args.item_groups in (None, "popularity"):
        return args.item_groups
    items = {str(i): i for f in files for i in f.columns["item"].unique().to_pylist()}
    with about(path := Path(args.item_groups)):
        # The other files' layout doesn't apply. A header is a row without an item.
        unset = dict.fromkeys(["format", "sep", "quotes", "skip", "sheet"])
        cells = read_file(path, Namespace(**unset, encoding=args.encoding)).cells
        columns = [Cells.read(n, cells[n]) for n in cells.column_names if n != _INDEX]
        if len(columns) != 2:
            raise UsageError("it must have two columns: an item, and its group.")
        ids, names = read_ids(columns[0]), columns[1].values.cast("string")
        rows = zip(ids.to_pylist(), names.to_pylist(), strict=True)
        pairs = {(items[i], name) for i, name in rows if name and i in items}
        if not pairs:
            raise UsageError(f"its first column has no item such as {min(items)!r}.")
        if len(groups := dict(sorted(pairs))) < len(pairs):
            item = min(item for item, name in pairs if groups[item] != name)
            raise UsageError(f"item {item!r} is in several groups. Keep one row.")
        return groups


def group_metrics(groups: Any) -> list[str]:
    """Return the metrics that follow the first one by default; none without groups."""
    if groups == "popularity":
        shown = "exposure(group=tail)@10"
        return ["recall(group=head)@10", "recall(group=tail)@10", shown]
    names = sorted(set((groups or {}).values()))
    if len(names) > _MOST_GROUPS_SHOWN:
        return ["coverage(over=group)@10", "gini(over=group)@10"]
    return [f"recall(group={quote_option(name)})@10" for name in names]
