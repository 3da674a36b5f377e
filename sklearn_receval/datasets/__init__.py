"""Interaction data to try things on: a seeded generator and MovieLens."""

from sklearn_receval.datasets._movielens import fetch_movielens
from sklearn_receval.datasets._synthetic import make_interactions

__all__ = ["fetch_movielens", "make_interactions"]
