"""A torch autoencoder behind the matrix interface, stopped early with ValidFunc.

Run it with ``python examples/torch_autoencoder.py ml-latest-small/ratings.csv``.
The data is MovieLens, by GroupLens Research.
"""

import copy
import sys

import numpy as np
import pandas as pd
import torch
from torch import nn

from sklearn_receval import (
    PerUserHoldout,
    RecommenderAdapter,
    baselines,
    batched,
    cross_compare,
)


class Autoencoder:
    """Restores a user's row from half of it, as Mult-DAE does."""

    def __init__(self, width=64, patience=10, max_epochs=200):
        self.width, self.patience, self.max_epochs = width, patience, max_epochs

    def fit(self, matrix):
        torch.manual_seed(0)
        rows = torch.tensor(matrix.toarray(), dtype=torch.float32)
        # Stopping is judged on a part of the training rows, never on the test rows.
        heldout = rows * (torch.rand(rows.shape) < 0.1)
        history = rows - heldout
        loader = list(zip(history.split(256), heldout.split(256), strict=True))
        valid = batched.ValidFunc(batched.evaluate)

        n_items = rows.shape[1]
        self.net = nn.Sequential(
            nn.Dropout(0.5),
            nn.Linear(n_items, self.width),
            nn.Tanh(),
            nn.Linear(self.width, n_items),
        )
        optimizer = torch.optim.Adam(self.net.parameters(), lr=0.003)
        best_ndcg, best_epoch, best_net = -1, 0, None
        for epoch in range(1, self.max_epochs + 1):
            self.train_epoch(history, optimizer)
            ndcg = np.nanmean(valid(self, loader, "ndcg@100"))
            if ndcg > best_ndcg:
                best_ndcg, best_epoch, best_net = ndcg, epoch, copy.deepcopy(self.net)
            elif epoch - best_epoch >= self.patience:
                break
        self.net = best_net
        print(f"Kept epoch {best_epoch} of {epoch}: validation nDCG {best_ndcg:.4f}")
        return self

    def train_epoch(self, history, optimizer):
        self.net.train()
        for batch in history[torch.randperm(len(history))].split(64):
            logits = self.net(nn.functional.normalize(batch))
            optimizer.zero_grad()
            nn.functional.cross_entropy(logits, batch).backward()
            optimizer.step()

    @torch.no_grad()
    def predict(self, history):
        if not torch.is_tensor(history):  # the adapter gives sparse rows
            history = torch.tensor(history.toarray(), dtype=torch.float32)
        return self.net.eval()(nn.functional.normalize(history))


def main(ratings_csv):
    comparison = cross_compare(
        {
            "popular": baselines.Popular(),
            "autoencoder": RecommenderAdapter(Autoencoder, interface="matrix"),
        },
        pd.read_csv(ratings_csv).query("rating >= 4"),
        cv=PerUserHoldout(n_splits=1, random_state=0),
        metrics=["ndcg@10", "recall@20"],
    )
    print(comparison)


if __name__ == "__main__":
    main(*sys.argv[1:])
