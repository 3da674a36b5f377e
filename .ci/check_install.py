"""Use an installed copy that has no extras; run from outside the checkout."""

import importlib.resources
import importlib.util
import subprocess
import sys
from pathlib import Path

from sklearn.model_selection import GridSearchCV

import sklearn_receval as receval

assert Path(receval.__file__).is_relative_to(sys.prefix), receval.__file__
assert (importlib.resources.files(receval) / "py.typed").is_file()
for module in ("pandas", "matplotlib", "tqdm", "duckdb"):
    assert importlib.util.find_spec(module) is None, f"{module} is installed"

X, y = receval.datasets.make_interactions()
search = GridSearchCV(
    receval.baselines.PureSVD(),
    {"n_components": [8, 400]},
    cv=receval.TemporalSplit(time_col=2),
    scoring=receval.make_scorers(["ndcg@10", "spearman"]),
    refit="ndcg@10",
    error_score="raise",
).fit(X, y)
assert search.best_params_ == {"n_components": 8}
assert search.best_estimator_.recommend([0], k=5).shape == (5, 4)

scores = [[0, 1]], [[2, 1]]
for extra, use in {
    "pandas": lambda: receval.datasets.make_interactions(as_frame=True),
    "progress": lambda: receval.evaluate_scores(*scores, metrics="mrr", progress=True),
    "plot": lambda: receval.plot.RocCurveDisplay.from_predictions(*scores),
}.items():
    message = "no error"
    try:
        use()
    except ImportError as error:
        message = str(error)
    assert f"[{extra}]" in message, message

command = Path(sys.executable).with_name("receval")
assert "ndcg@10" in subprocess.check_output([command], text=True)
Path("log.csv").write_text("user,item\n1,1\n")
refused = subprocess.run(
    [command, "compare", "log.csv"], capture_output=True, text=True
)
assert (refused.returncode, "[cli]" in refused.stderr) == (2, True), refused.stderr
print("The installed copy works without extras.")
