"""Ordered histories, as sequence models get them."""

from collections.abc import Iterable, Iterator, Sequence
from numbers import Integral
from typing import Any, overload

import numpy as np

from sklearn_receval._utils.checks import check_int
from sklearn_receval._utils.groups import bounds_of, ranges
from sklearn_receval._utils.typing import Array, Ints


class Sequences(Sequence[Ints]):
    """A sequence of 1-D arrays of item numbers, each with its oldest item first.

    A sequence model gets it in `fit` and `predict`. An item's number is its position
    among the sorted ids of training and of the catalogue. A slice, or an array of
    positions, gives `Sequences` again. In `predict` the arrays share their memory, and
    so are read-only.

    Parameters
    ----------
    sequences : iterable of array-like
        The item numbers of each sequence.
    n_items : int
        The number of items, which are numbered from 0.

    Attributes
    ----------
    n_items : int
        The number of items.
    lengths : ndarray
        Each sequence's number of items.

    Examples
    --------
    >>> from sklearn_receval import Sequences
    >>> sequences = Sequences([[4, 0, 2], [3]], n_items=5)
    >>> sequences[0]
    array([4, 0, 2])
    >>> sequences.padded(2)
    array([[ 0,  2],
           [-1,  3]])
    """

    def __init__(self, sequences: Iterable[Any], n_items: int) -> None:
        arrays = [np.asarray(sequence, dtype=np.int64) for sequence in sequences]
        bounds = bounds_of(np.array(list(map(len, arrays)), dtype=np.int64))
        self._items: Ints = np.concatenate([np.zeros(0, np.int64), *arrays])
        self._starts, self._stops = bounds[:-1], bounds[1:]
        self.n_items = check_int("n_items", n_items, low=0)

    @classmethod
    def _of_ranges(
        cls, items: Ints, starts: Ints, stops: Ints, n_items: int
    ) -> "Sequences":
        """Make a sequence of each range of `items`, at no cost; ranges may overlap."""
        sequences = cls.__new__(cls)
        sequences._items, sequences.n_items = items, n_items
        sequences._starts, sequences._stops = starts, stops
        return sequences

    @property
    def lengths(self) -> Ints:
        """Each sequence's number of items."""
        return self._stops - self._starts

    def __len__(self) -> int:
        return len(self._starts)

    @overload
    def __getitem__(self, index: int) -> Ints: ...

    @overload
    def __getitem__(self, index: slice | Array | list[int]) -> "Sequences": ...

    def __getitem__(self, index: Any) -> "Ints | Sequences":
        starts, stops = self._starts[index], self._stops[index]
        if isinstance(starts, Integral):
            return self._items[starts:stops]
        return self._of_ranges(self._items, starts, stops, self.n_items)

    def __iter__(self) -> Iterator[Ints]:
        spans = map(slice, self._starts.tolist(), self._stops.tolist())
        return map(self._items.__getitem__, spans)

    def __repr__(self) -> str:
        return f"<Sequences: {len(self):,} over {self.n_items:,} items>"

    def padded(self, length: int, fill: int = -1) -> Ints:
        """Return the last items of each sequence as one array, padded on the left.

        Parameters
        ----------
        length : int
            How many items to keep of each sequence.
        fill : int, default=-1
            What stands before a shorter sequence.

        Returns
        -------
        ndarray of shape (n_sequences, length)
            A new array, whose last column has each sequence's latest item.
        """
        length = check_int("length", length, low=1)
        sizes = self.lengths.clip(max=length)
        padded = np.full((len(self), length), fill, dtype=np.int64)
        is_filled = np.arange(length, 0, -1) <= sizes[:, np.newaxis]
        padded[is_filled] = self._items[ranges(self._stops - sizes, sizes)]
        return padded
