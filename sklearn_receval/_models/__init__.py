"""The base estimator, and the adapter that makes one of any other model."""

from sklearn_receval._models.adapter import RecommenderAdapter
from sklearn_receval._models.recommender import Recommender
from sklearn_receval._models.two_stage import TwoStage

__all__ = ["Recommender", "RecommenderAdapter", "TwoStage"]
