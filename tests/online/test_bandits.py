import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.base import clone

from sklearn_receval.online import (
    UCB1,
    EpsilonGreedy,
    ThompsonSampling,
    replay,
    simulate,
)

POLICIES = [EpsilonGreedy, UCB1, ThompsonSampling]
RATES = np.array([0.2, 0.5, 0.7])


class Cycle:
    def __init__(self, *arms):
        self.arms, self.step = arms, 0

    def select(self):
        return self.arms[self.step % len(self.arms)]

    def update(self, arm, reward):
        self.step += 1


def taught(policy, *rewards_by_arm):
    for arm, rewards in enumerate(rewards_by_arm):
        for reward in rewards:
            policy.update(arm, reward)
    return policy


def shares(policy):
    return np.bincount([policy.select() for _ in range(4000)], minlength=2) / 4000


def test_epsilon_greedy_explores_evenly():
    policy = taught(EpsilonGreedy(3, epsilon=0.3, random_state=0), [-5], [-1], [-2])
    assert shares(policy) == pytest.approx([0.1, 0.8, 0.1], abs=0.02)


def test_ucb1_switches_where_its_bounds_cross():
    edge = np.sqrt(2 * np.log(5)) - np.sqrt(2 * np.log(5) / 4)
    assert taught(UCB1(2), [0], [edge - 1e-6] * 4).select() == 0
    assert taught(UCB1(2), [0], [edge + 1e-6] * 4).select() == 1


def test_thompson_plays_an_arm_as_often_as_it_may_be_best():
    policy = taught(ThompsonSampling(2, random_state=0), [1, 0, 0], [1, 1, 0])
    chance = stats.beta(3, 2).expect(stats.beta(2, 3).cdf)
    assert shares(policy)[1] == pytest.approx(chance, abs=0.02)


@pytest.mark.parametrize("make", POLICIES)
def test_policies_are_seeded_estimators_with_no_favourite_arm(make):
    policy = make(3, random_state=0)
    first = shares(policy)
    assert first == pytest.approx([1 / 3] * 3, abs=0.03)
    policy.update(np.int64(1), np.True_)
    assert (shares(clone(policy)) == first).all()
    assert (shares(pickle.loads(pickle.dumps(policy))) == shares(policy)).all()
    assert policy.set_params(n_arms=2).update(0, 1).counts_.tolist() == [1, 0]


@pytest.mark.parametrize("make", [UCB1, ThompsonSampling])
def test_regret_grows_more_slowly_than_the_even_splits(make):
    result = simulate(make(3), RATES, n_steps=4000, n_runs=30, random_state=0)
    quarters = np.diff(result.regret[999::1000], prepend=0)
    assert quarters[-1] < quarters[0] / 3 < result.even_regret[999] / 10
    assert result.reward[-1] + result.regret[-1] == pytest.approx(2800, rel=0.01)
    assert result.shares[2] > 0.9


@pytest.mark.parametrize("make", POLICIES)
def test_all_runs_at_once_play_as_select_and_update_do(make):
    options = {"rates": RATES, "n_steps": 150, "random_state": 0}
    together = simulate(make(3), n_runs=1000, **options)
    in_turn = simulate(type("Subclass", (make,), {})(3), n_runs=60, **options)
    low, high = together.regret_band[:, -1]
    assert in_turn.regret[-1] == pytest.approx(
        together.regret[-1], abs=(high - low) / 8
    )


def test_taking_turns_is_the_even_split():
    policy = Cycle(0, 1, 2)
    result = simulate(policy, RATES, n_steps=300, random_state=0)
    assert result.regret[2::3] == pytest.approx(result.even_regret[2::3])
    assert result.reward[-1] == pytest.approx(result.even_reward[-1], rel=0.02)
    assert policy.step == 0


def test_both_seeds_count_and_the_policy_is_left_alone():
    def regret(own, shared):
        policy = ThompsonSampling(3, random_state=own)
        result = simulate(policy, RATES, n_steps=30, random_state=shared)
        assert not hasattr(policy, "counts_")
        return tuple(result.regret)

    seeds = list(itertools.product([None, 0, 1], [0, 1])) * 2
    assert len(set(itertools.starmap(regret, seeds))) == 6


@pytest.mark.parametrize("make", POLICIES)
def test_replay_agrees_with_playing_live(make):
    rng = np.random.default_rng(0)
    earned = []
    for seed, actions in enumerate(rng.integers(3, size=(60, 450))):
        clicks = rng.random(450) < RATES[actions]
        result = replay(make(3, random_state=seed), actions, clicks)
        assert result.value == clicks[result.kept].mean()
        earned.append(clicks[result.kept[:100]].sum())
    live = simulate(make(3), RATES, n_steps=100, n_runs=2000, random_state=0)
    assert np.mean(earned) == pytest.approx(live.reward[-1], abs=3 * stats.sem(earned))


def test_replay_by_hand():
    result = replay(Cycle(0, 1), [1, 0, 0, 1, 0, 0], [9, 1, 9, 2, 6, 9])
    assert result.kept.tolist() == [1, 3, 4]
    assert str(result) == "Mean reward 3 on the 3 events kept of 6"


def test_replay_takes_open_bandits_random_log_and_refuses_the_other(data_path):
    log = pd.read_csv(data_path("obd/random_men.csv"))
    result = replay(Cycle(11), log.item_id, log.click)
    assert result.n_kept == (log.item_id == 11).sum()
    assert result.value == log.click[log.item_id == 11].mean()
    log = pd.read_csv(data_path("obd/bts_men.csv"))
    with pytest.raises(ValueError, match="not uniformly random"):
        replay(UCB1(34), log.item_id, log.click)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: UCB1(0).select(), "n_arms must"),
        (lambda: UCB1(2).update(-1, 1), "from 0 to 1, got -1"),
        (lambda: UCB1(2).update("a", 1), "arm must be an integer"),
        (lambda: UCB1(2).update(0, 5), "rewards from 0 to 1"),
        (lambda: ThompsonSampling(2).update(0, -1), "rewards from 0 to 1"),
        (lambda: EpsilonGreedy(2).update(0, np.nan), "reward must be a finite"),
        (lambda: EpsilonGreedy(2, epsilon=10).select(), "epsilon must"),
        (lambda: simulate(UCB1, RATES), "policy must be an object"),
        (lambda: simulate(UCB1(2), RATES), "3 values for n_arms=2"),
        (lambda: simulate(UCB1(2), [0.5, 2]), "rates is 2.0 in row 1"),
        (lambda: simulate(UCB1(2), []), "rates is empty"),
        (lambda: simulate(UCB1(3), RATES, n_steps=0), "n_steps must"),
        (lambda: simulate(UCB1(3), RATES, n_steps=10**9), "lower one"),
        (lambda: simulate(Cycle(-1), RATES), "result of select"),
        (lambda: replay(UCB1(2), [], []), "rewards is empty"),
        (lambda: replay(UCB1(2), [1, 2], [0, 0]), "actions is 2.0 in row 1"),
        (lambda: replay(UCB1(2), [0.5], [0]), "number the arms"),
        (lambda: replay(UCB1(2), [0] * 50 + [1] * 50, [0] * 100), "time order"),
        (lambda: replay(EpsilonGreedy(99, random_state=0), [0], [1]), "log more"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()
