"""The base estimator, and the adapter that makes one of any other model."""

from sklearn_receval._models.adapter import RecommenderAdapter
from sklearn_receval._models.recommender import Recommender

__all__ = ["Recommender", "RecommenderAdapter"]
