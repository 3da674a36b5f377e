"""Displays in scikit-learn's style. They need the ``plot`` extra."""

from sklearn_receval.plot._curves import PrecisionRecallDisplay, RocCurveDisplay
from sklearn_receval.plot._exposure import ExposureDisplay
from sklearn_receval.plot._item_groups import ItemGroupDisplay
from sklearn_receval.plot._leaderboard import LeaderboardDisplay
from sklearn_receval.plot._metric_at_k import MetricAtKDisplay
from sklearn_receval.plot._segments import SegmentDisplay
from sklearn_receval.plot._simulation import SimulationDisplay
from sklearn_receval.plot._split import SplitDisplay

__all__ = [
    "ExposureDisplay",
    "ItemGroupDisplay",
    "LeaderboardDisplay",
    "MetricAtKDisplay",
    "PrecisionRecallDisplay",
    "RocCurveDisplay",
    "SegmentDisplay",
    "SimulationDisplay",
    "SplitDisplay",
]
