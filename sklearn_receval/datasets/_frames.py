"""The forms in which data sets are returned."""

from typing import Any

from sklearn_receval._utils.extras import import_extra
from sklearn_receval._utils.typing import Floats, Ints

FEATURE_NAMES = ("user_id", "item_id", "timestamp")


def to_pandas(X: Ints, y: Floats) -> tuple[Any, Any]:
    """Return interactions as a dataframe and their ratings as a series."""
    pd = import_extra("pandas", extra="pandas")
    return pd.DataFrame(X, columns=list(FEATURE_NAMES)), pd.Series(y, name="rating")
