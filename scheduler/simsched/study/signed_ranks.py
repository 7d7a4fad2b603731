"""Wilcoxon's signed-rank test. It is exact with ties too, where scipy's depends on its version."""

import numpy as np

from simsched.base.columns import Column

_DECIMALS = 10  # differences that agree to so many are tied


def chance_of_so_few_above_zero(differences: Column) -> float:
    """The one-sided p-value: that of so low a sum of positive ranks, were each sign a coin's.

    No difference may be 0. Tied ones share the mean of their ranks.
    """
    sizes = np.abs(differences).round(_DECIMALS)
    _, kinds, counts = np.unique(sizes, return_inverse=True, return_counts=True)
    ranks = (2 * counts.cumsum() - counts + 1)[kinds]  # doubled, so that they are whole
    ranks //= np.gcd.reduce(ranks)
    observed = int(ranks[differences > 0].sum())
    chances = np.zeros(observed + 1)  # of each sum up to that, over the ranks so far
    chances[0] = 1
    for rank in ranks:
        chances[rank:] += chances[:-rank]
        chances /= 2
    return float(chances.sum())
