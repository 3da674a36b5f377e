"""Catch text ids that can't match because one table lost or gained zeros."""

import re

import numpy as np

from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._utils.typing import Array

_PADDED = re.compile(r"0*([0-9]+?)(?:\.0+)?")


def check_spelling(tested: Vocabulary, other: Vocabulary, source: str) -> None:
    """Raise if one side has ids such as 007 or 7.0, and the other only such as 7."""
    for padded, plain in (tested, other), (other, tested):
        bare = _bare_forms(padded.ids)
        if not bare or _bare_forms(plain.ids):
            continue
        forms = np.array(list(bare.values()), dtype=object)
        is_lost = (plain.find(forms) >= 0) & (padded.find(forms) < 0)
        if is_lost.any():
            pair = list(bare.items())[is_lost.argmax()]
            own, theirs = pair if padded is tested else pair[::-1]
            raise ValueError(
                f"The test rows have the {tested.role} {own!r} and {source} have "
                f"{theirs!r}, which are different ids. If one table lost or gained "
                "zeros, write the ids alike in both, as text."
            )


def without_padding(ids: Array) -> Array:
    """Write those of some sorted ids that are such as 007 or 7.0 as 7."""
    if not (bare := _bare_forms(ids)):
        return ids
    return np.array(list(map(bare.get, ids, ids)), dtype=object)


def _bare_forms(ids: Array) -> dict[str, str]:
    """Map the sorted text ids that are numbers with extra zeros to the bare number."""
    if not len(ids) or not isinstance(ids[0], str):
        return {}
    digits = ids[slice(*np.searchsorted(ids, ["0", ":"]))]
    if ".0" not in "".join(digits):  # then only those with a leading zero can be
        digits = digits[: np.searchsorted(digits, "1")]
    matches = filter(None, map(_PADDED.fullmatch, digits))
    return {match[0]: match[1] for match in matches if match[0] != match[1]}
