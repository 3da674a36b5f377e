"""What is timed, against whom, and the ratio that we aim for."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Contender:
    name: str
    function: str  # "module:function" in benchmarks.contenders
    environment: str | None = None
    note: str = ""
    share: float = 1.0  # a very slow one gets this share of the users, and is scaled
    slow: bool = False  # skipped by --fastest-peers
    rival: bool = True  # False: shown for scale, but the target does not apply
    tolerance: float = 1e-4  # float32 products may swap a few near-ties


@dataclass(frozen=True)
class Job:
    title: str
    inputs: str
    target: float | None  # the fastest rival's time over ours
    ours: str
    others: list[Contender]
    against_ourselves: bool = False


TOP_ONLY, TABLES = "top 10 only, no metrics", "returns tables"
C = Contender

FACTORS = [
    C("torch.topk", "ranking:torch_factors", note=TOP_ONLY),
    C("implicit", "ranking:implicit_factors", note=TOP_ONLY, slow=True),
    C("argpartition", "ranking:argpartition_factors", note=TOP_ONLY, slow=True),
    C(
        "recometrics",
        "ranking:recometrics_factors",
        "recometrics",
        share=0.1,
        slow=True,
    ),
]
DENSE = [
    C("torch.topk", "ranking:torch_dense", note=TOP_ONLY),
    C("argpartition", "ranking:argpartition_dense", note=TOP_ONLY, slow=True),
]
# It averages over ties as we do, so it checks the tied job exactly.
NDCG_SCORE = C("ndcg_score", "ranking:sklearn_dense", note="nDCG only", share=0.05)
LUCKY = [replace(c, note=f"{c.note}; ties by luck", tolerance=0.01) for c in DENSE]
LAST = [
    C("RePlay", "splits:replay_last", "replay", TABLES),
    C("RecTools", "splits:rectools_last", "rectools", slow=True),
    C("pandas idxmax", "splits:pandas_last", note="hand-written", rival=False),
    C("our holdout_split", "splits:ours_last_tables", note=TABLES, rival=False),
]
RANDOM = [
    C("RePlay", "splits:replay_random", "replay", TABLES),
    C("pandas", "splits:pandas_random", slow=True),
    C("our holdout_split", "splits:ours_random_tables", note=TABLES, rival=False),
]
OUR_OWN = {"slow": True, "rival": False, "tolerance": 0}
SKRECSYS_EASE = C("skrecsys", "baselines:ease_skrecsys", "skrecsys")
SKRECSYS_KNN = C("skrecsys", "baselines:knn_skrecsys", "skrecsys")

JOBS = {
    "ease-grid": Job(
        "EASE in GridSearchCV, 8 candidates x 3 folds, 1M rows",
        "folds",
        2.2,
        "baselines:ease_grid",
        [SKRECSYS_EASE],
    ),
    "ease-search": Job(
        "EASE in RecommenderSearchCV, 8 candidates x 3 folds, 1M rows",
        "folds",
        3,
        "baselines:ease_search",
        [SKRECSYS_EASE, C("our GridSearchCV", "baselines:ease_grid", **OUR_OWN)],
    ),
    "knn-grid": Job(
        "ItemKNN in GridSearchCV, 12 candidates x 3 folds, 1M rows",
        "folds",
        1.4,
        "baselines:knn_grid",
        [SKRECSYS_KNN],
    ),
    "knn-search": Job(
        "ItemKNN in RecommenderSearchCV, 12 candidates x 3 folds, 1M rows",
        "folds",
        3,
        "baselines:knn_search",
        [SKRECSYS_KNN, C("our GridSearchCV", "baselines:knn_grid", **OUR_OWN)],
    ),
    "knn-fit": Job(
        "ItemKNN fit, 50k x 25k, 5M rows",
        "matrices",
        1.3,
        "baselines:knn_fit",
        [
            C(
                "similaripy",
                "baselines:knn_fit_similaripy",
                "skrecsys",
                "from a ready matrix",
            ),
            C("skrecsys", "baselines:knn_fit_skrecsys", "skrecsys"),
        ],
    ),
    "als": Job(
        "Top-10 metrics from ALS factors, 50k x 25k",
        "als",
        9,
        "ranking:ours_factors",
        FACTORS,
    ),
    "bpr": Job(
        "Top-10 metrics from BPR factors, 50k x 25k",
        "bpr",
        2,
        "ranking:ours_factors",
        FACTORS,
    ),
    "unit-norm": Job(
        "Top-10 metrics from unit-norm factors, 50k x 25k",
        "unit_norm",
        4,
        "ranking:ours_factors",
        FACTORS,
    ),
    "auc": Job(
        "ROC AUC and top-10 metrics from ALS factors, 50k x 25k",
        "als",
        10,
        "ranking:ours_auc",
        [
            C("recometrics", "ranking:recometrics_auc", "recometrics", share=0.1),
            C(
                "roc_auc_score",
                "ranking:sklearn_auc",
                note="AUC only",
                share=0.01,
                slow=True,
            ),
        ],
    ),
    "lists": Job(
        "5 metrics at 10 and 100 from 10M list rows",
        "lists",
        4,
        "lists:ours",
        [
            C("RecTools", "lists:rectools", "rectools"),
            C("RePlay", "lists:replay", "replay", slow=True),
            C("pytrec_eval", "lists:pytrec_eval", note="from ready dicts", slow=True),
        ],
    ),
    "lists-real-ids": Job(
        "The same 10M list rows with random 8-digit ids",
        "lists_with_real_ids",
        5,
        "lists:ours",
        [C("RecTools", "lists:rectools", "rectools")],
    ),
    "sampled": Job(
        "One target against 100 negatives from ALS factors, 50k users",
        "one_target",
        0.7,
        "sampled:ours",
        [C("NumPy", "sampled:numpy", note="unchecked draws", tolerance=0.08)],
    ),
    "requests": Job(
        "AUC, MRR and nDCG of 200k requests, 6M rows",
        "requests",
        1.5,
        "requests:ours",
        [C("polars", "requests:polars", note="hand-written; no ties", tolerance=1e-9)],
    ),
    "next-item": Job(
        "Next item by a Markov chain, 10k steps x 3k items",
        "sessions",
        40,
        "next_item:ours_baseline",
        [
            C(
                "Cornac",
                "next_item:cornac_with_ties",
                note="ties by luck",
                tolerance=5e-3,
            )
        ],
    ),
    "next-item-dense": Job(
        "Next item from a model's dense scores, 10k steps x 3k items",
        "sessions",
        40,
        "next_item:ours_wrapped",
        [C("Cornac", "next_item:cornac")],
    ),
    "dense": Job(
        "Top-10 metrics from dense scores, 10k x 25k",
        "dense",
        2.5,
        "ranking:ours_dense",
        [*DENSE, replace(NDCG_SCORE, slow=True)],
    ),
    "tied": Job(
        "Top-10 metrics from mostly tied scores, 10k x 25k",
        "tied",
        None,
        "ranking:ours_dense",
        [*LUCKY, NDCG_SCORE],
    ),
    "last": Job(
        "Leave-last-out, 10M rows by user",
        "log_by_user",
        3.5,
        "splits:ours_last",
        LAST,
    ),
    "last-by-time": Job(
        "Leave-last-out, 10M rows by time",
        "log_by_time",
        3.5,
        "splits:ours_last",
        LAST,
    ),
    "random": Job(
        "Random 20% per user, 10M rows by user",
        "log_by_user",
        3.5,
        "splits:ours_random",
        RANDOM,
    ),
    "random-by-time": Job(
        "Random 20% per user, 10M rows by time",
        "log_by_time",
        3.5,
        "splits:ours_random",
        RANDOM,
    ),
    "windows": Job(
        "5 time windows, 10M rows by time",
        "log_by_time",
        1,
        "splits:ours_windows",
        [
            C("RePlay", "splits:replay_windows", "replay", TABLES),
            C(
                "RePlay, order on trust",
                "splits:replay_trusted_windows",
                "replay",
                "polars is told that the rows are sorted; we check",
                rival=False,
            ),
            C("RecTools", "splits:rectools_windows", "rectools", slow=True),
            C("NumPy masks", "splits:numpy_windows", note="hand-written", rival=False),
        ],
    ),
    "spearman": Job(
        "Spearman per user, 100k x 20",
        "ratings",
        3,
        "correlation:ours_spearman",
        [
            C("polars", "correlation:polars_spearman"),
            C("pandas", "correlation:pandas_spearman", share=0.1, slow=True),
        ],
    ),
    "kendall": Job(
        "Kendall per user, 100k x 20",
        "ratings",
        10,
        "correlation:ours_kendall",
        [C("pandas", "correlation:pandas_kendall", share=0.1)],
    ),
    "ten-metrics": Job(
        "Scorers for 10 metrics against 1, 100k test rows",
        "als",
        1 / 1.3,
        "scorers:ten_metrics",
        [C("our scorer for 1 metric", "scorers:one_metric")],
        against_ourselves=True,
    ),
    "ten-groups": Job(
        "nDCG in 10 item groups against 1, 50k x 25k",
        "als",
        1 / 1.3,
        "ranking:ten_groups",
        [C("our nDCG in 1 group", "ranking:one_group")],
        against_ourselves=True,
    ),
    "diversity": Job(
        "Diversity of the top 100 against the top 10, 50k x 25k",
        "als",
        1 / 10,
        "ranking:diversity_100",
        [C("our diversity@10", "ranking:diversity_10")],
        against_ourselves=True,
    ),
    "scorer": Job(
        "Scorers against evaluate_factors, 50k x 25k",
        "als",
        None,
        "scorers:ours",
        [C("our evaluate_factors", "ranking:ours_factors", note="codes no ids")],
        against_ourselves=True,
    ),
}
