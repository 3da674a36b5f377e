"""What a model is fitted on."""

from dataclasses import dataclass
from typing import Any

from sklearn_receval._data.interactions import Interactions
from sklearn_receval._data.table import Table
from sklearn_receval._utils.typing import Array, Floats


@dataclass(frozen=True, eq=False)
class TrainingData:
    """The checked arguments of `fit`.

    Attributes
    ----------
    rows : the coded users and items, and `y` as floats.
    y : in its own dtype; it may be the caller's memory.
    catalog : the sorted ids of all rankable items.
    """

    table: Table
    rows: Interactions
    y: Array | None
    sample_weight: Floats | None
    catalog: Array
    repeats: str | None

    def matrix(self) -> Any:
        """Return a new `csr_matrix` of the training users and items."""
        return self.rows.matrix(self.repeats)
