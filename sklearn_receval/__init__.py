"""Offline evaluation of recommender systems for scikit-learn."""
