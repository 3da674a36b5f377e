"""The baselines of ``receval compare``: which of them run, and with what settings."""

from argparse import Namespace
from dataclasses import dataclass
from typing import Any

from sklearn.dummy import DummyRegressor

from sklearn_receval._cli.messages import about
from sklearn_receval._cli.names import RANKERS
from sklearn_receval._models.adapter import RecommenderAdapter
from sklearn_receval._search.search import RecommenderSearchCV
from sklearn_receval._splitters.base import Fold, last_fold
from sklearn_receval._splitters.temporal import TemporalSplit
from sklearn_receval.baselines._bias import Bias

#: The most items for which each of these is quick enough to run unasked.
_MOST_ITEMS = {"itemknn": 30_000, "rp3beta": 30_000, "ease": 10_000}


def choose_rankers(
    args: Namespace, n_items: int, exclude_seen: bool
) -> tuple[list[str], list[str]]:
    """Return the models' names, and a note on each usual one that is left out."""
    if args.models:
        return [name for name in args.models if name != "mean"], []
    names = ["random", "popular", "puresvd"]
    if args.next_item:
        names.append("sequential-rules")
    if not exclude_seen:
        names.append("personal-popular")
    names += [name for name, most in _MOST_ITEMS.items() if n_items <= most]
    return names, [
        f"{name} is left out, being slow on over {most:,} items. To run it, name it in "
        "--models."
        for name, most in _MOST_ITEMS.items()
        if name not in names
    ]


def make_model(name: str, settings: dict[str, Any]) -> Any:
    """Return a model with those of the settings that it takes."""
    if name == "mean":
        return RecommenderAdapter(DummyRegressor())
    model = Bias() if name == "bias" else RANKERS[name]()
    taken = settings.keys() & model.get_params()
    return model.set_params(**{key: settings[key] for key in taken})


@dataclass
class _InnerSplit:
    """One fold of a fold's training rows, of the same kind as the outer split."""

    outer: Any

    def split(self, X: Any, y: Any = None, groups: Any = None) -> list[Fold]:
        splitter = self.outer
        if isinstance(splitter, TemporalSplit):  # whose sizes are for the whole log
            splitter = TemporalSplit(1, test_size=0.2, basket_col=splitter.basket_col)
        with about("--tune splits the training rows once more"):
            return [last_fold(splitter, X)]


def tuned(model: Any, splitter: Any, scorer: Any, chosen: list[Any]) -> Any:
    """Return a search of the model's own grid, whose fits add to `chosen`."""

    def choose(results: dict[str, Any]) -> int:
        best = int(results["rank_test_score"].argmin())
        chosen.append(results["params"][best])
        return best

    cv = _InnerSplit(splitter)
    return RecommenderSearchCV(model, scoring=scorer, cv=cv, refit=choose)
