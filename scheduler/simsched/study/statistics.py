"""Means, intervals and paired differences, for the variants that met the same conditions."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from simsched.base.tables import Column
from simsched.study.undone import Undone

RISK = 0.05  # of any false claim in a whole study


class Interval(NamedTuple):
    mean: float = math.nan
    low: float = math.nan
    high: float = math.nan

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def interval(values: Column, risk: float) -> Interval:
    """Student's t interval for the mean. One value gives none."""
    from scipy.special import stdtrit  # only now, since it would slow the fork of every run

    count = len(values)
    mean = float(values.mean()) if count else math.nan
    if count < 2:
        return Interval(mean)
    if np.ptp(values) == 0:
        only = float(values[0])
        return Interval(only, only, only)
    half = float(stdtrit(count - 1, 1 - risk / 2) * values.std(ddof=1)) / math.sqrt(count)
    return Interval(mean, mean - half, mean + half)


@dataclass(frozen=True)
class Contest:
    """Only the seeds or windows for which every variant has a value count, so that all are paired.

    A variant with no value at all is left out.
    """

    samples: dict[str, Column]
    baseline: str
    more_is_better: bool
    risk: float  # for one comparison
    negligible: float  # as a share of the metric
    undone: Undone

    @classmethod
    def of(
        cls,
        values: dict[str, Column],
        baseline: str,
        *,
        more_is_better: bool,
        risk: float,
        negligible: float,
        undone: Undone | None = None,
    ) -> "Contest":
        usable = {name: column for name, column in values.items() if not np.isnan(column).all()}
        paired = ~np.isnan(list(usable.values())).any(axis=0)
        samples = {name: column[paired] for name, column in usable.items() if paired.any()}
        return cls(samples, baseline, more_is_better, risk, negligible, undone or Undone())

    @property
    def pairs(self) -> int:
        return min(map(len, self.samples.values()), default=0)

    @cached_property
    def ranked(self) -> list[str]:
        return self.undone.in_order(sorted(self.samples, key=self._loss))

    def looks_better(self, name: str, other: str) -> bool:
        """By the metric alone."""
        return self._loss(name) < self._loss(other) and not self.identical(name, other)

    @property
    def nothing_varies(self) -> bool:
        spreads = (
            _without_rounding(values - values[0], values) for values in self.samples.values()
        )
        return self.pairs < 2 or not any(spread.any() for spread in spreads)

    def difference(self, name: str, other: str) -> Interval:
        return interval(self._differences(name, other), self.risk)

    def is_clear(self, name: str, other: str) -> bool:
        return self.difference(name, other).excludes_zero

    def is_lower(self, name: str, other: str) -> bool:
        return self.difference(name, other).mean < 0

    def is_negligible(self, name: str, other: str) -> bool:
        """A clear difference goes by its mean. Any other goes by how large it could be."""
        if self.identical(name, other):
            return False
        difference = self.difference(name, other)
        size = abs(difference.mean) if difference.excludes_zero else np.abs(difference).max()
        return bool(size < self.negligible * abs(self.samples[other].mean()))

    def identical(self, name: str, other: str) -> bool:
        return not self._differences(name, other).any()

    def _loss(self, name: str) -> float:
        return float(self.samples[name].mean()) * (-1 if self.more_is_better else 1)

    def _differences(self, name: str, other: str) -> Column:
        return _without_rounding(self.samples[name] - self.samples[other], self.samples[name])


def _without_rounding(differences: Column, values: Column) -> Column:
    """Sums taken in another order differ in their last digits, which is no evidence."""
    return np.where(np.abs(differences) <= 1e-12 * np.abs(values), 0, differences)


def scales_of(baseline_means: Column) -> Column:
    """What each instance's metric is divided by, so that small instances count as large ones do."""
    sizes = np.abs(baseline_means)
    return np.where(sizes > 0, sizes, sizes.mean() or 1)


def is_skewed(values: Column) -> bool:
    """Whether a long tail has pulled the mean well away from the median."""
    deviations, mean = values - values.mean(), values.mean()
    has_a_tail = abs(np.mean(deviations**3)) > values.std() ** 3
    return bool(has_a_tail and abs(mean - np.median(values)) > 0.1 * abs(mean))


def risk_per_comparison(variants_per_contest: int, contests: int) -> float:
    """Bonferroni, over every pair: the best variant is picked after the runs are seen."""
    return RISK / max(1, contests * math.comb(variants_per_contest, 2))
