"""The audit of a MapReduce job."""

from collections import Counter
from collections.abc import Iterator

from simsched.results.check.findings import TOLERANCE, Audit
from simsched.results.check.tasks import name_of, order_faults, together
from simsched.results.result import Result
from simsched.results.tables import Record, as_rows


def audit_mapreduce(result: Result) -> Audit:
    attempts, job = as_rows(result.tasks), result.summary["job"]
    faults = list(order_faults(attempts))
    for phase, tasks in (("map", job["input_chunks"]), ("reduce", job["reduces"])):
        of_phase = [row for row in attempts if row["phase"] == phase]
        done = Counter(row["task_id"] for row in of_phase if row["state"] == "done")
        names = (f"{phase}-{number}" for number in range(tasks))
        faults += [f"task {name} is done {done[name]} times" for name in names if done[name] != 1]
        faults += _slot_faults(of_phase, job[f"{phase}_slots"])
    faults += _shuffle_faults(attempts)
    return Audit(f"{len(attempts):,} attempts", faults)


def _slot_faults(attempts: list[Record], slots: int) -> Iterator[str]:
    lasting = [row for row in attempts if row["finish"] - row["assigned"] > TOLERANCE]
    for row, present in together(lasting, "assigned"):
        if len(present) > slots:
            yield f"{name_of(row)} makes {len(present)} on {row['host']}, which has {slots} slots"


def _shuffle_faults(attempts: list[Record]) -> Iterator[str]:
    first_output: dict[str, float] = {}
    for row in attempts:
        if row["phase"] == "map" and row["state"] != "cancelled":
            name, finish = row["task_id"], float(row["finish"])
            first_output[name] = min(finish, first_output.get(name, finish))
    last_map = max(first_output, key=first_output.__getitem__, default="")
    for row in attempts:
        if row["shuffle_end"] < first_output.get(last_map, 0) - TOLERANCE:
            yield f"{name_of(row)} ends its shuffle before task {last_map} has finished"
