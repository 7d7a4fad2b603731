"""The options of the workload generators."""

from dataclasses import dataclass

from simsched.common import units
from simsched.options.declare import Options, option


@dataclass(frozen=True, kw_only=True)
class GeneratorOptions(Options):
    seed: int = option(0, units.whole, "N", "The same seed gives the same workload.")


@dataclass(frozen=True, kw_only=True)
class TraceOptions(GeneratorOptions):
    jobs: int = option(1000, units.count, "N", "Number of jobs.")
    processors: int = option(64, units.count, "N", "Size of the machine that the trace is for.")
    load: float = option(0.75, units.number.positive, "F", "Work offered, over that capacity.")


@dataclass(frozen=True, kw_only=True)
class ParallelOptions(GeneratorOptions):
    jobs: int = option(200, units.count, "N", "Number of jobs.")
    widest: int = option(8, units.count, "N", "Jobs take from 2 to this many hosts.")
    gap: float = option(40.0, units.seconds, "TIME", "Mean time between submissions.")
    traffic: float = option(
        4e8, units.bandwidth, "RATE", "What each host sends, to keep up with computing at 1Gf."
    )
