"""Per-user values of row metrics, as evaluations put them together."""

import numpy as np
import pytest

from sklearn_receval.metrics._rows import PerUser, Rows
from sklearn_receval.metrics._spec import parse_spec


@pytest.mark.parametrize("n_blocks", [1, 2])
@pytest.mark.parametrize(
    ("spec", "expected"),
    [("rmse", ((1 + 3 * 9 + 4 * 4) / 8) ** 0.5), ("mae(average=user)", 13 / 6)],
)
def test_blocks_whose_last_user_has_no_rows(spec, expected, n_blocks):
    errors, weights = np.array([[1.0, 3, 2], [1, 3, 4]])
    rows = Rows(np.array([0, 0, 1]), np.zeros(3), errors, weights, n_users=3)
    stacked = PerUser.stack([parse_spec(spec).compute(rows)] * n_blocks)
    assert np.isnan(stacked.values).tolist() == [False, False, True] * n_blocks
    assert stacked.figure == pytest.approx(expected)
