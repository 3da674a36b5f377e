"""Look at a log of interactions, filter it and cut it into sessions."""

from sklearn_receval.preprocessing._describe import describe
from sklearn_receval.preprocessing._k_core import k_core
from sklearn_receval.preprocessing._sessions import sessionize

__all__ = ["describe", "k_core", "sessionize"]
