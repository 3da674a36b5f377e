"""A bandit policy on arms with known rates, beside an even split."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import RandomState
from sklearn.utils import check_random_state

from sklearn_receval._data.columns import refuse_rows
from sklearn_receval._utils.checks import check_int
from sklearn_receval._utils.typing import Floats, Ints
from sklearn_receval.online._inputs import read_floats
from sklearn_receval.online._policies import (
    UCB1,
    EpsilonGreedy,
    Policy,
    ThompsonSampling,
    check_arm,
    fresh_copy,
)

#: Runs times steps. Each takes about 32 bytes at the peak.
MAX_PLAYS = 10**8


@dataclass(frozen=True, repr=False, eq=False)
class Simulation:
    """What `simulate` found. Curves are cumulative, with one value per step.

    Attributes
    ----------
    name : str
        The policy's class name.
    reward : ndarray of shape (n_steps,)
        The reward earned, as a mean over the runs.
    regret : ndarray of shape (n_steps,)
        The best arm's rate minus the played arm's, summed, as a mean over the runs.
    regret_band : ndarray of shape (2, n_steps)
        The 5th and 95th percentiles of the runs' regret.
    even_reward, even_regret : ndarray of shape (n_steps,)
        The exact expectations of a test that splits traffic evenly throughout.
    shares : ndarray of shape (n_arms,)
        Each arm's share of all plays.

    Examples
    --------
    >>> from sklearn_receval.online import UCB1, simulate
    >>> simulate(UCB1(2), [0.25, 0.75], n_steps=4).even_regret
    array([0.25, 0.5 , 0.75, 1.  ])
    """

    name: str
    reward: Floats
    regret: Floats
    regret_band: Floats
    even_reward: Floats
    even_regret: Floats
    shares: Floats

    def __repr__(self) -> str:
        return (
            f"After {len(self.reward):,} steps\n"
            f"{self.name}: reward {self.reward[-1]:.1f}, regret {self.regret[-1]:.1f}\n"
            f"Even split: reward {self.even_reward[-1]:.1f}, "
            f"regret {self.even_regret[-1]:.1f}"
        )


def simulate(
    policy: Any,
    rates: Any,
    *,
    n_steps: int = 1000,
    n_runs: int = 100,
    random_state: Any = None,
) -> Simulation:
    """Play a policy against arms that pay 1 at known rates, and otherwise 0.

    Parameters
    ----------
    policy : object
        One of the policies here, or any object with ``select()`` and
        ``update(arm, reward)``. Each run plays a fresh copy.
    rates : array-like of shape (n_arms,)
        Each arm's chance of a reward.
    n_steps : int, default=1000
        The plays in a run.
    n_runs : int, default=100
        The runs to average. ``n_runs * n_steps`` is at most 100 million.
    random_state : int, RandomState or None, default=None
        Seeds the rewards. Together with the policy's own `random_state` parameter, if
        that is set, it also seeds each run's policy.

    Returns
    -------
    Simulation
        Draw it with `sklearn_receval.plot.SimulationDisplay`.

    Examples
    --------
    >>> from sklearn_receval.online import ThompsonSampling, simulate
    >>> simulate(ThompsonSampling(3), [0.1, 0.2, 0.3], random_state=0)
    After 1,000 steps
    ThompsonSampling: reward 2..., regret 1...
    Even split: reward 200.0, regret 100.0
    """
    policy = fresh_copy(policy)
    rates = read_floats(rates, "rates")
    refuse_rows((rates < 0) | (rates > 1), rates, "rates", "it must be from 0 to 1")
    if check_int("n_arms", getattr(policy, "n_arms", len(rates)), low=1) != len(rates):
        raise ValueError(
            f"rates has {len(rates)} values for n_arms={policy.n_arms}; give one each."
        )
    shape = check_int("n_steps", n_steps, low=1), check_int("n_runs", n_runs, low=1)
    if shape[0] * shape[1] > MAX_PLAYS:
        raise ValueError(
            f"n_steps={n_steps} times n_runs={n_runs} is over {MAX_PLAYS:,}; lower one."
        )
    # An arm pays when the step's luck is below its rate.
    rng = check_random_state(random_state)
    luck = rng.random_sample(shape)
    seeds = [rng.randint(2**31)]
    if getattr(policy, "random_state", None) is not None:
        seeds.append(check_random_state(policy.random_state).randint(2**31))
    # Not isinstance: a subclass may have its own select or update.
    built_in = type(policy) in (EpsilonGreedy, UCB1, ThompsonSampling)
    play = _play_together if built_in else _play_in_turn
    arms = play(policy, rates, luck, RandomState(seeds))

    reward = (luck < rates[arms]).mean(axis=1).cumsum()
    gaps = rates.max() - rates
    regret = gaps[arms].cumsum(axis=0, out=luck)
    steps = np.arange(1, n_steps + 1)
    return Simulation(
        name=type(policy).__name__,
        reward=reward,
        regret=regret.mean(axis=1),
        regret_band=np.percentile(regret, [5, 95], axis=1),
        even_reward=steps * rates.mean(),
        even_regret=steps * gaps.mean(),
        shares=np.bincount(arms.ravel(), minlength=len(rates)) / arms.size,
    )


def _play_together(
    policy: Policy, rates: Floats, luck: Floats, rng: RandomState
) -> Ints:
    """Return the arm played at each step (row) of each run, all runs at once."""
    arms = np.empty(luck.shape, dtype=np.int64)
    runs = np.arange(luck.shape[1])
    counts = np.zeros((len(runs), len(rates)), dtype=np.int64)
    totals = np.zeros(counts.shape)
    for step, draws in enumerate(luck):
        arms[step] = played = policy._choose(counts, totals, rng)
        counts[runs, played] += 1
        totals[runs, played] += draws < rates[played]
    return arms


def _play_in_turn(policy: Any, rates: Floats, luck: Floats, rng: RandomState) -> Ints:
    """Return the same for a policy that has only ``select`` and ``update``."""
    arms = np.empty(luck.shape, dtype=np.int64)
    for run, draws in enumerate(luck.T):
        player = fresh_copy(policy)
        if hasattr(player, "get_params") and "random_state" in player.get_params():
            player.set_params(random_state=rng.randint(2**31))
        for step, draw in enumerate(draws):
            arm = check_arm("The result of select()", player.select(), len(rates))
            player.update(arm, float(draw < rates[arm]))
            arms[step, run] = arm
    return arms
