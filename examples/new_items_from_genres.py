"""Rank films that nobody has rated yet from their genres, with LightFM.

Run it with ``python examples/new_items_from_genres.py ratings.csv movies.csv``.
The data is MovieLens (ml-latest-small), by GroupLens Research.
"""

import sys

import pandas as pd
from lightfm import LightFM

from sklearn_receval import ColdItemSplit, RecommenderAdapter, baselines, cross_compare


def new_arrivals(X_test):
    """Return the films of a fold: it tests all their ratings, and trains on none."""
    return X_test[["movieId"]].drop_duplicates()


def main(ratings_csv, movies_csv):
    likes = pd.read_csv(ratings_csv).query("rating >= 4")
    movies = pd.read_csv(movies_csv, index_col="movieId")
    from_genres = RecommenderAdapter(
        LightFM(loss="warp", no_components=32, random_state=0),
        item_features=movies["genres"].str.get_dummies().reset_index(),
        fit_params={"epochs": 10},
    )
    comparison = cross_compare(
        {"random": baselines.Random(), "genres": from_genres},
        likes,
        cv=ColdItemSplit(n_splits=5, random_state=0),
        metrics=["ndcg@10", "recall@50", "auc"],
        candidates=new_arrivals,
    )
    print(comparison)


if __name__ == "__main__":
    main(*sys.argv[1:])
