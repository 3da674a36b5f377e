"""Displays in scikit-learn's style. They need the ``plot`` extra."""

from sklearn_receval.plot._simulation import SimulationDisplay

__all__ = ["SimulationDisplay"]
