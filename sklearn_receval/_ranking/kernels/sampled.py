"""The rank of a target among sampled negatives, over all uniform samples."""

import numpy as np

from sklearn_receval._utils.typing import Floats, Ints


def sampled_rank_probabilities(
    above: Ints, tied: Ints, pool: Ints, n_negatives: Ints, depth: int
) -> Floats:
    """Return how likely 0, 1, ..., ``depth - 1`` negatives are to outrank each target.

    Its `n_negatives` are drawn without replacement from `pool` items, of which
    `above` score higher and `tied` the same; ties fall in random order.
    """
    # Extended precision: these logs are large, and their differences are small.
    logs = np.log(np.arange(1, pool.max() + 2, dtype=np.longdouble))
    log_factorial = np.concatenate([[0], np.cumsum(logs)])

    def log_choose(n: Ints, r: Ints) -> Floats:
        rest = n - r
        terms = log_factorial[n] - log_factorial.take(r, mode="clip")
        terms -= log_factorial.take(rest, mode="clip")
        return np.where((r >= 0) & (rest >= 0), terms, -np.inf)

    def hypergeometric(total: Ints, marked: Ints, drawn: Ints) -> Floats:
        total, marked, drawn = total[:, None], marked[:, None], drawn[:, None]
        r = np.arange(depth)
        ways = log_choose(marked, r) + log_choose(total - marked, drawn - r)
        return np.exp((ways - log_choose(total, drawn)).astype(np.float64))

    probabilities = hypergeometric(pool, above, n_negatives)
    if (tie := tied > 0).any():
        # Summed over the places in a tie, these telescope into the difference of
        # two distribution functions, with the target counted in the pool and the draw.
        total, drawn, places = pool[tie] + 1, n_negatives[tie] + 1, tied[tie] + 1
        first = hypergeometric(total, above[tie], drawn)
        last = hypergeometric(total, above[tie] + places, drawn)
        scale = total / (drawn * places)
        probabilities[tie] = (np.cumsum(first - last, axis=1) * scale[:, None]).clip(
            0, 1
        )
    return probabilities
