"""What the leaderboard and the dataframes of a `Comparison` hold."""

from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np

from sklearn_receval._comparison.leaderboard import Cell, Leaderboard

if TYPE_CHECKING:
    from sklearn_receval._comparison.comparison import Comparison


def summary_columns(comparison: "Comparison") -> dict[str, Any]:
    """Return the columns of a table with one row per model, best first."""
    names, baseline = comparison._ranking(comparison._specs[0]), comparison.baseline
    columns: dict[str, Any] = {"model": names}
    for spec in comparison._specs:
        columns[spec] = [comparison.scores[name][spec] for name in names]
        if comparison._has_interval(spec):
            ends = np.transpose([comparison.interval(spec, name) for name in names])
            columns[f"{spec}_low"], columns[f"{spec}_high"] = ends.tolist()
        if comparison._has_interval(spec) and baseline is not None:
            columns[f"{spec}_p_value"] = [
                np.nan if name == baseline else comparison.p_value(spec, name, baseline)
                for name in names
            ]
        if _seed_counts(comparison):
            columns[f"{spec}_seed_sd"] = [_spread(comparison, spec, n) for n in names]
    return columns


def fold_columns(comparison: "Comparison") -> dict[str, Any]:
    """Return the columns of a table with one row per model, seed and fold."""
    rows = [
        (name, seed, fold, result)
        for name, seeds in comparison._runs.items()
        for seed, run in enumerate(seeds)
        for fold, result in enumerate(run)
    ]
    names, seeds, folds, results = map(list, zip(*rows, strict=True))
    columns: dict[str, Any] = {"model": names, "seed": seeds, "fold": folds}
    for spec in comparison._specs:
        columns[spec] = [result.scores[spec] for result in results]
    for name in "fit_time", "score_time":
        times = np.array([getattr(result, name) for result in results], dtype=float)
        if not np.isnan(times).all():
            columns[name] = times
    return columns


def make_leaderboard(comparison: "Comparison") -> Leaderboard:
    """Return each model's cells, best first, with notes that explain them."""
    specs, names = comparison._specs, comparison._ranking(comparison._specs[0])
    rows = {n: [_cell(comparison, spec, n, names) for spec in specs] for n in names}
    return Leaderboard(specs, rows, _notes(comparison, names))


def _seed_counts(comparison: "Comparison") -> list[int]:
    """Return the number of seeds of each model that has several."""
    return [len(seeds) for seeds in comparison._runs.values() if len(seeds) > 1]


def _spread(comparison: "Comparison", spec: str, name: str) -> float:
    values = comparison.seed_scores[name][spec]
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan


def _cell(comparison: "Comparison", spec: str, name: str, names: list[str]) -> Cell:
    value, baseline = comparison.scores[name][spec], comparison.baseline
    best = value == comparison.scores[comparison._ranking(spec)[0]][spec]
    spread = _spread(comparison, spec, name)
    if not comparison._has_interval(spec):
        return Cell(value, np.nan, spread, "", best)
    if baseline is None:
        mark = _spans([comparison._beats(spec, name, other) for other in names])
    elif comparison._beats(spec, name, baseline):
        mark = "+"
    else:
        mark = "-" if comparison._beats(spec, baseline, name) else ""
    return Cell(value, comparison.interval(spec, name)[1] - value, spread, mark, best)


def _notes(comparison: "Comparison", names: list[str]) -> list[str]:
    notes, n_folds, specs = [], len(comparison._folds), comparison._specs
    if n_folds > 1:
        notes.append(f"Means over {n_folds} folds.")
    if n_seeds := _seed_counts(comparison):
        notes.append(
            f"sd: standard deviation over {_range(n_seeds)} seeds, of which the value "
            "is the mean."
        )
    if (n_cold := comparison._count("cold_users")) and not comparison._has_steps:
        n_users = comparison._count("test_users")
        fate = "are scored too" if comparison._keeps_cold_users else "are left out"
        per_fold = ", counted once per fold" if n_folds > 1 else ""
        notes.append(
            f"Cold users, who have no history: {n_cold:,} of {n_users:,} "
            f"({n_cold / n_users:.0%}){per_fold}. They {fate}."
        )
    if lower := [spec for spec in specs if comparison._sign(spec) < 0]:
        notes.append(f"Lower is better for {', '.join(lower)}.")
    if tested := list(filter(comparison._has_interval, specs)):
        counted = [comparison._ratios(s, names[0]).counted.sum() for s in tested]
        users = _range([n for n in counted if n] or [0])
        users += " user" if users == "1" else " users"
        over = f"{users} and the seeds" if n_seeds else users
        level = f"{100 * comparison.confidence:g}%"
        notes.append(f"±: {level} confidence interval over {over}.")
    if tested and len(names) > 1:
        marks = "(n): better than the model in row n"
        if comparison.baseline is not None:
            marks = f"(+), (-): better, worse than {comparison.baseline}"
        notes.append(f"{marks} ({comparison._testing.describe()}).")
    return notes


def _range(counts: list[int]) -> str:
    return " to ".join(f"{n:,}" for n in sorted({min(counts), max(counts)}))


def _spans(marked: list[bool]) -> str:
    """List the marked rows, counted from 1, as in ``2,4-6``."""
    spans = []
    for is_marked, run in groupby(enumerate(marked, 1), key=lambda row: row[1]):
        if is_marked:
            first, *rest = (number for number, _ in run)
            spans.append(f"{first}-{rest[-1]}" if rest else str(first))
    return ",".join(spans)
