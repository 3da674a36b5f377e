"""What the baselines that learn from the users x items matrix share."""

from abc import abstractmethod
from collections.abc import Callable
from typing import Any

from sklearn_receval._evaluation.model import Model
from sklearn_receval._models.coded_model import HistoryModel
from sklearn_receval._models.recommender import Recommender
from sklearn_receval._models.training import TrainingData
from sklearn_receval._models.weighting import WEIGHTINGS, Weighting
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.checks import check_choice


class MatrixBaseline(Recommender):
    """A baseline that scores a user from their row of the matrix."""

    weighting: str
    _WEIGHTINGS: tuple[str, ...] = WEIGHTINGS

    def _fit(self, data: TrainingData) -> Model:
        check_choice("weighting", self.weighting, self._WEIGHTINGS)
        weighting = Weighting.choose(data.log, data.repeats, self.weighting)
        self.weighting_ = weighting.name
        matrix = weighting.matrix(data.log)
        return HistoryModel(weighting, data.log, matrix, self._fit_matrix(matrix))

    @abstractmethod
    def _fit_matrix(self, matrix: Any) -> Callable[[Any], Scores]:
        """Learn from the matrix, and return the function from its rows to scores."""
