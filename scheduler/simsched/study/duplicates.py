"""Telling identical instances by their runs, since files and options can differ to no effect."""

from collections.abc import Hashable

from simsched.base.columns import Column
from simsched.base.tables import Table
from simsched.study.model import Study

# What the work went through. Idle hosts, or another start of the clock, change none of these.
_OF_THE_SCHEDULE = (
    *("jobs", "tasks", "dropped_tasks", "makespan", "mean_wait", "max_wait", "p95_wait"),
    *("mean_flow_time", "p95_flow_time", "mean_response_time", "p95_response_time"),
)


def outcome_of(study: Study, runs: Table, rows: Column) -> Hashable:
    """It is equal for two instances if these rows of `runs` are, to within rounding."""
    metrics = [name for name in (study.metric, *_OF_THE_SCHEDULE) if name in runs]
    return tuple(f"{value:.10g}" for name in metrics for value in runs[name][rows])
