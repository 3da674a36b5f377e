"""``receval score``: score ready lists and compare them."""

from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import Any

from sklearn_receval._cli import measuring
from sklearn_receval._cli.checks import check_unused
from sklearn_receval._cli.data import Data, align_ids, convert
from sklearn_receval._cli.files import ending, read_file
from sklearn_receval._cli.layout import Layout, find_layout
from sklearn_receval._cli.messages import UsageError, about, say, show_progress
from sklearn_receval._cli.results import Results
from sklearn_receval._cli.values import read_moments
from sklearn_receval._comparison import Comparison, compare
from sklearn_receval._data.heavy_tails import is_heavy_tailed
from sklearn_receval._evaluation.lists import evaluate_lists


def run(args: Namespace) -> int:
    """Score each file of lists against the truth, and return the exit status."""
    sources = [args.truth, *args.lists, *filter(None, [args.train])]
    measuring.begin(args, sources)
    if args.fail_if_worse and not (args.baseline and len(args.lists) > 1):
        raise UsageError("--fail-if-worse needs --baseline and a second file of lists.")
    roles = {role: getattr(args, role) for role in ("user", "item", "rating", "time")}
    with about(args.truth):
        layout = find_layout(read_file(args.truth, args), roles, args)
        query = layout.find("query", args.query)
    query = None if query == layout.roles["user"] else query
    lists = {}
    for name, path in _name(args.lists).items():
        with about(path):
            lists[name] = _read_lists(path, layout, query, args)
    by_query = args.query or any("query" in data.columns for data in lists.values())
    if query is not None and by_query:
        layout.roles["query"] = query
    with about(args.truth):
        truth = convert(layout, args, ignore=["time"])
    check_unused(layout, roles | {"time": "none"})
    are_counts = truth.y is not None and is_heavy_tailed(truth.y)
    train = _read_train(truth.layout, args) if args.train else None
    files = [truth, *filter(None, [train]), *lists.values()]
    align_ids(files)
    folds = [(train.table, truth.table)] if train else None
    rules = measuring.choose_rules(args, files, folds)
    evaluate = partial(
        evaluate_lists,
        X_test=_with_times(truth, args) if train else truth.table,
        y_test=truth.y,
        metrics=args.metrics or rules.default_metrics(are_counts, "mrr@10"),
        train=train and _with_times(train, args),
        query_col="query" if "query" in truth.columns else None,
        progress=show_progress(),
        **rules.keywords,
    )
    results = {}
    for name, data in lists.items():
        with about(data.layout.file.path):
            results[name] = evaluate(recommendations=data.table)
    comparison = compare(results, args.baseline)
    failures = _worse_than_baseline(comparison) if args.fail_if_worse else []
    facts = {
        "truth": truth.summary(),
        "train": train and train.summary(),
        "protocol": rules.summary(),
    }
    described = [line for data in files for line in data.describe()]
    notes = measuring.describe_counts(comparison)
    leaderboards = measuring.ranking_tables(comparison, notes)
    sections = {"Data": described, "Protocol": rules.lines}
    title = f"Lists scored on {args.truth.name}"
    measuring.finish(args, title, Results(facts, sections, leaderboards))
    for line in failures:
        say(line)
    return 1 if failures else 0


def _worse_than_baseline(comparison: Comparison) -> list[str]:
    spec, baseline = comparison._specs[0], str(comparison.baseline)
    if not comparison._has_interval(spec):
        raise UsageError(f"{spec} has no test. Put another metric first in --metrics.")
    return [
        f"receval: {name} is significantly worse than {baseline} on {spec} "
        f"(p = {comparison.p_value(spec, name, baseline):.2g})."
        for name in comparison.scores
        if comparison._beats(spec, baseline, name)
    ]


def _name(paths: list[Path]) -> dict[str, Path]:
    """Name models after their files, as briefly as keeps them apart."""
    stems = [path.name.removesuffix(ending(path)) for path in paths]
    for names in (stems, [path.name for path in paths], list(map(str, paths))):
        if len(set(names)) == len(paths):
            return dict(zip(names, paths, strict=True))
    raise UsageError(f"{max(paths, key=paths.count)} is given twice. Give it once.")


def _read_lists(path: Path, truth: Layout, query: int | None, args: Namespace) -> Data:
    if args.rank and args.score:
        raise UsageError("Lists have one order; give --rank or --score, not both.")
    keys = {
        "user": args.list_user or truth.label(truth.roles["user"]),
        "item": args.list_item or args.item,
        "query": "none" if query is None else truth.label(query),
        "rank": "none" if args.score else args.rank,
        "score": "none" if args.rank else args.score,
    }
    # The truth's flags are only hints here, as the lists may have the usual names.
    hints = [role for role in ("user", "item") if not getattr(args, f"list_{role}")]
    layout = find_layout(read_file(path, args), keys, args, [*hints, "query"])
    if "rank" in layout.roles:
        layout.roles.pop("score", None)
    elif "score" not in layout.roles:
        raise UsageError(
            "there is no rank or score column to order the lists. Name one with "
            "--rank (lowest first) or --score (highest first), as in --score 3."
        )
    return convert(layout, args)


def _read_train(truth: Layout, args: Namespace) -> Data:
    """Read the training rows, with their queries if the truth has some."""
    query = truth.label(truth.roles["query"]) if "query" in truth.roles else "none"
    time = args.time if "time" in truth.roles else "none"
    keys = {"user": args.user, "item": args.item, "time": time, "query": query}
    with about(args.train):
        layout = find_layout(read_file(args.train, args), keys, args, ["query"])
        train = convert(layout, args, ignore=["time", "query"])
        if "query" in layout.roles:
            train.columns["query"] = layout.cells(layout.roles["query"]).optional_ids()
    return train


def _with_times(data: Data, args: Namespace) -> Any:
    """Return the rows with any readable times, by which the library finds leaks."""
    if (position := data.layout.roles.get("time")) is None:
        return data.table
    try:
        with about(data.layout.file.path):
            times = read_moments(data.layout.cells(position), args.date_format)
    except UsageError:
        if args.time:
            raise
        return data.table
    return data.table.append_column("time", times)
