"""How variants compare over many instances, each of which is a platform with a workload."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np

from simsched.base.tables import Column
from simsched.study.statistics import RISK, Interval
from simsched.study.undone import Undone

_RESAMPLES = 9999
_DECIMALS = 10  # differences that agree to so many are tied


@dataclass(frozen=True)
class Overall:
    """Only the instances on which every variant has a value count, so that all are paired."""

    instances: list[str]
    variants: list[str]
    measured: Column  # the means, by instance and variant
    baseline: str
    more_is_better: bool
    risk: float  # for one comparison
    negligible: float
    undone_on: dict[str, Undone]  # by instance, also those that do not count

    @classmethod
    def of(
        cls,
        means: dict[str, dict[str, float]],
        baseline: str,
        *,
        more_is_better: bool,
        risk: float,
        negligible: float,
        undone_on: dict[str, Undone] | None = None,
    ) -> "Overall":
        """`means` is by instance, and then by variant. A variant with no value is left out."""
        variants = list({variant: None for own in means.values() for variant in own})
        whole = {name: own for name, own in means.items() if own and len(own) == len(variants)}
        # Sums taken in another order differ in their last digits, which must not decide a win.
        rounded = [
            [float(f"{own[variant]:.12g}") for variant in variants] for own in whole.values()
        ]
        table = np.array(rounded).reshape(len(whole), len(variants))
        undone = undone_on or {}
        return cls(list(whole), variants, table, baseline, more_is_better, risk, negligible, undone)

    @property
    def pairs(self) -> int:
        return len(self.instances)

    @cached_property
    def undone(self) -> Undone:
        return Undone.mean_of(self.undone_on.values())

    @cached_property
    def means(self) -> Column:
        """On each instance, a variant is held behind any that leaves less of the work undone."""
        sign = -1 if self.more_is_better else 1
        losses = sign * self.measured
        for row, instance in zip(losses, self.instances, strict=True):
            undone = self.undone_on.get(instance, Undone())
            as_measured = row.copy()
            for (own, name), (rival, other) in permutations(enumerate(self.variants), 2):
                if undone.leaves_more(name, other) and as_measured[own] < as_measured[rival]:
                    place = as_measured[rival]
                    if not undone.leaves_more(other, name):
                        place = np.nextafter(place, math.inf)
                    row[own] = max(row[own], place)
        means: Column = sign * losses
        return means

    @property
    def instances_with_flattery(self) -> int:
        return int((self.means != self.measured).any(axis=1).sum())

    @cached_property
    def ranks(self) -> Column:
        from scipy.stats import rankdata

        ranks: Column = rankdata(-self.means if self.more_is_better else self.means, axis=1)
        return ranks

    @cached_property
    def is_best(self) -> Column:
        is_best: Column = self.ranks == self.ranks.min(axis=1, keepdims=True)
        return is_best

    @cached_property
    def has_ratios(self) -> Column:
        """For each instance. Nothing has a ratio to 0, except 0 itself."""
        return np.asarray((self.means > 0).all(axis=1) | self.is_best.all(axis=1))

    @cached_property
    def log_ratios(self) -> Column:
        """By variant, for each instance that has ratios."""
        return np.log(ratios_to_best(self.means[self.has_ratios], self.more_is_better))

    @cached_property
    def _losses(self) -> Column:
        """By instance and variant: what the order goes by. Ratios would flatter a variant if they
        left out the instances on which it does worst."""
        return self.log_ratios if self.has_ratios.all() else self.ranks

    @cached_property
    def ranked(self) -> list[str]:
        return self.undone.in_order(self._by_metric)

    @cached_property
    def _by_metric(self) -> list[str]:
        order = np.lexsort((self.ranks.mean(axis=0), self._losses.mean(axis=0)))
        return [self.variants[column] for column in order]

    @cached_property
    def _as_measured(self) -> "Overall":
        return replace(self, undone_on={})

    def looks_better(self, name: str, other: str) -> bool:
        """By the metric alone, whether or not variants are held back."""
        is_ahead = self._is_ahead(name, other) or self._as_measured._is_ahead(name, other)
        return is_ahead and not self.identical(name, other)

    def _is_ahead(self, name: str, other: str) -> bool:
        return self._by_metric.index(name) < self._by_metric.index(other)

    def ratio_to_best(self, name: str) -> Interval:
        return _geometric_mean(self._of(self.log_ratios, name))

    def ratio(self, name: str, other: str) -> Interval:
        """Of one variant's metric to the other's."""
        logs = self._of(self.log_ratios, name) - self._of(self.log_ratios, other)
        return _geometric_mean(-logs if self.more_is_better else logs)

    def wins(self, name: str) -> int:
        return int(self._of(self.is_best, name).sum())

    def mean_rank(self, name: str) -> float:
        return float(self._of(self.ranks, name).mean())

    def times_better(self, name: str, other: str) -> int:
        return int(np.sum(self._of(self.ranks, name) < self._of(self.ranks, other)))

    def identical(self, name: str, other: str) -> bool:
        return bool(np.all(self._of(self.measured, name) == self._of(self.measured, other)))

    def is_lower(self, name: str, other: str) -> bool:
        """Whether its metric is, by the order of the variants."""
        return self._is_ahead(name, other) != self.more_is_better

    def p_value(self, name: str, other: str) -> float:
        """Of Wilcoxon's signed-rank test, two-sided. It is 1 if the ranks go against the order."""
        own, others = self._of(self.means, name), self._of(self.means, other)
        if not (differ := own != others).any():
            return 1.0
        # These rank as the logarithms of the ratios do, and a value of 0 has one too.
        relative = (own - others)[differ] / (np.abs(own) + np.abs(others))[differ]
        expected_below_zero = relative if self.is_lower(name, other) else -relative
        return min(1.0, 2 * chance_of_so_few_above_zero(expected_below_zero))

    def is_clear(self, name: str, other: str) -> bool:
        return self.p_value(name, other) <= self.risk

    def is_negligible(self, name: str, other: str) -> bool:
        """Only a clear difference can be."""
        if not self.has_ratios.all() or not self.is_clear(name, other):
            return False
        logs = self._of(self.log_ratios, name) - self._of(self.log_ratios, other)
        return abs(math.expm1(logs.mean())) < self.negligible

    @property
    def fewest_instances(self) -> int:
        """For a difference to be clear, even if every one of them shows it."""
        return math.ceil(math.log2(2 / self.risk))

    def deciding_instances(self) -> dict[str, str]:
        """Those without which the first would not lead, each with the variant that then would."""
        behind = self._losses - self._of(self._losses, self.ranked[0])[:, None]
        behind_without = behind.sum(axis=0) - behind
        behind_without[:, behind.sum(axis=0) <= 1e-12] = math.inf
        behind_without[:, ~np.isin(self.variants, self.undone.can_win(self.variants))] = math.inf
        return {
            instance: self.variants[row.argmin()]
            for instance, row in zip(self.instances, behind_without, strict=True)
            if row.min() <= 1e-12
        }

    def _of(self, by_instance_and_variant: Column, name: str) -> Column:
        return by_instance_and_variant[:, self.variants.index(name)]


def ratios_to_best(means: Column, more_is_better: bool) -> Column:
    """In each row, 1 is the best, and 2 is twice as bad. NaN stands for a ratio to 0."""
    best = (means.max if more_is_better else means.min)(axis=-1, keepdims=True)
    larger, smaller = np.maximum(means, best), np.minimum(means, best)
    ratios = np.divide(larger, smaller, out=np.full(means.shape, np.nan), where=smaller > 0)
    return np.where(means == best, 1.0, ratios)


def _geometric_mean(logs: Column) -> Interval:
    """With the bootstrap's percentile interval, which needs no normality."""
    from scipy.stats import bootstrap

    if len(logs) < 2:
        return Interval(math.exp(logs[0])) if len(logs) else Interval()
    low, high = bootstrap(
        (logs,),
        np.mean,
        n_resamples=_RESAMPLES,
        confidence_level=1 - RISK,
        method="percentile",
        random_state=np.random.default_rng(0),
    ).confidence_interval
    return Interval(math.exp(logs.mean()), math.exp(low), math.exp(high))


def chance_of_so_few_above_zero(differences: Column) -> float:
    """Wilcoxon's one-sided p-value: that of so low a sum of positive ranks, were signs random.

    No difference may be 0. This is exact with ties too, where scipy's depends on its version.
    """
    from scipy.stats import rankdata

    sizes = np.abs(differences).round(_DECIMALS)
    ranks = (2 * rankdata(sizes)).astype(np.int64)  # doubled, so that tied ones are whole too
    ranks //= np.gcd.reduce(ranks)
    observed = int(ranks[differences > 0].sum())
    chances = np.zeros(observed + 1)  # of each sum up to that, over the ranks so far
    chances[0] = 1
    for rank in ranks:
        chances[rank:] += chances[:-rank]
        chances /= 2
    return float(chances.sum())
