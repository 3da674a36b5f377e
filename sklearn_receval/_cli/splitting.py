"""The splitter that the flags ask for, and what it does to the data."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from sklearn_receval._cli.data import Data, period
from sklearn_receval._cli.messages import UsageError, warn
from sklearn_receval._cli.names import SPLITS
from sklearn_receval._utils.text import count
from sklearn_receval._utils.typing import Ints
from sklearn_receval.preprocessing import describe

_FEWEST_TEST_ROWS = 20

# Each flag's keyword, in the splitters that take it.
_KEYWORDS = {
    "test_size": {
        "temporal": "test_size",
        "random": "test_size",
        "leave-last": "n_last",
    },
    "gap": {"temporal": "gap"},
    "cutoff": {"temporal": "cutoffs"},
    "basket": {"leave-last": "basket_col", "temporal": "basket_col"},
}
_TESTED = {
    "temporal": "the latest rows are tested, on one timeline for all users",
    "leave-last": "each user's last rows or baskets are tested",
    "random": "a random part of each user's items is tested",
    "kfold": "each user's items are dealt over the folds",
    "cold-user": "all rows of some users are tested",
    "cold-item": "all rows of some items are tested",
}


@dataclass(frozen=True)
class Split:
    """A splitter and its folds of the data."""

    name: str
    splitter: Any
    folds: list[tuple[Ints, Ints]]
    data: Data

    def summary(self) -> dict[str, Any]:
        """Count each fold's rows."""
        folds = []
        for train, test in self.folds:
            left_out = len(self.data.layout.rows) - len(train) - len(test)
            fold: dict[str, Any] = {
                "train_rows": len(train),
                "test_rows": len(test),
                "left_out_rows": left_out,
            }
            if self.name == "temporal":
                fold["test_times"] = describe(self.data.table.take(test))["times"]
            folds.append(fold)
        return {"name": self.name, "splitter": repr(self.splitter), "folds": folds}

    def describe(self) -> list[str]:
        """Say what is tested."""
        lines = [f"{self.name}: {_TESTED[self.name]}."]
        for number, fold in enumerate(self.summary()["folds"], start=1):
            line = f"Fold {number}: " if len(self.folds) > 1 else ""
            line += f"{count(fold['train_rows'], 'row')} for training, "
            line += f"{fold['test_rows']:,} for testing"
            if "test_times" in fold:
                line += f", {period(*fold['test_times'])}"
            if fold["left_out_rows"]:
                line += f"; {fold['left_out_rows']:,} are in neither"
            lines.append(f"{line}.")
        return [*lines, f"In Python: {self.splitter!r}"]


def needs_time(args: Namespace) -> bool:
    """Tell whether the split reads the times, if there are any."""
    return args.split in (None, "temporal", "leave-last")


def make_split(data: Data, args: Namespace, ties: str | None = None) -> Split:
    """Split the data as the flags say, or else as suits it."""
    timed = "time" in data.columns
    name = args.split or ("temporal" if timed else "random")
    if name in ("temporal", "leave-last"):
        data.require("time", f"--split {name}")
    settings: dict[str, Any] = {}
    if name in ("temporal", "random") and not args.cutoff:
        # All temporal folds together test a fifth of the rows, up to ten folds.
        folds = min(max(args.folds or 1, 1), 10) if name == "temporal" else 1
        settings = {"n_splits": 1, "test_size": round(0.2 / folds, 3)}
    if name == "leave-last" and ties == "random":
        settings = {"ties": ties, "random_state": args.seed}
    if name not in ("temporal", "leave-last"):
        settings["random_state"] = args.seed
    if args.folds is not None:
        settings["n_splits"] = args.folds
    for flag, keywords in _KEYWORDS.items():
        if (value := getattr(args, flag)) is not None:
            if name not in keywords:
                raise UsageError(
                    f"--{flag.replace('_', '-')} does not apply to the {name} split. "
                    f"Leave it out, or use --split {' or '.join(keywords)}."
                )
            settings[keywords[name]] = "basket" if flag == "basket" else value
    splitter = SPLITS[name](**settings)
    split = Split(name, splitter, list(splitter.split(data.table)), data)
    if (n_tested := sum(len(test) for _, test in split.folds)) < _FEWEST_TEST_ROWS:
        warn(
            f"The test set has only {count(n_tested, 'row')}, too few to compare "
            "models. Check the columns that were used, and the split."
        )
    return split
