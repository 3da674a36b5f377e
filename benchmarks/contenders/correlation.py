"""The mean over users of a rank correlation between ratings and predictions."""

from functools import partial


def named(value):
    return {"correlation": value}


def ours(data, method):
    from sklearn_receval import metrics

    return partial(
        getattr(metrics, method), data["y"], data["pred"], data["user"]
    ), named


def pandas(data, method):
    import pandas as pd

    rows = pd.DataFrame(data)

    def run():
        matrices = rows.groupby("user")[["y", "pred"]].corr(method=method)
        return matrices["pred"].iloc[::2].mean()

    return run, named


def polars_spearman(data):
    import polars as pl

    rows, rho = pl.DataFrame(data), pl.corr("y", "pred", method="spearman")
    return lambda: rows.group_by("user").agg(rho=rho)["rho"].drop_nans().mean(), named


ours_spearman = partial(ours, method="spearman")
ours_kendall = partial(ours, method="kendall")
pandas_spearman = partial(pandas, method="spearman")
pandas_kendall = partial(pandas, method="kendall")
