"""Rows are matched by position, so pandas labels in another order are a mistake."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np


def check_labels(
    reference: Any, values: Any, name: str, reference_name: str = "X"
) -> None:
    """Raise if two pandas objects have the same row labels in different orders."""
    _check_order(_index_of(reference), _index_of(values), name, reference_name)


def check_column_labels(matrix: Any, values: Any, name: str) -> None:
    """Raise if `values` has the column labels of a dataframe in another order."""
    if nw.dependencies.is_pandas_like_dataframe(matrix):
        _check_order(matrix.columns, _index_of(values), name, "the columns of y_true")


def check_score_labels(rows: Any, items: Any, scores: Any, name: str) -> None:
    """Raise if a model's rows x items `scores` have these labels in another order."""
    check_output_labels(rows, scores, name)
    check_output_labels(items, scores, name, axis=1)


def check_output_labels(expected: Any, output: Any, name: str, axis: int = 0) -> None:
    """Raise if a model's `output` has the `expected` labels in another order.

    `expected` is a pandas object, or an array or range of ids. The default labels that
    pandas gives to a plain array say nothing.
    """
    if _index_of(output) is None or axis >= output.ndim:
        return
    labels = output.axes[axis]
    if getattr(labels, "step", None) != 1:
        is_ids = isinstance(expected, np.ndarray | range)
        own = np.asarray(expected) if is_ids else _index_of(expected)
        _check_order(own, labels, name, "what it was asked about")


def _index_of(values: Any) -> Any:
    is_pandas = nw.dependencies.is_pandas_like_series(values)
    return (
        values.index
        if is_pandas or nw.dependencies.is_pandas_like_dataframe(values)
        else None
    )


def _check_order(expected: Any, labels: Any, name: str, reference_name: str) -> None:
    if expected is None or labels is None or expected.shape != labels.shape:
        return
    if expected is labels or labels.equals(expected := _as_index(expected)):
        return
    if labels.isin(expected).all() and expected.isin(labels).all():
        row = int(np.argmax(labels.to_numpy() != expected.to_numpy()))
        raise ValueError(
            f"{name} has the labels of {reference_name} in another order: "
            f"{labels.tolist()[row]!r} where {expected.tolist()[row]!r} belongs. "
            "Values are matched by position, so put them in the same order or, if "
            "their positions are right, drop the labels with to_numpy()."
        )


def _as_index(labels: Any) -> Any:
    return (
        nw.dependencies.get_pandas().Index(labels)
        if isinstance(labels, np.ndarray)
        else labels
    )
