"""How many units an A/B test needs."""

import math

from scipy import stats

from sklearn_receval._utils.checks import check_confidence, check_int, check_real


def sample_size(
    baseline: float,
    lift: float,
    *,
    std: float | None = None,
    power: float = 0.8,
    confidence: float = 0.95,
    n_treatments: int = 1,
    correlation: float = 0.0,
) -> int:
    """Return the units per arm with which `ab_test` detects a lift.

    Parameters
    ----------
    baseline : float
        The control's mean outcome.
    lift : float
        The smallest relative change worth detecting: 0.05 is 5%.
    std : float, optional
        The outcome's standard deviation between units. Without it, each unit has one
        outcome of 0 or 1 and `baseline` is the rate.
    power : float, default=0.8
        The chance of detecting that lift.
    confidence : float, default=0.95
        As in `ab_test`, which is two-sided.
    n_treatments : int, default=1
        The arms besides the control. Each keeps its power under Holm's correction.
    correlation : float, default=0
        Of the outcome with the covariate that `ab_test` will be given.

    Returns
    -------
    int
        The size of each arm, the control included.

    Examples
    --------
    >>> from sklearn_receval.online import sample_size
    >>> sample_size(0.10, lift=0.05)
    57761
    >>> sample_size(20.0, lift=0.25, std=10.0)
    64
    """
    baseline, lift = check_real("baseline", baseline), check_real("lift", lift)
    level = 1 - check_confidence(confidence)
    level /= check_int("n_treatments", n_treatments, low=1)
    if not level < check_real("power", power) < 1:
        raise ValueError(f"power must lie between {level:g} and 1, got {power!r}.")
    if not abs(check_real("correlation", correlation)) < 1:
        raise ValueError(f"correlation must lie between -1 and 1, got {correlation!r}.")
    difference = abs(baseline) * lift
    if std is not None:
        spread = math.sqrt(2) * check_real("std", std, low=0, strict=True)
    else:
        rates = baseline, baseline + difference
        if not all(0 < rate < 1 for rate in rates):
            raise ValueError(
                f"The rates {rates[0]:g} and, with the lift, {rates[1]:g} must lie "
                "between 0 and 1. If the outcome is not a rate, give its std."
            )
        spread = math.sqrt(sum(rate * (1 - rate) for rate in rates))
    if abs(difference) <= 1e-12 * spread:
        raise ValueError(
            f"lift={lift!r} on baseline={baseline!r} is no change that a test could "
            "detect. Give the smallest lift that matters, as in 0.05 for 5%."
        )
    z_level, z_power = stats.norm.isf(level / 2), stats.norm.ppf(power)
    size = ((z_level + z_power) * spread / difference) ** 2 * (1 - correlation**2)
    # The added term pays for estimating the variance: a t test, not a z test.
    return max(math.ceil(size + z_level**2 / 4), 2)
