from functools import partial

import numpy as np
import pandas as pd
import pytest

from sklearn_receval.online import UCB1, ab_test, policy_value, replay

ARM, NUMBER = [0, 1, 0, 1, 0, 1], [0.1, 0.5, 0.3, 0.9, 0.4, 0.6]
CALLS = [
    (
        partial(ab_test, control=0),
        {"outcome": NUMBER, "variant": ARM, "unit": range(6), "covariate": range(6)},
    ),
    (partial(replay, UCB1(2, random_state=0)), {"actions": ARM, "rewards": NUMBER}),
    (
        partial(policy_value, method="dr"),
        {"rewards": ARM, "unit": ARM}
        | dict.fromkeys(["logged_propensity", "target_propensity"], NUMBER)
        | dict.fromkeys(["logged_estimate", "target_estimate"], NUMBER),
    ),
]


@pytest.mark.parametrize(("call", "columns"), CALLS)
def test_a_column_in_another_order(call, columns):
    log = dict(pd.DataFrame(columns, index=list("fbdace")))
    assert repr(call(**log)) == repr(call(**{n: np.array(c) for n, c in log.items()}))
    for name in log:
        with pytest.raises(ValueError, match=f"{name}.* another order"):
            call(**log | {name: log[name].sort_index()})


def test_the_outcome_need_not_have_labels():
    arm, unit = pd.Series(ARM), pd.Series(range(6))
    with pytest.raises(ValueError, match="unit has the labels of variant"):
        ab_test(NUMBER, arm, control=0, unit=unit[::-1])
