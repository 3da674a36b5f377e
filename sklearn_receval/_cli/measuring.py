"""What `compare` and `score` share: the protocol, its counts and the output."""

import warnings
from argparse import Namespace
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from sklearn_receval._cli.data import Data
from sklearn_receval._cli.messages import say, warn
from sklearn_receval._cli.report import write_report
from sklearn_receval._cli.results import Results, ResultTable
from sklearn_receval._cli.saving import check_target, save
from sklearn_receval._cli.splitting import Split
from sklearn_receval._comparison import Comparison
from sklearn_receval._data.interactions import STRAY_SHARE, Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._protocol.options import NextItem, Protocol
from sklearn_receval._protocol.queries import seen_share
from sklearn_receval._utils.errors import EvaluationWarning
from sklearn_receval._utils.text import count


@dataclass(frozen=True)
class Rules:
    """The protocol's keywords, and the same in words."""

    keywords: dict[str, Any]
    lines: list[str]

    def summary(self) -> dict[str, Any]:
        """Give the keywords as JSON can hold them."""
        given = self.keywords.get("given")
        return self.keywords | ({"given": asdict(given)} if given else {})


def begin(args: Namespace, sources: Sequence[Path]) -> None:
    """Refuse a report that can't be written before any work is done."""
    if args.report:
        check_target(args.report, sources, force=args.force)
    # `describe_counts` says the same in the command's words.
    warnings.simplefilter("ignore", EvaluationWarning)


def finish(
    args: Namespace, title: str, results: Results, split: Split | None = None
) -> None:
    """Print the results and write the report."""
    if args.report:  # first, as a pager may close the output early
        write = partial(write_report, title, results, split)
        save(args.report.parent, {args.report.name: write})
        say(f"Wrote {args.report}.")
    results.print(as_json=args.json)


def choose_rules(
    args: Namespace,
    data: Data,
    folds: Iterable[tuple[Any, Any]] | None,
    next_item: NextItem | None = None,
) -> Rules:
    """Settle the protocol; `folds` are pairs of training and test tables, if any."""
    threshold, rated = args.threshold, "rating" in data.columns
    if threshold is not None:
        data.require("rating", "--threshold")
    which = "rated above 0" if threshold is None else f"rated {threshold:g} or more"
    targets = f"the test items {which}" if rated else "all test items"
    lines = [f"The targets are {targets}."]
    if "query" in data.columns:
        column = data.layout.label(data.layout.roles["query"])
        lines.append(
            f"Each user's rows of one {column} are a query, scored on its own."
        )
    keywords = {
        "threshold": threshold,
        "exclude_seen": None,
        "cold_users": args.cold_users,
    }
    query_col = "query" if "query" in data.columns else None
    if next_item is not None:
        query_col = "basket" if "basket" in data.columns else None
        keywords |= {"given": next_item, "query_col": query_col}
        lines += _describe_steps(next_item, "basket" if query_col else "row")
    exclude = args.exclude_seen
    if folds is None:
        lines.append("Without --train, no item counts as seen and no user as cold.")
    else:
        protocol = Protocol(**keywords)
        share = max(
            seen_share(_read(test, query_col), _read(train), protocol)
            for train, test in folds
        )
        exclude = share <= STRAY_SHARE if exclude is None else exclude
        where = "their history" if next_item else "training"
        seen = f"Items that a user has in {where} ({share:.1%} of the targets)"
        lines.append(
            f"{seen} are left out; --no-exclude-seen keeps them."
            if exclude
            else f"{seen} can be recommended again; --exclude-seen leaves them out."
        )
    return Rules(keywords | {"exclude_seen": exclude}, lines)


def _describe_steps(next_item: NextItem, unit: str) -> list[str]:
    which = "Each test" if next_item.targets == "each" else "Each user's last test"
    ties = "are shuffled; --ties order keeps the file's order"
    if next_item.ties == "order":
        ties = "keep the file's order"
    return [
        f"{which} {unit} is a query, whose history is all of the user's earlier rows.",
        f"Test {unit}s of equal time {ties}.",
    ]


def _read(rows: Any, query_col: str | None = None) -> Interactions:
    y = rows["rating"].to_numpy() if "rating" in rows.column_names else None
    return Interactions.read(Table(rows), y, query_col=query_col)


def total(comparison: Comparison, counted: str, name: str | None = None) -> int:
    """Add up one of a model's counts over the folds."""
    folds = comparison.evaluations[name or next(iter(comparison.evaluations))]
    return sum(fold.counts[counted] for fold in folds)


def describe_counts(comparison: Comparison) -> list[str]:
    """Say who and what was scored, and warn where that is not most of the data."""
    users, targets = total(comparison, "test_users"), total(comparison, "targets")
    n_folds = len(next(iter(comparison.evaluations.values())))
    per_fold = ", counted once per fold" if n_folds > 1 else ""
    scored_on = count(targets, "target") if targets else "all their test rows"
    lines = [
        f"Scored {total(comparison, 'scored_users'):,} of {count(users, 'test user')} "
        f"on {scored_on}{per_fold}."
    ]
    if (queries := total(comparison, "test_queries")) > users:
        scored = total(comparison, "scored_queries")
        lines.append(f"{scored:,} of their {queries:,} queries are scored.")

    def add(part: int, whole: int, text: str) -> None:
        if part:
            lines.append(f"{part:,} of {whole:,} ({part / whole:.0%}) {text}")
        if 2 * part > whole:
            warn(lines[-1])

    if 2 * (n_cold := total(comparison, "cold_users")) > users:
        warn(f"{n_cold:,} of {users:,} ({n_cold / users:.0%}) test users are cold.")
    new = "targets are items that training lacks, so every model misses them."
    add(total(comparison, "unreachable_targets"), targets, new)
    for name in comparison.evaluations:
        unlisted = total(comparison, "users_without_list", name)
        text = f"test users have no list from {name} (or only seen items in it)"
        text += " for some query" if queries > users else ""
        add(unlisted, users, f"{text}; those with a target score 0.")
        if n_short := total(comparison, "short_lists", name):
            lines.append(
                f"{name} has {count(n_short, 'list')} shorter than the cutoff."
            )
    results = chain(*comparison.evaluations.values())
    cautions = [caution for result in results for caution in result.cautions.values()]
    for caution in dict.fromkeys(
        filter(None, [*cautions, comparison._cold_users_caution()])
    ):
        warn(caution)
    return lines


def ranking_tables(comparison: Comparison, notes: list[str]) -> list[ResultTable]:
    """Return the leaderboard and, if cold users could sway it, one without them."""
    tables = [ResultTable("ranking", "Ranking", comparison, notes)]
    if (warm := comparison._second_opinion) is not None:
        title = "Ranking, without the cold users"
        note = "No model knows a cold user's taste, so this says more about the models."
        tables.append(ResultTable("ranking_without_cold_users", title, warm, [note]))
    return tables
