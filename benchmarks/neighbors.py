"""Check that ItemKNN and RP3beta keep the weights that skrecsys keeps, up to ties.

Run ``python -m benchmarks.neighbors``. With random fractions as values nothing ties,
so all weights must be equal. With clicks, so must each item's weights in sorted order.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.processes import ROOT, python_of

# The model, the values, the number of neighbours, and shrinkage or (alpha, beta).
CASES = [
    ("ItemKNN", "fractions", 20, (0,)),
    ("ItemKNN", "fractions", 100, (10,)),
    ("ItemKNN", "clicks", 20, (0,)),
    ("ItemKNN", "clicks", 100, (10,)),
    ("RP3beta", "clicks", 20, (1, 0.5)),
    ("RP3beta", "clicks", 100, (0.6, 0.3)),
    ("RP3beta", "clicks", 1000, (0.8, 0)),
]


def ours(X, y, name, k, options):
    """Return the weights with a row for each scored item."""
    from sklearn_receval.baselines import ItemKNN, RP3beta

    if name == "ItemKNN":
        return ItemKNN(k, *options).fit(X, y).similarity_.toarray()
    return RP3beta(*options, k).fit(X, y).weights_.toarray().T


def skrecsys(X, y, name, k, options):
    from skrecsys.recommendation import ItemKNNRecommender, RP3Beta

    if name == "ItemKNN":
        return ItemKNNRecommender(k, *options).fit(X, y).similarity_.toarray()
    return RP3Beta(k, *options).fit(X, y).similarity_.toarray().T


def fit_all(fit, X):
    fractions = np.random.default_rng(0).uniform(1, 2, len(X))
    return [
        fit(X, fractions if values == "fractions" else None, name, k, options)
        for name, values, k, options in CASES
    ]


def main():
    from sklearn_receval.datasets import make_interactions

    X = make_interactions(3000, 800, 150_000)[0][:, :2]
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "X.npy"), X)
        command = [python_of("skrecsys"), "-m", "benchmarks.neighbors", folder]
        subprocess.run(command, cwd=ROOT, check=True)
        expected = np.load(Path(folder, "weights.npy"))
    differences = []
    for case, found, theirs in zip(CASES, fit_all(ours, X), expected, strict=True):
        n_moved = np.count_nonzero((found > 0) & (theirs == 0))
        if case[1] == "clicks":
            found, theirs = np.sort(found), np.sort(theirs)
        differences.append(np.abs(found - theirs).max())
        print(f"{case}: differ by {differences[-1]:.1e}; {n_moved} other neighbours")
    if max(differences) > 1e-9:
        raise SystemExit("Some weights disagree; see above.")
    print("All weights agree.")


if __name__ == "__main__":
    if len(sys.argv) == 1:
        main()
    else:  # in the environment of skrecsys
        folder = Path(sys.argv[1])
        np.save(folder / "weights.npy", fit_all(skrecsys, np.load(folder / "X.npy")))
