"""Slurm's Fair Tree: from each user's usage to a factor between 0 and 1."""

import numpy as np

from simsched.base.columns import Column
from simsched.platform.slurm.shares import ShareTree, ancestors_of


class FairTree:
    """To walk the tree by falling LevelFS is to sort the users by that of each step to them."""

    def __init__(self, tree: ShareTree) -> None:
        self.users = [each for each in tree if each.user]
        numbers = {association: number for number, association in enumerate(tree)}
        paths = [[numbers[a] for a in (*ancestors_of(user, tree), user)] for user in self.users]
        # By depth and user. Under its own level, a user stands at an extra node that comes first.
        self._extra = extra = len(tree)
        depth = max(map(len, paths))
        self._paths = np.array([path + [extra] * (depth - len(path)) for path in paths]).T
        self._user_on_path = np.tile(np.arange(len(paths)), depth)

        # The extra node is also the parent of those at the top.
        self._parents = np.full(extra + 1, extra)
        for association, number in numbers.items():
            if ancestors := ancestors_of(association, tree):
                self._parents[number] = numbers[ancestors[-1]]
        shares = np.array([*(member.shares for member in tree.values()), np.inf])
        self._is_first = np.isinf(shares)
        shares[self._is_first] = 0
        self._part_of_shares = shares / np.maximum(
            1, np.bincount(self._parents, shares)[self._parents]
        )

    def factors(self, usage: Column) -> Column:
        """Both are in the order of `users`."""
        used = np.bincount(self._paths.ravel(), usage[self._user_on_path], self._extra + 1)
        used[self._extra] = usage.sum()
        # This is 1 / LevelFS, so the lowest goes first. It is rounded so that equal ones tie.
        with np.errstate(divide="ignore", invalid="ignore"):
            burden = np.where(used > 0, used / used[self._parents], 0) / self._part_of_shares
        burden[np.isnan(burden)] = np.inf  # it has no shares
        burden[self._is_first] = 0
        steps = burden.astype(np.float32)[self._paths]
        order = np.lexsort(steps[::-1])
        steps = steps[:, order]
        differs = np.append(True, (steps[:, 1:] != steps[:, :-1]).any(axis=0))
        places = np.empty(len(order))
        places[order] = np.maximum.accumulate(np.arange(len(order)) * differs)
        return 1 - places / len(order)
