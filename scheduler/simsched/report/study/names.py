"""What a study's charts call its variants, its instances and its metric."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath

from simsched.base.columns import Column
from simsched.base.tables import Table, row_count, text
from simsched.results.metrics.catalog import METRICS
from simsched.results.result import ResultData
from simsched.results.study_view import in_readable_units, metric_title

_SELF_EXPLAINING = ("platform", "workload", "variant")


@dataclass(frozen=True)
class Names:
    stored: ResultData

    @cached_property
    def result(self) -> ResultData:
        """What the charts draw."""
        return in_readable_units(self.stored)

    @property
    def within(self) -> list[str]:
        return list(self.result.options["within"])

    @property
    def compared(self) -> list[str]:
        return list(self.result.options["baseline"])

    @property
    def metric(self) -> str:
        return metric_title(self.stored, self.stored.options["metric"])

    @property
    def metric_and_direction(self) -> str:
        options = self.result.options
        more_is_better = METRICS[options["kind"]][options["metric"]].more_is_better
        hints = {True: ", higher is better", False: ", lower is better", None: ""}
        return self.metric + hints[more_is_better]

    def of(self, table: Table, axes: list[str]) -> Column:
        """A name for each row, from its values on these axes."""

        def part(axis: str, row: int) -> str:
            value = str(table[axis][row])
            if axis in self._axes_of_files:
                return PurePath(value).name
            if len(axes) == 1 or axis in _SELF_EXPLAINING:
                return value
            return f"{axis.removeprefix('workload.')}={value}"

        rows = range(row_count(table))
        return text(", ".join(part(a, row) for a in axes if table[a][row]) for row in rows)

    @cached_property
    def _axes_of_files(self) -> set[str]:
        """Those whose files all have different names, so that the folders can be left out."""
        axes = self.result.options["vary"]
        return {
            axis
            for axis in axes.keys() & {"platform", "workload"}
            if all(PurePath(value).suffix[1:].isalpha() for value in axes[axis])
            and len({PurePath(value).name for value in axes[axis]}) == len(axes[axis])
        }
