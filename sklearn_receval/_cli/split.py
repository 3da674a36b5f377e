"""``receval split``: write training and test files."""

import re
from argparse import Namespace
from collections.abc import Collection
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sklearn_receval._cli.data import read_log
from sklearn_receval._cli.files import check_target
from sklearn_receval._cli.messages import UsageError, say, warn
from sklearn_receval._cli.results import Results
from sklearn_receval._cli.splitting import Split, make_split, needs_time
from sklearn_receval._cli.values import Cells
from sklearn_receval._data.roles import role_columns
from sklearn_receval._utils.files import write_whole


def run(args: Namespace) -> None:
    """Split a file."""
    ignore = ["rating"] if needs_time(args) else ["rating", "time"]
    data = read_log(args, ignore)
    layout, ending = data.layout, data.layout.file.ending
    split = make_split(data, args)
    unused = {layout.label(position): position for position in layout.unused}
    for name in role_columns("query", list(unused)):
        if _cuts_requests(split, layout.cells(unused[name])):
            warn(
                "Some requests have rows on both sides. To keep them whole, pass "
                f"--basket {name} if the file has times, or --split cold-user."
            )
    writers = {}
    for number, fold in enumerate(split.folds, start=1):
        suffix = f"-{number}" if len(split.folds) > 1 else ""
        for side, rows in zip(("train", "test"), fold, strict=True):
            name = side + suffix + ending
            check_target(args.out / name, [args.file], force=args.force)
            copied = layout.rows[rows]
            if layout.header is not None:
                copied = np.append(layout.header, copied)
            writers[name] = partial(layout.file.write, copied, args.encoding)
    stale = _earlier_folds(args, ending, writers)
    write_whole(args.out, writers)
    for path in stale:
        path.unlink()
        say(f"Removed {path}, a fold of an earlier split.")
    files = [str(args.out / name) for name in writers]
    Results(
        {"data": data.summary(), "split": split.summary(), "files": files},
        {"Data": data.describe(), "Split": split.describe(), "Written": files},
    ).print(as_json=args.json)


def _cuts_requests(split: Split, requests: Cells) -> bool:
    """Tell whether some user's request has rows on both sides of a fold."""
    keys = {"user": split.data.columns["user"], "request": requests.values}
    rows = pa.table(keys | {"is_missing": requests.missing()})
    for train, test in split.folds:
        tested = rows.take(test).filter(~pc.field("is_missing"))
        if len(tested.join(rows.take(train), list(keys), join_type="left semi")):
            return True
    return False


def _earlier_folds(args: Namespace, ending: str, names: Collection[str]) -> list[Path]:
    """Return the files of another split, which would pass for folds of this one."""
    pattern = r"(train|test)(-\d+)?" + re.escape(ending)
    found = sorted(p for p in args.out.glob("t*") if re.fullmatch(pattern, p.name))
    stale = [p for p in found if p.name not in names and not p.samefile(args.file)]
    if stale and not args.force:
        raise UsageError(
            f"{stale[0]} is of an earlier split. Pass --force to remove it."
        )
    return stale
