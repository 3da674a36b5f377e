"""The result of a comparison."""

import warnings
from collections.abc import Hashable, Mapping
from functools import cached_property, reduce
from itertools import groupby
from typing import Any

import numpy as np

from sklearn_receval._comparison.leaderboard import Cell, Leaderboard
from sklearn_receval._comparison.significance import (
    Pair,
    Testing,
    all_pairs,
    check_name,
    linearize_difference,
)
from sklearn_receval._data.frames import export_frame
from sklearn_receval._data.ids import Vocabulary
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._evaluation.segments import read_segments
from sklearn_receval._protocol.options import NextItem
from sklearn_receval._utils.errors import EvaluationWarning
from sklearn_receval._utils.statistics import Estimate, Ratios, t_interval

#: From this share of cold users, the others get a leaderboard of their own.
_MANY_COLD = 0.2
_WITHOUT_COLD = "Without the cold users:"


class Comparison:
    """A leaderboard of models, with intervals and paired tests over users.

    `compare` and `cross_compare` return it. Over several folds a value is the mean
    of the folds' values, and a user who is in several folds is one sample.

    Attributes
    ----------
    scores : dict of str to dict of str to float
        Each model's value for each spec.
    evaluations : dict of str to list of Evaluation
        Each model's results, one per fold.
    baseline : str or None
        The model that the others are tested against.
    confidence : float
        The level of the intervals.

    Examples
    --------
    >>> from sklearn_receval import compare, evaluate_scores
    >>> y_true = [[1, 0], [1, 0], [0, 1]] * 10
    >>> old = evaluate_scores(y_true, [[1, 0]] * 30, metrics="mrr")
    >>> new = evaluate_scores(y_true, y_true, metrics="mrr")
    >>> compare({"old": old, "new": new})
       model  mrr
    1  new    1.0000 ±0.0000 (2)
    2  old    0.8333 ±0.0895
    <BLANKLINE>
    ±: 95% confidence interval over 30 users.
    (n): better than the model in row n (paired t-test, Holm's correction, p < 0.05).
    """

    def __init__(
        self, evaluations: dict[str, list[Evaluation]], testing: Testing
    ) -> None:
        self.evaluations, self._testing = evaluations, testing
        self.baseline, self.confidence = testing.baseline, testing.confidence
        self._folds = next(iter(evaluations.values()))
        self._specs = list(self._folds[0].scores)
        self.scores = {
            name: {s: _mean([fold.scores[s] for fold in folds]) for s in self._specs}
            for name, folds in evaluations.items()
        }
        users = [fold.users for fold in self._folds]
        self._users = reduce(Vocabulary.union, users[1:], Vocabulary(users[0], "user"))
        self._positions = [self._users.find(own) for own in users]
        self._p_values: dict[tuple[str, bool], dict[Pair, float]] = {}

    def _ratios(self, spec: str, name: str) -> Ratios:
        check_name(name, self.evaluations)
        parts = [fold._ratios(spec) for fold in self.evaluations[name]]
        terms = np.zeros((2, len(parts), len(self._users)))
        for number, part in enumerate(parts):
            terms[:, number, self._positions[number]] = part.terms[:, 0]
        return Ratios(terms, parts[0].power)

    def interval(self, spec: str, name: str) -> tuple[float, float]:
        """Return the confidence interval of a model's value.

        Parameters
        ----------
        spec : str
            A metric that has per-user values.
        name : str
            The model.

        Returns
        -------
        low, high : float
            Student's interval, with each user as one sample.
        """
        return self._ratios(spec, name).interval(self.confidence)

    def difference(self, spec: str, a: str, b: str) -> Estimate:
        """Return one model's value minus another's, with its confidence interval.

        Parameters
        ----------
        spec : str
            A metric that has per-user values.
        a, b : str
            The models.

        Returns
        -------
        value, low, high : float
            ``a - b`` and Student's paired interval, which is not corrected.
        """
        linear = linearize_difference(self._ratios(spec, a), self._ratios(spec, b))
        return t_interval(*linear, self.confidence)

    def p_value(self, spec: str, a: str, b: str) -> float:
        """Return the two-sided p-value of the difference between two models.

        Parameters
        ----------
        spec : str
            A metric that has per-user values.
        a, b : str
            The models, in any order.

        Returns
        -------
        float
            Corrected for all pairs with the baseline if `a` or `b` is the baseline,
            and otherwise for all pairs of models.
        """
        names = self.evaluations
        check_name(a, names)
        check_name(b, names)
        if a == b:
            raise ValueError(f"A test needs two different models, got {a!r} twice.")
        of_baseline = self.baseline in (a, b)
        key = spec, of_baseline
        if key not in self._p_values:
            pairs = self._testing.family(names) if of_baseline else all_pairs(names)
            ratios = {name: self._ratios(spec, name) for name in names}
            self._p_values[key] = self._testing.p_values(ratios, pairs)
        return self._p_values[key][min(a, b), max(a, b)]

    def by(self, groups: Mapping[Any, Hashable]) -> dict[Hashable, "Comparison"]:
        """Compare the models within each segment of users.

        Parameters
        ----------
        groups : mapping or pandas Series
            Gives the segment of each user id. Other users go under None.

        Returns
        -------
        dict of segment to Comparison
            Each over the folds in which it has a test user.
        """
        segments: dict[Hashable, dict[str, list[Evaluation]]] = {}
        read = read_segments(groups, self._users.ids, self._folds[0].item_col)
        for name, folds in self.evaluations.items():
            for fold in folds:
                for label, part in fold._split(read).items():
                    segments.setdefault(label, {}).setdefault(name, []).append(part)
        return {
            label: Comparison(segments[label], self._testing)
            for label in read.labels
            if label in segments
        }

    def without_cold_users(self) -> "Comparison | None":
        """Compare the models on the users who have a history.

        Returns
        -------
        Comparison or None
            What ``cold_users="drop"`` gives; None if no such user was scored, and
            under `NextItem`, where it is steps that are cold.
        """
        if self._has_steps:
            return None
        warm = [fold.user_counts["cold_queries"] == 0 for fold in self._folds]
        kept = [
            (number, np.flatnonzero(is_warm))
            for number, is_warm in enumerate(warm)
            if self._folds[number].user_counts["scored_queries"][is_warm].any()
        ]
        evaluations = {
            name: [folds[number]._take(users) for number, users in kept]
            for name, folds in self.evaluations.items()
        }
        return Comparison(evaluations, self._testing) if kept else None

    def to_frame(self, library: str | None = None) -> Any:
        """Return the leaderboard as a dataframe.

        Parameters
        ----------
        library : {"pandas", "polars", "pyarrow"}, default=None
            By default that of the test table, or else pandas.

        Returns
        -------
        dataframe
            One row per model, best first. After ``model``, each spec has its value
            and, if it has per-user values, ``<spec>_low``, ``<spec>_high`` and, with
            a baseline, ``<spec>_p_value``.
        """
        names, baseline = self._ranking(self._specs[0]), self.baseline
        columns: dict[str, Any] = {"model": names}
        for spec in self._specs:
            columns[spec] = [self.scores[name][spec] for name in names]
            if not self._has_interval(spec):
                continue
            ends = np.transpose([self.interval(spec, name) for name in names])
            columns[f"{spec}_low"], columns[f"{spec}_high"] = ends.tolist()
            if baseline is not None:
                columns[f"{spec}_p_value"] = [
                    np.nan if name == baseline else self.p_value(spec, name, baseline)
                    for name in names
                ]
        return export_frame(columns, library, self._folds[0].library)

    def to_markdown(self) -> str:
        """Return the leaderboard as a Markdown table, with its notes below."""
        return self._leaderboard().markdown()

    def to_latex(self) -> str:
        """Return the leaderboard as a LaTeX ``tabular``, with its notes as comments."""
        return self._leaderboard().latex()

    def to_html(self) -> str:
        """Return the leaderboard as an HTML table, with its notes as the caption."""
        return self._leaderboard().html()

    def _repr_html_(self) -> str:
        if (warm := self._second_opinion) is None:
            return self.to_html()
        return f"{self.to_html()}\n<p>{_WITHOUT_COLD}</p>\n{warm.to_html()}"

    def __repr__(self) -> str:
        text = self._leaderboard().text()
        if (warm := self._second_opinion) is None:
            return text
        return f"{text}\n\n{_WITHOUT_COLD}\n{warm._leaderboard().text()}"

    def _count(self, name: str) -> int:
        return sum(fold.counts[name] for fold in self._folds)

    @property
    def _has_steps(self) -> bool:
        return isinstance(self._folds[0].protocol["given"], NextItem)

    @property
    def _keeps_cold_users(self) -> bool:
        return bool(self._folds[0].protocol["cold_users"] == "keep")

    @cached_property
    def _second_opinion(self) -> "Comparison | None":
        """The comparison without the cold users, if there are enough to sway it."""
        n_cold, n_users = self._count("cold_users"), self._count("test_users")
        if not self._keeps_cold_users or n_cold / n_users < _MANY_COLD:
            return None
        return self.without_cold_users()

    def _cold_users_caution(self) -> str | None:
        """Say so if the cold users decide which model wins."""
        if (warm := self._second_opinion) is None:
            return None
        spec = self._specs[0]
        winner, other = self._ranking(spec)[0], warm._ranking(spec)[0]
        if warm._merit(spec, winner) >= warm._merit(spec, other):
            return None
        return (
            f"{winner!r} has the best {spec} over all test users, but {other!r} has it "
            "over those with a history. The cold users decide, so choose by the users "
            "that the model is to serve."
        )

    def _warn_of_cold_users(self) -> "Comparison":
        if (caution := self._cold_users_caution()) is not None:
            warnings.warn(caution, EvaluationWarning, stacklevel=3)
        return self

    def _has_interval(self, spec: str) -> bool:
        return spec in self._folds[0].per_user

    def _sign(self, spec: str) -> int:
        return 1 if self._folds[0].metric_values[spec].greater_is_better else -1

    def _merit(self, spec: str, name: str) -> float:
        value = self.scores[name][spec]
        return -np.inf if np.isnan(value) else self._sign(spec) * value

    def _ranking(self, spec: str) -> list[str]:
        return sorted(self.scores, key=lambda name: -self._merit(spec, name))

    def _beats(self, spec: str, a: str, b: str) -> bool:
        better = self._merit(spec, a) > self._merit(spec, b)
        return better and self.p_value(spec, a, b) < self._testing.level

    def _cell(self, spec: str, name: str, names: list[str]) -> Cell:
        value, baseline = self.scores[name][spec], self.baseline
        best = value == self.scores[self._ranking(spec)[0]][spec]
        if not self._has_interval(spec):
            return Cell(value, np.nan, "", best)
        if baseline is None:
            mark = _spans([self._beats(spec, name, other) for other in names])
        elif self._beats(spec, name, baseline):
            mark = "+"
        else:
            mark = "-" if self._beats(spec, baseline, name) else ""
        return Cell(value, self.interval(spec, name)[1] - value, mark, best)

    def _leaderboard(self) -> Leaderboard:
        names, notes = self._ranking(self._specs[0]), []
        if len(self._folds) > 1:
            notes.append(f"Means over {len(self._folds)} folds.")
        if (n_cold := self._count("cold_users")) and not self._has_steps:
            n_users = self._count("test_users")
            fate = "are scored too" if self._keeps_cold_users else "are left out"
            per_fold = ", counted once per fold" if len(self._folds) > 1 else ""
            notes.append(
                f"Cold users, who have no history: {n_cold:,} of {n_users:,} "
                f"({n_cold / n_users:.0%}){per_fold}. They {fate}."
            )
        if lower := [spec for spec in self._specs if self._sign(spec) < 0]:
            notes.append(f"Lower is better for {', '.join(lower)}.")
        if tested := list(filter(self._has_interval, self._specs)):
            counted = [self._ratios(spec, names[0]).counted.sum() for spec in tested]
            users = " to ".join(f"{n:,}" for n in sorted({min(counted), max(counted)}))
            level = f"{100 * self.confidence:g}%"
            users += " user" if users == "1" else " users"
            notes.append(f"±: {level} confidence interval over {users}.")
        if tested and len(names) > 1:
            marks = "(n): better than the model in row n"
            if self.baseline is not None:
                marks = f"(+), (-): better, worse than {self.baseline}"
            notes.append(f"{marks} ({self._testing.describe()}).")
        rows = {n: [self._cell(spec, n, names) for spec in self._specs] for n in names}
        return Leaderboard(self._specs, rows, notes)


def _mean(values: list[float]) -> float:
    """Average the folds that have a value: a segment may have none in some."""
    known = [value for value in values if not np.isnan(value)]
    return float(np.mean(known)) if known else np.nan


def _spans(marked: list[bool]) -> str:
    """List the marked rows, counted from 1, as in ``2,4-6``."""
    spans = []
    for is_marked, run in groupby(enumerate(marked, 1), key=lambda row: row[1]):
        if is_marked:
            first, *rest = (number for number, _ in run)
            spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(spans)
