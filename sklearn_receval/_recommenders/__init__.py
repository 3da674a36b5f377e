"""The base estimator, and the adapter that makes one of any other model."""

from sklearn_receval._recommenders.adapter import RecommenderAdapter
from sklearn_receval._recommenders.base import Recommender

__all__ = ["Recommender", "RecommenderAdapter"]
