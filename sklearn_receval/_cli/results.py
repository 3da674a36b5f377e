"""A command's results, as text and as JSON."""

import json
import math
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

from sklearn_receval._comparison import Comparison
from sklearn_receval._evaluation.result import Evaluation
from sklearn_receval._utils.text import printable


@dataclass(frozen=True)
class ResultTable:
    """A comparison with its key in JSON, its heading and what it was measured on."""

    key: str
    title: str
    comparison: Comparison
    notes: list[str]

    @property
    def tested_specs(self) -> list[str]:
        """The metrics that have intervals and tests."""
        return list(self.comparison._folds[0].per_user)

    def summary(self) -> dict[str, Any]:
        """Give the values, intervals, counts and p-values."""
        comparison, specs = self.comparison, self.tested_specs
        models = {
            name: {
                "scores": comparison.scores[name],
                "intervals": {spec: comparison.interval(spec, name) for spec in specs},
                "counts": list(map(_counts, folds)),
            }
            for name, folds in comparison.evaluations.items()
        }
        tests = [
            {"metric": s, "a": a, "b": b, "p_value": comparison.p_value(s, a, b)}
            for s in specs
            for a, b in combinations(models, 2)
        ]
        return {"models": models, "tests": tests}


@dataclass(frozen=True)
class Results:
    """`facts` are for programs, and `sections` say the same to people."""

    facts: dict[str, Any]
    sections: dict[str, list[str]]
    leaderboards: list[ResultTable] = field(default_factory=list)

    def print(self, *, as_json: bool) -> None:
        """Write to standard output."""
        if as_json:
            facts = self.facts | {
                leaderboard.key: leaderboard.summary()
                for leaderboard in self.leaderboards
            }
            print(json.dumps(_portable(facts), indent=2, allow_nan=False))
            return
        sections = self.sections | {
            leaderboard.title: [
                *leaderboard.comparison._leaderboard().text().split("\n"),
                *leaderboard.notes,
            ]
            for leaderboard in self.leaderboards
        }
        blocks = (
            "\n".join([title, *(f"  {printable(line)}".rstrip() for line in lines)])
            for title, lines in sections.items()
        )
        print("\n\n".join(blocks))


def _counts(result: Evaluation) -> dict[str, int]:
    """Leave out the counts of queries and of short lists where they say nothing."""
    counts = dict(result.counts)
    if result._is_per_user:
        del counts["test_queries"], counts["scored_queries"]
    if not counts["short_lists"]:
        del counts["short_lists"]
    return counts


def _portable(value: Any) -> Any:
    """Drop what JSON can't hold, and the last digits, which vary between machines."""
    if isinstance(value, dict):
        return {key: _portable(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_portable, value))
    if isinstance(value, float):
        return float(f"{value:.12g}") if math.isfinite(value) else None
    return value
