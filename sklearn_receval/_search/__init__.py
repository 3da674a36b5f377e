"""A grid search with the defaults that recommenders need."""

from sklearn_receval._search.search import RecommenderSearchCV

__all__ = ["RecommenderSearchCV"]
