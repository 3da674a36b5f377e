"""The command's arguments."""

import argparse
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

import sklearn_receval
from sklearn_receval._cli.messages import UsageError
from sklearn_receval._cli.names import PREDICTORS, RANKERS, SPLITS


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See {self.prog} --help.")


def make_parser() -> argparse.ArgumentParser:
    """Describe the three commands."""
    parser = _Parser(
        prog="receval",
        description="Evaluate recommenders on files of interactions.",
        epilog="Without arguments, it runs a short demo on made-up data.",
    )
    version = f"receval {sklearn_receval.__version__}"
    parser.add_argument("--version", action="version", version=version)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> Any:
        description = f"{purpose.capitalize()}."
        return commands.add_parser(
            name, help=purpose, description=description, allow_abbrev=False
        )

    interactions = "CSV, TSV, Parquet or JSON Lines, with one row per interaction"
    compare = command("compare", "compare baseline models on a file")
    compare.add_argument("file", type=Path, metavar="FILE", help=interactions)
    compare.add_argument(
        "--models",
        type=_names,
        metavar="LIST",
        help=f"any of {', '.join([*RANKERS, *PREDICTORS])}",
    )
    _add_protocol(compare)
    add = compare.add_argument_group("next items").add_argument
    add(
        "--next-item",
        choices=["each", "last"],
        help="predict each of a user's test rows, or the last, from all before it; "
        "with --basket, each basket",
    )
    add(
        "--ties",
        choices=["random", "order"],
        help="whether rows of equal time are shuffled, or keep the file's order "
        "(default: random)",
    )
    _add_split(compare)
    _add_reading(compare)
    _add_output(compare, report=True)

    score = command("score", "score ready lists and compare them")
    score.add_argument(
        "truth", type=Path, metavar="TRUTH", help="the test interactions"
    )
    score.add_argument(
        "lists",
        type=Path,
        nargs="+",
        metavar="LISTS",
        help="one file per model, with user, item, and rank or score",
    )
    score.add_argument(
        "--train",
        type=Path,
        metavar="FILE",
        help="the training interactions; seen items leave the lists",
    )
    score.add_argument(
        "--query",
        metavar="COL",
        help="the column of requests, each scored on its own (default: one such as "
        "request_id, if lists have it too); none for one query per user",
    )
    _add_protocol(score)
    _add_reading(score)
    add = score.add_argument_group("columns of the lists").add_argument
    add("--list-user", metavar="COL", help="if it differs from --user")
    add("--list-item", metavar="COL", help="if it differs from --item")
    add("--rank", metavar="COL", help="lowest first")
    add("--score", metavar="COL", help="highest first")
    _add_output(score, report=True)

    split = command("split", "write training and test files")
    split.add_argument("file", type=Path, metavar="FILE", help=interactions)
    split.add_argument(
        "--out", type=Path, required=True, metavar="DIR", help="the folder to write to"
    )
    _add_split(split)
    _add_reading(split)
    _add_output(split, report=False)
    return parser


def _add_protocol(parser: Any) -> None:
    add = parser.add_argument_group("what is measured").add_argument
    add("--metrics", type=_names, metavar="LIST", help="as in ndcg@10,recall@20,rmse")
    add(
        "--threshold",
        type=float,
        metavar="RATING",
        help="the lowest rating of a target (default: any above 0)",
    )
    add(
        "--exclude-seen",
        action=argparse.BooleanOptionalAction,
        help="leave out each user's training items (default: unless over 5%% of the "
        "targets are such)",
    )
    add(
        "--cold-users",
        choices=["keep", "drop"],
        default="keep",
        help="whether test users without training rows are scored (default: keep)",
    )


def _add_split(parser: Any) -> None:
    add = parser.add_argument_group("the split").add_argument
    add(
        "--split",
        choices=list(SPLITS),
        help="default: temporal if there are times, else random",
    )
    add(
        "--test-size",
        type=_size,
        metavar="SIZE",
        help="a share (0.2), a count (5) or a duration (7D)",
    )
    add(
        "--folds", type=int, metavar="N", help="default: 1; 5 for kfold and cold splits"
    )
    add("--gap", type=_size, metavar="SIZE", help="rows or time left out before a test")
    add(
        "--cutoff",
        type=_size,
        action="append",
        metavar="TIME",
        help="where a test window starts, as in 2024-01-31; one per fold",
    )
    add("--basket", metavar="COL", help="keep each user's baskets or requests whole")
    add("--seed", type=int, default=0, metavar="N", help="of all draws (default: 0)")


def _add_reading(parser: Any) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add(
        "--format",
        choices=["csv", "parquet", "jsonl", "trec"],
        help="default: by the end of the file's name, else csv with any separator",
    )
    add("--sep", type=_separator, help="the separator, as in ';', '::' or tab")
    add("--encoding", metavar="NAME", help="as in cp1252 or utf-16 (default: utf-8)")
    add("--date-format", metavar="FORMAT", help="as in '%%d/%%m/%%Y %%H:%%M'")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row holds the columns' names",
    )
    add("--skip", type=int, metavar="N", help="the lines of title above the table")
    add = parser.add_argument_group("columns, by name or position from 1").add_argument
    add("--user", metavar="COL", help="the users' ids")
    add("--item", metavar="COL", help="the items' ids")
    add("--rating", metavar="COL", help="ratings or strengths; none to ignore them")
    add("--time", metavar="COL", help="dates or numbers; none to ignore them")


def _add_output(parser: Any, *, report: bool) -> None:
    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the results as JSON")
    if report:
        add("--report", type=Path, metavar="FILE.html", help="write tables and plots")
    add("--force", action="store_true", help="overwrite existing files")


def _names(text: str) -> list[str]:
    # A comma within brackets separates a metric's options.
    names = list(filter(None, map(str.strip, re.split(r",(?![^()]*\))", text))))
    if not names:
        raise argparse.ArgumentTypeError("give at least one name")
    return list(dict.fromkeys(names))


def _size(text: str) -> int | float | str:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return text


def _separator(text: str) -> str:
    separator = {"tab": "\t", "\\t": "\t", "space": " "}.get(text, text)
    if not 1 <= len(separator.encode()) <= 4:
        raise argparse.ArgumentTypeError(f"give 1 to 4 characters or tab, not {text!r}")
    return separator
