"""The pod lists of Alibaba's GPU trace."""

from pathlib import Path

from simsched.base import units
from simsched.base.errors import InputError
from simsched.base.notes import counted, note
from simsched.files.csvfile import NOT_AVAILABLE, Row, Sheet
from simsched.workload.tasks.model import Implementation, Requirements, TaskRecord

_REQUESTS = ("name", "cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
_COLUMNS = dict.fromkeys(
    [*_REQUESTS, "gpu_spec", "creation_time", "deletion_time", "scheduled_time"], ()
)


def read_pods(text: str, path: Path, reference_speed: float | None) -> list[TaskRecord]:
    """Without a speed, the times are not read, and the pods have no work."""
    sheet = Sheet(path, text, _COLUMNS, _REQUESTS, NOT_AVAILABLE)
    if reference_speed and not {"creation_time", "deletion_time"} <= sheet.positions.keys():
        raise InputError(
            f"{path}: a replay needs the columns creation_time and deletion_time; "
            "add them, or run the list with --fill 1.3"
        )
    labels = sheet.labels()
    tasks = []
    without_cpu = 0
    for row in sheet:
        if not row.text("name"):
            raise row.fault("name is empty; fill it in")
        without_cpu += not row.value("cpu_milli", units.whole)
        requires = _requirements(row)
        release, seconds = _times(row) if reference_speed else (0.0, 0.0)
        work = Implementation(seconds * (reference_speed or 0) * requires.cores, requires)
        tasks.append(TaskRecord(row.text("name"), [work], release=release, labels=labels(row)))
    if without_cpu:
        pods = counted(without_cpu, "pod")
        note(f"a pod with a cpu_milli of 0 holds a thousandth of a core: {pods} in all.", path)
    return tasks


def _requirements(row: Row) -> Requirements:
    count = row.value("num_gpu", units.whole)
    each = row.value("gpu_milli", units.whole) if count else 1000
    if not 0 < each <= 1000 or (count > 1 and each < 1000):
        raise row.fault(
            f"{count} GPUs of {each} thousandths cannot be given; "
            "expected a gpu_milli of 1000, or from 1 to 999 with a num_gpu of 1"
        )
    return Requirements(
        cores=units.cores(max(1, row.value("cpu_milli", units.whole)) / 1000),
        gpus=units.gpus(count * each / 1000),
        memory=float(round(row.value("memory_mib", units.number) * 2**20)),
        gpu_model=row.label("gpu_spec"),
        asks_for_cpu=row.value("cpu_milli", units.whole) > 0,
    )


def _times(row: Row) -> tuple[float, float]:
    """When it is released, and for how long it runs."""
    created, deleted = (
        row.value(name, units.seconds) for name in ("creation_time", "deletion_time")
    )
    began = row.value("scheduled_time", units.seconds, created)
    if deleted < began:
        raise row.fault(
            "deletion_time is before the pod began; give a later one, or delete the row"
        )
    return created, deleted - began
