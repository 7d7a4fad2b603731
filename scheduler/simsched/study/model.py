"""A study: what is fixed, what varies, and the runs that follow from it."""

import itertools
from dataclasses import dataclass
from typing import Any

from simsched.results.metrics.catalog import METRICS
from simsched.runs.kinds import KINDS
from simsched.study.parameters import owner, with_parameters

INPUTS = ("platform", "workload")
VARIANT = "variant"  # the axis whose values are bundles of options

Labels = dict[str, str]  # a value on each of some axes, as the user typed it


@dataclass(frozen=True)
class StudyRun:
    kind: str
    labels: Labels
    seed: int
    replicate: int  # runs with the same are paired
    settings: dict[str, Any]  # the platform, the workload and the options

    @property
    def options(self) -> dict[str, Any]:
        return {name: value for name, value in self.settings.items() if name not in INPUTS}


@dataclass(frozen=True)
class Study:
    kind: str
    fixed: dict[str, Any]
    axes: dict[str, dict[str, Any]]  # for each, its values by their labels
    baseline: Labels  # it has the axes whose values are compared, and no other
    metric: str
    negligible: float  # as a share of the metric
    replicates: range  # seeds from the first, or windows, counted from 0
    windows: int | None  # into how many the trace is cut
    against: str | None = None  # a second metric, which is shown but not ranked by
    kept_apart: tuple[str, ...] = ()  # the axes that the user named as `within`

    @property
    def within(self) -> list[str]:
        """The axes whose values are not compared."""
        return [axis for axis in self.axes if axis not in self.baseline]

    @property
    def instance_axes(self) -> list[str]:
        """Those of them that choose a platform or a workload."""
        return [axis for axis in self.within if owner(axis) in INPUTS]

    @property
    def condition_axes(self) -> list[str]:
        """Those with an overall ranking for each of their values. The others are summed up."""
        return [a for a in self.within if a in self.kept_apart or a not in self.instance_axes]

    @property
    def summed_axes(self) -> list[str]:
        return [axis for axis in self.within if axis not in self.condition_axes]

    @property
    def replicate_name(self) -> str:
        return "window" if self.windows else "seed"

    @property
    def more_is_better(self) -> bool:
        return bool(METRICS[self.kind][self.metric].more_is_better)

    @property
    def first_seed(self) -> int:
        return KINDS[self.kind].options.of({"seed": self.fixed.get("seed")}).seed

    def combinations(self, axes: list[str]) -> list[Labels]:
        """A variant that a parameter does not apply to comes once, with no value of it."""
        choices = itertools.product(*(self.axes[axis] for axis in axes))
        every = (self.without_idle_values(dict(zip(axes, c, strict=True))) for c in choices)
        return list({tuple(labels.values()): labels for labels in every}.values())

    def without_idle_values(self, labels: Labels) -> Labels:
        if VARIANT not in labels:
            return labels
        bundle = self.axes[VARIANT][labels[VARIANT]]
        idle = [
            axis for axis in labels if axis in self.baseline and not self._applies(axis, bundle)
        ]
        return labels | dict.fromkeys(idle, "")

    def runs(self) -> list[StudyRun]:
        runs, first_seed = [], self.first_seed
        for labels in self.combinations(list(self.axes)):
            settings = self.settings(labels)
            for n in self.replicates:
                seed = first_seed if self.windows else first_seed + n
                window = {"window": f"{n + 1}/{self.windows}"} if self.windows else {}
                runs.append(
                    StudyRun(self.kind, labels, seed, n, settings | window | {"seed": seed})
                )
        return runs

    def settings(self, labels: Labels) -> dict[str, Any]:
        """The platform, the workload and the options, at one value of each axis."""
        common = self.fixed | self.values(labels)
        bundle = common.pop(VARIANT, {})
        kept = {name: value for name, value in common.items() if self._applies(name, bundle)}
        return with_parameters(self.kind, kept | bundle)

    def values(self, labels: Labels) -> dict[str, Any]:
        return {a: self.axes[a][label] for a, label in labels.items() if label in self.axes[a]}

    def _applies(self, name: str, bundle: dict[str, Any]) -> bool:
        """A parameter goes with the study's own rule, or else with those of its variants."""
        rule = owner(name)
        if rule in self.axes or rule == "slurm":  # its settings add up
            return True
        if rule in self.fixed:
            return bool(bundle.get(rule, self.fixed[rule]) == self.fixed[rule])
        return rule in bundle or not any(rule in b for b in self.axes.get(VARIANT, {}).values())


def name_of(labels: Labels, *, always_axis: bool = False) -> str:
    """The value alone, if it speaks for itself, and otherwise as AXIS=VALUE."""
    labels = {axis: value for axis, value in labels.items() if value}
    if len(labels) == 1 and not always_axis:
        ((axis, value),) = labels.items()
        is_a_name = value[:1].isalpha() and value not in ("true", "false", "default")
        if is_a_name or axis in (VARIANT, *INPUTS):
            return value
    return " ".join(f"{axis}={value}" for axis, value in labels.items())
