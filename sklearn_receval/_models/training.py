"""What a model is fitted on."""

from dataclasses import dataclass
from typing import Any

from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._utils.typing import Array, Floats


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The checked arguments of `fit`.

    Attributes
    ----------
    log : the coded users and items, and `y` as floats.
    y : in its own dtype; it may be the caller's memory.
    catalog : all items that can be ranked.
    """

    table: Table
    log: Interactions
    y: Array | None
    sample_weight: Floats | None
    catalog: Vocabulary
    repeats: str | None

    def matrix(self) -> Any:
        """Return a new `csr_matrix` of the training users and items."""
        return self.log.matrix(self.log.pair_values(self.log.y, self.repeats))
