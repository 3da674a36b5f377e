"""Signs that a file was misread, whatever the cause."""

from argparse import Namespace
from typing import Any

import pyarrow.compute as pc

from sklearn_receval._cli.layout import Layout
from sklearn_receval._cli.messages import UsageError, warn
from sklearn_receval._data.roles import are_dates, are_grades, are_times, role_columns

_FEWEST_IDS = 50
_MOST_SINGLES = 0.95


def check_is_log(layout: Layout, columns: dict[str, Any], args: Namespace) -> None:
    """Refuse users or items that hardly recur, unless a flag vouches for them."""
    for role in ("user", "item"):
        sizes = pc.value_counts(columns[role]).field("counts").to_numpy()
        n_single = (sizes == 1).sum()
        if len(sizes) < _FEWEST_IDS or n_single < _MOST_SINGLES * len(sizes):
            continue
        problem = (
            f"{n_single:,} of the {len(sizes):,} {role}s, such as "
            f"{str(columns[role][0])[:60]!r}, have only one row, so this can't be a "
            f"log of {role}s and their history."
        )
        if getattr(args, role) is None:
            raise UsageError(
                f"{problem} Check the separator. To use another column, or "
                f"{layout.label(layout.roles[role])} all the same, pass --{role}."
            )
        warn(f"{layout.file.path}: {problem}")


def check_unused(layout: Layout, keys: dict[str, str | None]) -> None:
    """Warn of a column that could play a role that has none, and no flag."""
    for position in layout.unused:
        name, values = layout.label(position), layout.samples[position]
        is_id = any(role_columns(role, [name]) for role in ("user", "item", "query"))
        if are_dates(values) or are_times(values):
            role, kind = "time", "dates"
        elif (are_grades(values) and len(set(values)) > 1) or role_columns(
            "rating", [name]
        ):
            role, kind = "rating", "grades"
        else:
            continue
        if keys[role] is None and role not in layout.roles and not is_id:
            warn(
                f"{layout.file.path}: {name!r} looks like {kind}, but is not used. "
                f"Name it with --{role}, or pass --{role} none."
            )
