"""Jobs as an order sees them: a column for each field, and one for each label."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simsched.base.columns import Column
from simsched.base.errors import choices_hint
from simsched.interface.batch import JOB_NUMBERS, JOB_TEXTS, Job

_FIELDS = dict.fromkeys(JOB_NUMBERS, float) | dict.fromkeys(JOB_TEXTS, str)


class JobColumns:
    def __init__(self, label_types: Mapping[str, type]) -> None:
        """A label has its column even while no waiting job has it. A field hides its namesake."""
        self.types: dict[str, type] = {**label_types, **_FIELDS}

    def of(self, jobs: Sequence[Job], name: str) -> Column:
        if name not in self.types:
            raise AttributeError(f"jobs has no column {name!r}; {choices_hint(name, self.types)}")
        cells = [self.cell(job, name) for job in jobs]
        return np.array(cells, object if self.types[name] is str else float)

    def cell(self, job: Job, name: str) -> Any:
        if name in _FIELDS:
            return getattr(job, name)
        if self.types[name] is str:
            return str(job.labels.get(name, ""))
        return job.labels.get(name, math.nan)
