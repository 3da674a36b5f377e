"""Models that score from an ordered history."""

import copy
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from sklearn_receval._data.histories import Histories
from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._data.sequences import Sequences
from sklearn_receval._evaluation.model import Model
from sklearn_receval._models.coded_model import CodedModel
from sklearn_receval._models.training import TrainingData
from sklearn_receval._protocol.given import Revealed
from sklearn_receval._protocol.steps import Steps
from sklearn_receval._ranking.scores import Scores
from sklearn_receval._utils.typing import Array, Ints

#: Gives the scores of some sequences, whose users' ids come with them.
ScoreSequences: TypeAlias = Callable[[Sequences, Array], Scores]


class SequenceModel(CodedModel):
    """A model that scores a user, or a step, from their whole sequence."""

    predicts_ratings = False
    step_input = "sequence"

    def __init__(self, data: TrainingData, score_sequences: ScoreSequences) -> None:
        super().__init__(data.log)
        self.items, self.score_sequences = data.numbered_items, score_sequences
        histories = Histories.of_groups(data.log, data.log.user_codes)
        self._take(data.log.users, histories.sequences(self.items), data.log.users.ids)

    def _take(self, users: Vocabulary, sequences: Sequences, user_ids: Array) -> None:
        self.users, self.sequences, self.user_ids = users, sequences, user_ids
        self.has_rows = self.has_history = sequences.lengths > 0

    def known_scores(self, users: Ints) -> Scores:
        """Score the users' sequences."""
        return self.score_sequences(self.sequences[users], self.user_ids[users])

    def fold_in(self, revealed: Revealed) -> Model:
        """Put the rows into the users' sequences."""
        log = revealed.history
        if log.times is None:
            raise ValueError(
                "A sequence model needs the times of the given rows. Give them the "
                "time column of the training rows."
            )
        histories = Histories.of_groups(log, log.user_codes).keep(revealed.is_known)
        model = copy.copy(self)
        model._take(log.users, histories.sequences(self.items), log.users.ids)
        return model

    def for_steps(self, steps: Steps) -> Model:
        """Give each step its sequence."""
        model = copy.copy(self)
        numbers = Vocabulary(np.arange(len(steps.sequences)), "user")
        model._take(numbers, steps.sequences, steps.user_ids)
        return model
