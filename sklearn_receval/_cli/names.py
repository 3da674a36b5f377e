"""What the command line calls splitters, models and columns."""

from itertools import chain
from typing import Any

from sklearn_receval import _splitters, baselines
from sklearn_receval._data.table import USER_STAND_INS, USUAL_NAMES

SPLITS: dict[str, Any] = {
    "temporal": _splitters.TemporalSplit,
    "leave-last": _splitters.LeaveLastOut,
    "random": _splitters.PerUserHoldout,
    "kfold": _splitters.PerUserKFold,
    "cold-user": _splitters.ColdUserSplit,
    "cold-item": _splitters.ColdItemSplit,
}

RANKERS: dict[str, Any] = {
    "random": baselines.Random,
    "popular": baselines.Popular,
    "personal-popular": baselines.PersonalPopular,
    "itemknn": baselines.ItemKNN,
    "puresvd": baselines.PureSVD,
    "ease": baselines.EASE,
    "sequential-rules": baselines.SequentialRules,
}
#: The models whose scores are ratings.
PREDICTORS = ["mean", "bias"]

COLUMN_NAMES: dict[str, list[str]] = {
    "user": [*USUAL_NAMES["user"], *chain(*USER_STAND_INS)],
    "query": USUAL_NAMES["query"],
    "item": USUAL_NAMES["item"],
    "rating": ["rating", "ratings", "stars", "relevance"],
    "time": USUAL_NAMES["time"],
    "rank": ["rank"],
    "score": ["score"],
}
