"""Scorers for scikit-learn's searches and cross-validation."""

from sklearn_receval._scorers.factories import (
    make_ranking_scorer,
    make_rating_scorer,
    make_scorers,
)

__all__ = ["make_ranking_scorer", "make_rating_scorer", "make_scorers"]
