"""What a model is fitted on."""

from dataclasses import dataclass

from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._utils.typing import Array


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The checked arguments of `fit`.

    Attributes
    ----------
    log : the coded rows, with their weights and times, and `y` as floats.
    y : in its own dtype; it may be the caller's memory.
    catalog : all items that can be ranked.
    """

    table: Table
    log: Interactions
    y: Array | None
    catalog: Vocabulary
    repeats: str | None
