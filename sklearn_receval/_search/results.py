"""Join the results of searches over one fold each into those of the whole search."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata

from sklearn_receval._utils.typing import Floats


def join_results(
    candidates: list[dict[str, Any]], parts: Sequence[dict[str, Any]]
) -> dict[str, Any]:
    """Return `cv_results_`; `parts` cover fold after fold, each candidate in turn."""

    def table(name: str) -> Floats:
        values = np.concatenate([part[f"mean_{name}"] for part in parts])
        return np.ascontiguousarray(values.reshape(-1, len(candidates)).T)

    results: dict[str, Any] = {}
    for name in ("fit_time", "score_time"):
        results |= _summarize(name, table(name))
    for name in dict.fromkeys(name for params in candidates for name in params):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results["params"] = candidates
    for name in (key[7:] for key in parts[0] if key.startswith("split0_")):
        scores = table(name)
        results |= {f"split{n}_{name}": fold for n, fold in enumerate(scores.T)}
        results |= _summarize(name, scores)
        if name.startswith("test_"):  # A candidate that failed comes last.
            means = results[f"mean_{name}"]
            losses = np.where(np.isnan(means), np.inf, -means)
            results[f"rank_{name}"] = rankdata(losses, method="min").astype(np.int32)
    return results


def _summarize(name: str, values: Floats) -> dict[str, Floats]:
    return {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}


def _parameter_column(candidates: list[dict[str, Any]], name: str) -> Any:
    """Return each candidate's value, masked where it has none."""
    values = {n: params[name] for n, params in enumerate(candidates) if name in params}
    are_numbers = all(isinstance(v, int | float | np.generic) for v in values.values())
    dtype = np.array(list(values.values())).dtype if are_numbers else np.dtype(object)
    empty = np.empty(len(candidates), object if dtype.kind == "U" else dtype)
    column = np.ma.MaskedArray(empty, mask=True)
    for number, value in values.items():
        column[number] = value
    return column
