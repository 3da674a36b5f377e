"""Bandit policies.

A policy's rule reads tallies with one row per run, so the same lines serve one live
policy and the many runs of a simulation.
"""

from abc import ABC, abstractmethod
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.random import RandomState
from sklearn.base import BaseEstimator, clone
from sklearn.utils import check_random_state

from sklearn_receval._utils.checks import check_int, check_real
from sklearn_receval._utils.typing import Floats, Ints


class Policy(BaseEstimator, ABC):  # type: ignore[misc]
    """A policy that plays the arm with the highest score, breaking ties at random."""

    _needs_unit_rewards = True

    def __init__(self, n_arms: int, *, random_state: Any = None) -> None:
        self.n_arms = n_arms
        self.random_state = random_state

    def select(self) -> int:
        """Return the arm to play next, from 0 to ``n_arms - 1``."""
        self._start()
        return int(self._choose(self.counts_[None], self.totals_[None], self._rng)[0])

    def update(self, arm: int, reward: float) -> Self:
        """Learn that playing `arm` earned `reward`, and return the policy."""
        self._start()
        arm = check_arm("arm", arm, self.n_arms)
        if isinstance(reward, bool | np.bool_):
            reward = float(reward)
        reward = check_real("reward", reward)
        if self._needs_unit_rewards and not 0 <= reward <= 1:
            raise ValueError(
                f"{type(self).__name__} needs rewards from 0 to 1, got {reward!r}. "
                "Scale them, or use EpsilonGreedy."
            )
        self.counts_[arm] += 1
        self.totals_[arm] += reward
        return self

    def set_params(self, **params: Any) -> Self:
        """Set parameters, and forget what was learnt."""
        super().set_params(**params)
        for name in ("counts_", "totals_"):
            self.__dict__.pop(name, None)
        return self

    def _start(self) -> None:
        if not hasattr(self, "counts_"):
            n_arms = check_int("n_arms", self.n_arms, low=1)
            self._rng = check_random_state(self.random_state)
            self.totals_ = np.zeros(n_arms)
            self.counts_ = np.zeros(n_arms, dtype=np.int64)

    def _choose(self, counts: Ints, totals: Floats, rng: RandomState) -> Ints:
        scores = self._score(counts, totals, rng)
        best = scores == scores.max(axis=1, keepdims=True)
        arms: Ints = (best + rng.random_sample(best.shape)).argmax(axis=1)
        return arms

    @abstractmethod
    def _score(self, counts: Ints, totals: Floats, rng: RandomState) -> Floats:
        """Score each arm (column) in each run (row)."""


class EpsilonGreedy(Policy):
    """Play the arm with the best mean so far, but sometimes a random one.

    An arm that was never played counts as the best. Rewards are any finite numbers.

    Parameters
    ----------
    n_arms : int
        The number of arms.
    epsilon : float, default=0.1
        The chance of drawing from all arms evenly.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Attributes
    ----------
    counts_, totals_ : ndarray of shape (n_arms,)
        Each arm's number of plays and sum of rewards.

    Examples
    --------
    >>> from sklearn_receval.online import EpsilonGreedy
    >>> EpsilonGreedy(2, epsilon=0).update(0, 3.5).update(1, 12.0).select()
    1
    """

    _needs_unit_rewards = False

    def __init__(
        self, n_arms: int, *, epsilon: float = 0.1, random_state: Any = None
    ) -> None:
        super().__init__(n_arms, random_state=random_state)
        self.epsilon = epsilon

    def _score(self, counts: Ints, totals: Floats, rng: RandomState) -> Floats:
        if not 0 <= check_real("epsilon", self.epsilon) <= 1:
            raise ValueError(f"epsilon must be from 0 to 1, got {self.epsilon!r}.")
        means = np.where(counts, totals / np.maximum(counts, 1), np.inf)
        explores = rng.random_sample((len(counts), 1)) < self.epsilon
        return np.where(explores, 0.0, means)


class UCB1(Policy):
    """Play each arm once, then the highest ``mean + sqrt(2 * ln(t) / plays)``.

    `t` counts the plays of all arms. Rewards lie from 0 to 1.

    Parameters
    ----------
    n_arms : int
        The number of arms.
    random_state : int, RandomState or None, default=None
        Seeds the choice between tied arms.

    Attributes
    ----------
    counts_, totals_ : ndarray of shape (n_arms,)
        Each arm's number of plays and sum of rewards.

    Examples
    --------
    >>> from sklearn_receval.online import UCB1
    >>> UCB1(3).update(0, 1).update(1, 0).select()
    2
    """

    def _score(self, counts: Ints, totals: Floats, rng: RandomState) -> Floats:
        plays = np.maximum(counts, 1)
        steps = np.maximum(counts.sum(axis=1, keepdims=True), 1)
        bounds = totals / plays + np.sqrt(2 * np.log(steps) / plays)
        return np.where(counts, bounds, np.inf)


class ThompsonSampling(Policy):
    """Play each arm as often as it is likely to be the best.

    Each arm's rate has a Beta posterior, from a uniform prior. Rewards lie from 0 to
    1; a fraction counts as that share of a success.

    Parameters
    ----------
    n_arms : int
        The number of arms.
    random_state : int, RandomState or None, default=None
        Seeds the draws.

    Attributes
    ----------
    counts_, totals_ : ndarray of shape (n_arms,)
        Each arm's number of plays and sum of rewards.

    Examples
    --------
    >>> from sklearn_receval.online import ThompsonSampling
    >>> policy = ThompsonSampling(2, random_state=0)
    >>> for _ in range(100):
    ...     arm = policy.select()
    ...     policy = policy.update(arm, reward=arm == 1)
    >>> int(policy.counts_.argmax())
    1
    """

    def _score(self, counts: Ints, totals: Floats, rng: RandomState) -> Floats:
        return np.asarray(rng.beta(1 + totals, 1 + counts - totals))


def check_arm(name: str, arm: Any, n_arms: int) -> int:
    """Return `arm` if it numbers one of the arms."""
    if not isinstance(arm, Integral) or not 0 <= int(arm) < n_arms:
        raise ValueError(
            f"{name} must be an integer from 0 to {n_arms - 1}, got {arm!r}."
        )
    return int(arm)


def fresh_copy(policy: Any) -> Any:
    """Clone a policy, or deep-copy one that has no ``get_params``."""
    methods = all(hasattr(policy, name) for name in ("select", "update"))
    if isinstance(policy, type) or not methods:
        raise TypeError(
            "policy must be an object with select() and update(arm, reward), such as "
            f"ThompsonSampling(n_arms=3), got {policy!r}."
        )
    return clone(policy, safe=False)
