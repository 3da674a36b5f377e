"""Cross-validation splitters for tables of interactions."""

from sklearn_receval._splitters.base import last_fold
from sklearn_receval._splitters.cold import ColdItemSplit, ColdUserSplit
from sklearn_receval._splitters.holdout import holdout_split
from sklearn_receval._splitters.leave_last import LeaveLastOut
from sklearn_receval._splitters.per_user import PerUserHoldout, PerUserKFold
from sklearn_receval._splitters.temporal import TemporalSplit

__all__ = [
    "ColdItemSplit",
    "ColdUserSplit",
    "LeaveLastOut",
    "PerUserHoldout",
    "PerUserKFold",
    "TemporalSplit",
    "holdout_split",
    "last_fold",
]
