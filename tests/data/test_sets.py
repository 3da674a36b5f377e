import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from scipy import sparse

from sklearn_receval._data.matrices import from_sparse
from sklearn_receval._data.sets import ItemSets

SHAPE = (4, 5)
MASKS = hnp.arrays(bool, SHAPE)


def sets_of(mask):
    return ItemSets.from_pairs(*np.nonzero(mask), SHAPE)


def check(sets, mask):
    assert sets.shape == mask.shape
    assert [sets.rows.tolist(), sets.items.tolist()] == np.argwhere(mask).T.tolist()


@given(MASKS, MASKS, st.permutations(range(5)), st.lists(st.integers(-1, 3)))
def test_sets_behave_like_a_dense_mask(a, b, renaming, rows):
    sets, rows = sets_of(a), np.array(rows, dtype=int)
    check(sets, a)
    check(sets[1:3], a[1:3])
    check(sets | sets_of(b), a | b)
    check(sets.keep(b[a]), a & b)
    check(sets.narrow(3), a[:, :3])
    check(sets.take(rows), a[rows] & (rows >= 0)[:, None])
    check(sets.recode(np.array(renaming), 5), a[:, np.argsort(renaming)])
    assert sets.within(sets_of(b)).tolist() == b[a].tolist()
    assert sets.total(b[a]).tolist() == (a & b).sum(axis=1).tolist()
    entries = np.where(a, a.cumsum().reshape(SHAPE) - 1, -1)
    assert sets.find(*np.nonzero(b)).tolist() == entries[b].tolist()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 4), st.integers(1, 9))))
def test_a_repeated_pair_keeps_its_largest_value(triples):
    rows, items, values = np.array(triples, dtype=int).reshape(-1, 3).T
    dense = np.zeros(SHAPE, dtype=int)
    np.maximum.at(dense, (rows, items), values)
    sets, largest = ItemSets.with_largest(rows, items, values, SHAPE)
    check(sets, dense > 0)
    check(ItemSets.from_pairs(rows, items, SHAPE), dense > 0)
    assert largest.tolist() == dense[dense > 0].tolist()


@pytest.mark.parametrize(
    "form", [np.asarray, sparse.csr_matrix, sparse.csc_array, sparse.coo_array]
)
@given(dense=hnp.arrays(int, SHAPE, elements=st.integers(-1, 2)))
def test_from_sparse(form, dense):
    X, y = from_sparse(form(dense))
    assert X.tolist() == np.argwhere(dense).tolist()
    assert y.tolist() == dense[dense != 0].tolist()


def test_from_sparse_with_stored_zeros_and_repeats_in_disorder():
    matrix = sparse.csr_array(([1, 0, 2, 4], [2, 1, 0, 2], [0, 4]), shape=(1, 3))
    X, y = from_sparse(matrix)
    assert (X.tolist(), y.tolist()) == ([[0, 0], [0, 2]], [2, 5])
    assert matrix.indices.tolist() == [2, 1, 0, 2]


def test_from_sparse_names_a_nan():
    with pytest.raises(ValueError, match="nan for user 0 and item 1"):
        from_sparse(np.array([[1, np.nan]]))
