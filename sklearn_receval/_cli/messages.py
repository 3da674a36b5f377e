"""What the command says besides its results, in the words of the command line."""

import re
import sys

from sklearn_receval._cli.names import SPLITS
from sklearn_receval._utils.text import printable


class UsageError(Exception):
    """A user's mistake, already worded for the command line."""


# The library's words, and ours for the same. Earlier entries win.
_WORDS = {
    ", or reveal history with given=": "",
    ", or use evaluate or evaluate_scores": "",
    ", or wrap a bare estimator in RecommenderAdapter": "",
    "Pass train=": "Pass --train FILE",
    "exclude_seen=True": "--exclude-seen",
    "exclude_seen=False": "--no-exclude-seen",
    'cold_users="drop"': "--cold-users drop",
    "Check y, or set threshold": "Check the ratings, or set --threshold",
    "Lower threshold": "Lower --threshold",
    "has y ": "has a rating ",
    "y is 0": "The rating is 0",
    "X has": "the data has",
    "ItemKNN": "itemknn",
    "PureSVD": "puresvd",
    "ColdUserSplit": "--split cold-user",
    "cv=": "",
    "min_train=": "",
    "Lower it, or use": "Use",
    " or min_train": "",
    "n_splits=": "--folds ",
    "n_splits": "--folds",
    "test_size=": "--test-size ",
    "test_size": "--test-size",
    "n_last": "--test-size",
    "cutoffs must": "--cutoff values must",
    "cutoffs": "--cutoff",
    "random_state": "--seed",
}
_NEW_ITEMS = re.compile(r" To rank (new items|items that training lacks), give .*")
_SPLITTER = re.compile(
    rf"\b({'|'.join(cls.__name__ for cls in SPLITS.values())})\(.*?\)"
)
# Quoted values are matched too, so that users' own text is left as it is.
_WORD = re.compile(r"(?<!\w)'[^']*'|" + "|".join(map(re.escape, _WORDS)))


def explain(problem: BaseException | str) -> str:
    """Word an error or a warning as one line, with flags for Python's keywords."""
    if isinstance(problem, UsageError):
        return str(problem)
    if isinstance(problem, OSError) and problem.filename:
        return f"{problem.filename}: {problem.strerror}."
    text = " ".join(str(problem).split()) or type(problem).__name__
    text = _NEW_ITEMS.sub(" The models can only rank items of the training rows.", text)
    flags = {cls.__name__: f"--split {name}" for name, cls in SPLITS.items()}
    text = _SPLITTER.sub(lambda match: flags[match[1]], text)
    return _WORD.sub(lambda match: _WORDS.get(match[0], match[0]), text)


def warn(line: str) -> None:
    """Write a warning to standard error."""
    say(f"receval: warning: {line}")


def say(line: str) -> None:
    """Write a line to standard error."""
    print(printable(line), file=sys.stderr)


def show_progress() -> bool:
    """Tell whether a person is watching; bars only clutter a log."""
    return sys.stderr.isatty()
