"""What a result's page shows."""

from collections.abc import Sequence
from dataclasses import dataclass

from simsched.report.chart import Chart
from simsched.report.listing import Listing
from simsched.report.timeline import Clock, TimeChart


@dataclass(frozen=True)
class Contents:
    charts: Sequence[Chart | TimeChart]  # the main one first
    clock: Clock | None = None
    listings: Sequence[Listing] = ()

    def figures(self) -> list[Chart]:
        return [each if isinstance(each, Chart) else each.figure for each in self.charts]
