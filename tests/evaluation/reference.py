"""The protocol in plain Python: sets, dicts and a loop over the users."""

import math
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from sklearn_receval import OnePlusRandom
from tests.metrics import formulas
from tests.metrics.formulas import mean_or_nan, mean_over_ties, weighted_mean


class Refused(Exception):
    """The evaluation must fail, with a message that holds these words."""


class Row(NamedTuple):
    user: object
    item: object
    y: float = 1
    weight: float = 1


class Lists(dict):
    """Each user's listed items, where others are not candidates but plain misses."""


def items_by_user(pairs):
    return {u: {p[1] for p in pairs if p[0] == u} for u, *_ in pairs}


class Reference:
    """One evaluation.

    `candidates` is None, "test", a set of items, a dict of user to items, `Lists` or a
    `OnePlusRandom`. `train` and `given` hold pairs; `train` is None if unknown.
    """

    def __init__(
        self,
        users,
        rows,
        score,
        catalog,
        train,
        *,
        given=(),
        threshold=None,
        exclude_seen=None,
        candidates=None,
        cold_users="keep",
        item_features=None,
    ):
        self.users, self.score, self.candidates = users, score, candidates
        self.catalog, self.features = catalog, item_features
        self.trained = list(items_by_user(train or []).values())
        history = items_by_user([*(train or []), *given])
        self.history = {u: history.get(u, set()) for u in users}
        if train is None and (exclude_seen or cold_users == "drop"):
            raise Refused("can't apply without the users' history")

        self.tested = {row.user for row in rows}
        self.all_test_items = {row.item for row in rows}
        self.cold = {u for u in self.tested if train is not None and u not in history}
        self.present = self.tested - (self.cold if cold_users == "drop" else set())
        if not self.present:
            raise Refused("Every test user is cold")
        rows = [row for row in rows if row.user in self.present]
        self.rows = {u: [row for row in rows if row.user == u] for u in users}
        self.weights = [mean_or_nan(r.weight for r in self.rows[u]) for u in users]
        self.find_targets(threshold, exclude_seen)
        self.find_counts()

    def find_targets(self, threshold, exclude_seen):
        self.targets = {u: {} for u in self.users}
        for user, rows in self.rows.items():
            for row in sorted(rows, key=lambda row: row.y):
                if row.y > 0 if threshold is None else row.y >= threshold:
                    self.targets[user][row.item] = row.y
        n_targets = sum(map(len, self.targets.values()))
        self.n_seen = sum(
            len(self.history[u] & set(t)) for u, t in self.targets.items()
        )
        if self.candidates == "test":
            exclude_seen = False
        if exclude_seen is None and 20 * self.n_seen > n_targets:
            raise Refused("Choose exclude_seen=False")
        self.excluded = {
            u: set() if exclude_seen is False else self.history[u] for u in self.users
        }
        for user, targets in self.targets.items():
            for item in self.excluded[user]:
                targets.pop(item, None)
        self.scored = [u for u in self.users if self.targets[u]]
        if not self.scored:
            raise Refused("No user has a target")

    def pool(self, user):
        pool = self.catalog - self.history[user] - {r.item for r in self.rows[user]}
        if self.candidates.sampling == "popularity":
            return pool & set().union(*self.trained)
        return pool

    def offered(self, user):
        candidates, tested = self.candidates, {row.item for row in self.rows[user]}
        if candidates == "test":
            return tested
        if isinstance(candidates, OnePlusRandom):
            rest = self.catalog - self.history[user] - tested
            return rest | self.catalog & set(self.targets[user])
        if isinstance(candidates, dict):
            return set(candidates.get(user, ())) - self.excluded[user]
        return (candidates or self.catalog) - self.excluded[user]

    def find_counts(self):
        listless = {u for u in self.present if not self.offered(u)}
        n_targets = sum(map(len, self.targets.values()))
        n_missed = sum(len(set(self.targets[u]) - self.offered(u)) for u in self.scored)
        if isinstance(self.candidates, Lists):
            n_missed = 0
            if listless == self.present:
                raise Refused("No test user has a list")
        if n_missed == n_targets:
            raise Refused("No target is among the candidates")
        self.counts = {
            "test_users": len(self.users),
            "scored_users": len(self.scored),
            "cold_users": len(self.cold),
            "users_without_list": len(listless),
            "targets": n_targets,
            "seen_targets": self.n_seen,
            "unreachable_targets": n_missed,
        }
        self.n_warnings = len(self.cold | listless) > len(self.tested) / 2
        self.n_warnings += n_missed > n_targets / 2

    def is_blind(self, case):
        """Tell whether all orders of the test rows hold the same gains."""
        graded = case.name in ("dcg", "ndcg", "arhr", "r_score")
        graded &= ("gain", "binary") not in case.options
        return (self.candidates, case.targets) == ("test", "all") and all(
            self.offered(u) == set(self.targets[u])
            and (not graded or len(set(self.targets[u].values())) == 1)
            for u in self.scored
        )

    def measure(self, case):
        """Return the figure and the per-user values, if there are any."""
        if case.name in formulas.ROWS:
            rows = [
                [(r.y, self.score(u, r.item), r.weight) for r in self.rows[u]]
                for u in self.users
            ]
            return formulas.over_rows(case, rows)
        if case.name in formulas.EXPOSURE:
            lists = list(filter(None, (self.top(u, case.k) for u in self.users)))
            return formulas.EXPOSURE[case.name](lists, self.showable(), case.k), None
        values = [self.of_user(case, user) for user in self.users]
        return weighted_mean(values, self.weights), values

    def showable(self):
        """Return the items that coverage is a share of."""
        if isinstance(self.candidates, set):
            return self.candidates
        if self.candidates is None or isinstance(self.candidates, Lists):
            return self.catalog
        if self.candidates == "test":
            return self.catalog | self.all_test_items
        return self.catalog.union(*self.candidates.values())

    def top(self, user, k):
        items = self.offered(user) if self.targets[user] else []
        return sorted(items, key=lambda item: -self.score(user, item))[:k]

    def of_user(self, case, user):
        if case.name in formulas.LISTS:
            known = formulas.Known(self.trained, self.features)
            return formulas.LISTS[case.name](self.top(user, case.k), known)
        if isinstance(self.candidates, OnePlusRandom):
            return mean_or_nan(v for v in self.per_target(case, user) if v == v)
        return self.rank(case, user, self.offered(user), self.targets[user])

    def per_target(self, case, user):
        """Return each target's mean over all draws of its negatives."""
        pool = self.pool(user)
        draws = list(combinations(pool, min(self.candidates.n_negatives, len(pool))))
        return [
            fmean(
                self.rank(case, user, {*draw, i} & self.catalog, {i: y})
                for draw in draws
            )
            for i, y in sorted(self.targets[user].items())
        ]

    def rank(self, case, user, items, targets):
        if case.targets != "all":
            wanted, seen = case.targets == "repeat", self.history[user]
            targets = {i: y for i, y in targets.items() if (i in seen) == wanted}
        if not targets:
            return math.nan
        scored = [(self.score(user, item), targets.get(item)) for item in items]
        missed = [y for item, y in targets.items() if item not in items]
        return mean_over_ties(case, scored, missed)
