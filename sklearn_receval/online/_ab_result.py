"""The result of an A/B test, and its verdict in words."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

from sklearn_receval._utils.statistics import Estimate

#: Strict, because the check runs on every test and an alarm voids the result.
SAMPLE_RATIO_LEVEL = 0.001


class Effect(NamedTuple):
    """One treatment against the control; see `ABTestResult`."""

    difference: Estimate
    lift: Estimate
    p_value: float


@dataclass(frozen=True, repr=False)
class ABTestResult:
    """What `ab_test` found. Print it for a verdict.

    Attributes
    ----------
    control : label
        The arm that the others are compared with.
    sizes : dict
        Each arm's number of units (rows, without `unit`).
    means : dict
        Each arm's mean outcome per row, adjusted if there was a covariate.
    effects : dict
        Each treatment's `difference`, `lift` and `p_value`. With a single treatment
        they are attributes of the result too.
    sample_ratio_p_value : float
        Chi-square test of `sizes` against the expected shares.
    confidence : float
        The level of the intervals and the verdict.

    Examples
    --------
    >>> from sklearn_receval.online import ab_test
    >>> result = ab_test([1, 2, 3, 2, 4, 6], list("aaabbb"), control="a")
    >>> result.means, result.effects["b"].lift.value
    ({'a': 2.0, 'b': 4.0}, 1.0)
    """

    control: Any
    sizes: dict[Any, int]
    means: dict[Any, float]
    effects: dict[Any, Effect]
    sample_ratio_p_value: float
    confidence: float

    @property
    def difference(self) -> Estimate:
        """The treatment's mean minus the control's, as (value, low, high)."""
        return self._only_effect("difference").difference

    @property
    def lift(self) -> Estimate:
        """The difference over the size of the control's mean, as (value, low, high)."""
        return self._only_effect("lift").lift

    @property
    def p_value(self) -> float:
        """Welch's two-sided p-value; in `effects`, Holm-adjusted over treatments."""
        return self._only_effect("p_value").p_value

    @property
    def broken_assignment(self) -> bool:
        """Whether the arms' sizes are too far from the expected shares to trust."""
        return self.sample_ratio_p_value < SAMPLE_RATIO_LEVEL

    def _only_effect(self, name: str) -> Effect:
        first, *others = self.effects
        if others:
            raise AttributeError(
                f"There are {len(self.effects)} treatments, each with its own {name}. "
                f"Name one, as in result.effects[{first!r}].{name}."
            )
        return self.effects[first]

    def __repr__(self) -> str:
        # Labels go through repr, which escapes control characters.
        lines = [
            f"{arm!r}{' (control)' if arm == self.control else ''}: "
            f"{size:,} units, mean {self.means[arm]:.5g}"
            for arm, size in self.sizes.items()
        ]
        if self.broken_assignment:
            return "\n".join(
                [
                    *lines,
                    "No verdict: the assignment looks broken. The arms' sizes don't "
                    f"fit the expected shares (p = {self.sample_ratio_p_value:.2g}).",
                    "Find the lost units, or give expected_shares if the split was "
                    "meant to be uneven.",
                ]
            )
        return "\n".join([*lines, *map(self._verdict, self.effects)])

    def _verdict(self, arm: Any) -> str:
        difference, lift, p_value = self.effects[arm]
        if p_value < 1 - self.confidence:
            relation = "higher than" if difference.value > 0 else "lower than"
        else:
            relation = "not clearly different from"
        adjusted = ", Holm-adjusted" if len(self.effects) > 1 else ""
        return (
            f"{arm!r} is {relation} {self.control!r} (p = {p_value:.2g}{adjusted}).\n"
            f"  difference {self._describe(difference, '+.3g')}\n"
            f"  lift {self._describe(lift, '+.1%')}"
        )

    def _describe(self, estimate: Estimate, style: str) -> str:
        if math.isinf(estimate.low):
            return "unknown: the control's mean may be 0"
        value, low, high = (format(number, style) for number in estimate)
        return f"{value}, {100 * self.confidence:g}% interval {low} to {high}"
