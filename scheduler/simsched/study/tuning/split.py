"""Which part of a study tunes, and which is held out for the test."""

import math
import random
from dataclasses import dataclass, replace

from simsched.base.errors import InputError
from simsched.base.tables import rows_by
from simsched.runs.kinds import KINDS
from simsched.study.model import Study
from simsched.study.parameters import owner
from simsched.study.ranking import outcome_of
from simsched.study.runner import DoneRuns
from simsched.workload.source import workload_file


@dataclass(frozen=True)
class Split:
    tuning: Study
    test: Study
    axis: str | None  # whose values are shared out. None stands for the seeds or windows.


def split(study: Study, holdout: float, probe: DoneRuns) -> Split:
    """Instances or replicates are held out, whichever there are more of.

    `probe` has the baseline's first runs on every instance. Seeds that change nothing, or the copy
    of an instance, would only test on the runs that tuned, so they are never held out alone.
    """
    alike = {axis: _sets_alike(probe, axis) for axis in study.instance_axes}
    varied = [axis for axis in alike if len(alike[axis]) > 1]
    instances = math.prod(len(alike[axis]) for axis in varied)
    overlap = _samples_overlap(probe)
    if len(study.replicates) > instances and _replicates_matter(probe) and not overlap:
        kept = _kept(len(study.replicates), holdout)
        parts = study.replicates[:kept], study.replicates[kept:]  # so the later windows test
        tuning, test = (replace(study, replicates=part) for part in parts)
        return Split(tuning, test, None)
    if not varied and overlap:
        raise InputError(
            "samples of one trace overlap, so the test would hold jobs that tuned; "
            "use windows in place of sample and seeds"
        )
    if not varied:
        raise InputError(
            "there is nothing to hold out for the test, since every seed and instance gives the "
            "same run; give several workloads, a generator, noise, or windows of a trace"
        )
    # If workloads vary, none is in both parts: it would be much the same problem on any platform.
    axis = max(varied, key=lambda axis: (owner(axis) == "workload", len(alike[axis])))
    sets = alike[axis]
    drawn = random.Random(f"split {study.first_seed}").sample(sets, _kept(len(sets), holdout))
    tuners = {label for labels in drawn for label in labels}
    values = study.axes[axis]
    tuning, test = (
        replace(
            study,
            axes=study.axes | {axis: {x: values[x] for x in values if (x in tuners) == tunes}},
        )
        for tunes in (True, False)
    )
    return Split(tuning, test, axis)


def _sets_alike(probe: DoneRuns, axis: str) -> list[list[str]]:
    """The labels of an axis, in sets whose runs were the same."""
    labels, runs = list(probe.study.axes[axis]), probe.table
    outcomes = (outcome_of(probe.study, runs, runs[axis] == label) for label in labels)
    return [[labels[row] for row in rows] for rows in rows_by(outcomes).values()]


def _replicates_matter(probe: DoneRuns) -> bool:
    """Whether they do on every instance."""
    count = len(probe.study.replicates)
    by_instance = (probe.outcomes[n : n + count] for n in range(0, len(probe.outcomes), count))
    return all(any(each.metrics != same[0].metrics for each in same) for same in by_instance)


def _samples_overlap(probe: DoneRuns) -> bool:
    """A generator draws a new trace for each seed, and windows do not overlap."""
    generators = KINDS[probe.study.kind].generators
    return not probe.study.windows and any(
        run.settings.get("sample") and workload_file(run.settings["workload"], generators)
        for run in probe.runs
    )


def _kept(count: int, holdout: float) -> int:
    """How many tune. Each part gets at least one."""
    return min(max(1, count - math.ceil(count * holdout - 1e-9)), count - 1)
