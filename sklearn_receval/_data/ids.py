"""User and item ids, and their integer codes.

Distinct ids are kept in sorted arrays: int64 for integers (objects if they don't
fit), objects for strings. An id's code is its position there.
"""

import zlib
from itertools import repeat
from numbers import Integral, Real
from typing import Any, NamedTuple

import narwhals.stable.v2 as nw
import numpy as np

from sklearn_receval._data.columns import (
    Column,
    as_column,
    check_complete,
    to_numpy,
)
from sklearn_receval._utils.groups import blocks, stable_order, starts_run
from sklearn_receval._utils.typing import Array, Ints


class Coded(NamedTuple):
    """A column of ids, as ``ids[codes]``."""

    codes: Ints
    ids: Array

    def repeated_id(self) -> int | str | None:
        """Return the id with the most rows, or None if each has only one."""
        if len(self.ids) == len(self.codes):
            return None
        repeated: int | str = self.ids.item(np.bincount(self.codes).argmax())
        return repeated

    def order_of_appearance(self) -> Ints:
        """Return the codes, ordered by their first rows."""
        first = np.full(len(self.ids), len(self.codes))
        np.minimum.at(first, self.codes, np.arange(len(self.codes)))
        return np.argsort(first)


def code_ids(values: Any, name: str) -> Coded:
    """Check a column of ids and code it."""
    column = as_column(values, name)
    check_complete(column, name)
    codes, distinct = _distinct(column)
    recode, ids = factorize(_normalize(distinct, name))
    unchanged = np.array_equal(recode, np.arange(len(recode)))
    return Coded(codes if unchanged else recode[codes], ids)


def factorize(values: Array) -> tuple[Ints, Array]:
    """Return the codes and the sorted distinct values of an array."""
    if compact := _factorize_compact(values):
        return compact
    if values.dtype.kind == "O":
        distinct = np.array(sorted(set(values)), dtype=object)
        return _look_up(values, distinct), distinct
    # Rows grouped by id need only their run starts sorted.
    starts = starts_run(values)
    codes, distinct = _factorize_runs(values[starts])
    return codes[starts.cumsum() - 1], distinct


def _factorize_runs(values: Array) -> tuple[Ints, Array]:
    """Do as `np.unique`, but without its slow argsort where that can be avoided."""
    if values.dtype.kind == "U":
        codes, distinct = factorize(values.astype(object))
        return codes, distinct.astype(values.dtype)
    if _spread(values) >= 2**63:
        distinct, codes = np.unique(values, return_inverse=True)
        return codes, distinct
    order = stable_order(
        np.subtract(values, values.min(), dtype=np.int64, casting="unsafe")
    )
    ordered = values[order]
    starts = starts_run(ordered)
    codes = np.empty_like(order)
    codes[order] = starts.cumsum() - 1
    return codes, ordered[starts]


def _spread(values: Array) -> float:
    """Return how far apart integers lie; other values count as infinitely far."""
    if values.dtype.kind not in "iu" or not len(values):
        return np.inf
    return int(values.max()) - int(values.min())


def _factorize_compact(values: Array) -> tuple[Ints, Array] | None:
    """Use a table with a slot for each possible integer, if that is affordable."""
    if values.dtype.kind not in "iu" or not len(values):
        return None
    low, high = values.min(), values.max()
    if (spread := int(high) - int(low)) >= 4 * len(values) + 2**16:
        return None
    codes = np.subtract(values, low, dtype=np.int64, casting="unsafe")
    used = np.zeros(spread + 1, dtype=bool)
    used[codes] = True
    if not used.all():
        slots = used.cumsum() - 1
        for part in blocks(len(codes), 2**16):  # in place, to spare memory
            codes[part] = slots.take(codes[part])
    return codes, np.flatnonzero(used).astype(values.dtype) + low


def _distinct(column: Column) -> tuple[Ints, Array]:
    """Return codes and the values that they stand for, in any order."""
    if isinstance(column, np.ndarray):
        if column.dtype.kind != "O" or set(map(type, column)) == {str}:
            return factorize(column)
        return np.arange(len(column)), column
    if column.dtype.is_integer() and (compact := _factorize_compact(to_numpy(column))):
        return compact
    # The dataframe's own hash table beats sorting.
    native = column.to_native()
    if column.implementation.is_pandas_like():
        try:
            codes, distinct = native.factorize()
        except TypeError:  # lists and the like, which the caller refuses by name
            return np.arange(len(column)), to_numpy(column)
        return codes, np.asarray(distinct)
    if column.implementation.is_pyarrow():
        if hasattr(native.type, "value_type"):  # may hold unused categories
            native = native.cast(native.type.value_type)
        encoded = native.dictionary_encode().combine_chunks()
        distinct = encoded.dictionary.to_numpy(zero_copy_only=False)
        return encoded.indices.to_numpy().astype(np.int64), distinct
    if column.dtype in (nw.String, nw.Categorical, nw.Enum):
        return _distinct_polars_text(native)
    distinct = native.unique()
    codes = native.replace_strict(distinct, np.arange(len(distinct)))
    return codes.to_numpy().astype(np.int64, copy=False), distinct.to_numpy()


def _distinct_polars_text(series: Any) -> tuple[Ints, Array]:
    """Code text as categories, which hashes each row once instead of twice."""
    pl = nw.dependencies.get_polars()
    if series.dtype == pl.String:
        # From polars 1.32 categories are shared by all columns, unless named.
        private = [pl.Categories.random()] if hasattr(pl, "Categories") else []
        series = series.cast(pl.Categorical(*private))
    codes, used = factorize(series.to_physical().to_numpy())
    examples = np.empty(len(used), dtype=np.int64)
    examples[codes] = np.arange(len(codes))
    return codes, series.gather(examples).cast(pl.String).to_numpy()


def _normalize(values: Array, name: str) -> Array:
    """Return ids as integers or strings, refusing anything else."""
    if values.dtype.kind == "i":
        return values.astype(np.int64, copy=False)
    if values.dtype.kind == "f":
        exact = np.abs(values) < 2.0 ** (np.finfo(values.dtype).nmant + 1)
        wrong = ~exact | (values != np.floor(values))
        if wrong.any():
            raise ValueError(
                f"{name} holds the float {values[wrong][0]}, which is not an exact "
                "whole number. Ids must be integers or strings; load them as such."
            )
        return values.astype(np.int64)
    listed = values.tolist()
    types = set(map(type, listed))
    if values.dtype.kind not in "mM" and bool not in types:
        if types <= {str}:
            return np.array(listed, dtype=object)
        if all(issubclass(kind, str) for kind in types):
            return np.array(list(map(str.__str__, listed)), dtype=object)
        if all(issubclass(kind, Real) for kind in types):
            if not all(issubclass(kind, Integral) for kind in types):
                floats = [value for value in listed if not isinstance(value, Integral)]
                _normalize(np.array(floats), name)  # raises unless they are exact
            whole = listed if types == {int} else list(map(int, listed))
            try:
                return np.array(whole, dtype=np.int64)
            except OverflowError:
                return np.array(whole, dtype=object)
    examples = {type(value).__name__: value for value in values[::-1]}
    raise ValueError(
        f"{name} must hold only integers or only strings, got "
        + " and ".join(f"{value!r:.80} ({kind})" for kind, value in examples.items())
        + ". Convert it to one of the two, with one id per row."
    )


def locate(ids: Array, known: Array, role: str) -> Ints:
    """Return the position of each id among the distinct `known` ones, or -1."""
    if not len(ids) or not len(known):
        return np.full(len(ids), -1)
    if len(ids) == len(known) and np.array_equal(ids, known):
        return np.arange(len(ids))
    check_same_type(ids, known, role)
    if ids.dtype.kind == "O" or known.dtype.kind == "O":
        return _look_up(ids, known)
    order = np.argsort(known, kind="stable")  # one pass if they are sorted
    found = order[np.searchsorted(known[order], ids).clip(max=len(known) - 1)]
    return np.where(known[found] == ids, found, -1)


def values_of(ids: Array, known: Array, values: Array, role: str) -> Array:
    """Return each id's value, from one per `known` id; 0 if it is not among them."""
    return np.append(values, values.dtype.type(0))[locate(ids, known, role)]


def union(first: Array, second: Array, role: str) -> Array:
    """Return the sorted ids that are in either of two sorted arrays."""
    new = second[locate(second, first, role) < 0]
    return np.sort(np.concatenate([first, new])) if len(new) else first


def _look_up(values: Array, known: Array) -> Ints:
    position = dict(zip(known.tolist(), range(len(known)), strict=True))
    found = map(position.get, values.tolist(), repeat(-1))
    return np.fromiter(found, dtype=np.int64, count=len(values))


def check_same_type(first: Array, second: Array, role: str) -> None:
    """Raise if one of two non-empty arrays of ids has strings and one integers."""
    one, other = first.item(0), second.item(0)
    if isinstance(one, str) != isinstance(other, str):
        text, number = (one, other) if isinstance(one, str) else (other, one)
        raise ValueError(
            f"The {role} ids are strings (str) such as {text!r} on one side and "
            f"integers (int) such as {number!r} on the other, so none can match. "
            "Convert both to the same type."
        )


def scramble(values: Array) -> Array:
    """Map 64-bit values to well-mixed ones (the SplitMix64 finaliser)."""
    mixed = values.view(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    mixed ^= mixed >> np.uint64(31)
    return mixed


def hash_with(hashes: Array, values: Array) -> Array:
    """Mix a number into each hash."""
    # Adding zero turns -0.0 into 0.0.
    return scramble(hashes ^ np.add(values, 0.0, dtype=np.float64).view(np.uint64))


def hash_ids(ids: Array) -> Array:
    """Hash ids to 64 bits, the same in every process."""
    if ids.dtype.kind == "O" and len(ids) and not isinstance(ids[0], str):
        return scramble((ids % 2**64).astype(np.uint64))
    if ids.dtype.kind == "O":
        checksums = map(zlib.crc32, map(str.encode, map(repr, ids)))
        ids = np.fromiter(checksums, dtype=np.int64, count=len(ids))
    return scramble(ids.astype(np.int64))
