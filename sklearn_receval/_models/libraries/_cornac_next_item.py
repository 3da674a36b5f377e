"""Cornac's next-item models, which score from a user and a list of items."""

from functools import partial
from typing import Any

import numpy as np
from cornac.data import SequentialDataset
from cornac.exception import ScoreException

from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._data.sequences import Sequences
from sklearn_receval._evaluation.model import Model
from sklearn_receval._models.interfaces import Options
from sklearn_receval._models.sequence_model import SequenceModel
from sklearn_receval._models.training import TrainingData
from sklearn_receval._ranking.scores import FunctionScores, Scores
from sklearn_receval._utils.typing import Array, Ints


def fit_next_item(estimator: Any, data: TrainingData, options: Options) -> Model:
    """Fit on the data set that Cornac itself would build from the ordered rows."""
    if data.repeats is not None:
        raise ValueError(
            f"repeats can't apply to {type(estimator).__name__}, which gets every "
            "row. Leave it out."
        )
    histories = data.histories(options.session_col)
    log, rows = histories.log, histories.rows
    assert log.times is not None
    times = log.times[rows]
    if times.dtype.kind == "M":
        times = times.astype("datetime64[s]")
    columns = (
        log.users.ids[log.user_codes[rows]],
        np.repeat(np.arange(len(histories.sizes)), histories.sizes),
        log.items.ids[log.item_codes[rows]],
        times.astype(np.int64),
    )
    train_set = SequentialDataset.build(
        list(zip(*(column.tolist() for column in columns), strict=True)),
        fmt="USIT",
        seed=getattr(estimator, "seed", None),
    )
    estimator.fit(train_set, **options.fit_params)
    inner = Vocabulary(np.array(list(train_set.iid_map), log.items.ids.dtype), "item")
    items = inner.find(data.numbered_items.ids)
    return SequenceModel(data, partial(_scores, estimator, items))


def _scores(estimator: Any, items: Ints, sequences: Sequences, users: Array) -> Scores:
    """Score sequences; `items` has Cornac's index of each item number, or -1."""
    score = partial(_score, estimator, items, sequences, users)
    return FunctionScores(score, estimator.num_items).select(items)


def _score(
    estimator: Any, items: Ints, sequences: Sequences, users: Array, rows: Ints
) -> Array:
    scores = np.empty((len(rows), estimator.num_items))
    asked = zip(users[rows].tolist(), sequences[rows], strict=True)
    for row, (user, sequence) in enumerate(asked):  # Cornac scores one at a time
        history = items[sequence]
        # As in Cornac, a new user's index comes after those of training.
        index = estimator.uid_map.get(user, estimator.num_users)
        try:
            own = estimator.score(index, history_items=history[history >= 0].tolist())
            scores[row] = np.ravel(own)[: estimator.num_items]
        except ScoreException:
            scores[row] = estimator.default_score()
    return scores
