"""`simsched.reserve`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from simsched.base.notes import collecting_notes
from simsched.base.processes import taking_turns
from simsched.base.tables import Column, Table, from_rows
from simsched.core.reservations.admission import Admission, AdmissionRules, Verdict
from simsched.files.disk import PathLike
from simsched.options.declare import file
from simsched.options.needs import Need
from simsched.options.planning import AdmissionOptions, ReserveOptions
from simsched.platform.capabilities import capabilities
from simsched.runs.inert_options import note_inert_options
from simsched.runs.inputs import InputCache, command
from simsched.runs.result import Result, new_result
from simsched.runs.site import load_steady_site
from simsched.runs.stages import takes
from simsched.workload.reservations import read_requests


@taking_turns()
@collecting_notes()
@takes(ReserveOptions)
def reserve(platform: PathLike, requests: PathLike, **options: Any) -> Result:
    """Admit deadline reservations in order. The keywords are `simsched reserve`'s options."""
    chosen = ReserveOptions.of(options)
    site = load_steady_site(platform, chosen.deployment)
    has = {Need.RESERVATIONS: True, Need.AVERAGE_SHARE: chosen.average_share < 100}
    note_inert_options(chosen, has)
    admission = admission_for(capabilities(site), chosen)
    verdicts = [admission.submit(request) for request in read_requests(file(requests))]

    columns = {"id": "text"} | dict.fromkeys(
        ["stage", "start", "end", "containers", "memory", "vcores"], "integer"
    )
    allocations = [
        (verdict.request.id, number, *allocation, *block[2:])
        for verdict in verdicts
        if verdict.in_force
        for number, stage in enumerate(verdict.stages)
        for allocation, block in zip(stage.allocations, stage.blocks, strict=True)
    ]
    accepted = sum(verdict.agent is not None for verdict in verdicts)
    peaks = admission.total.peak() / np.maximum(1, admission.capacity)
    return new_result(
        "reserve",
        {"reservations": verdicts_table(verdicts), "allocations": from_rows(columns, allocations)},
        options=chosen.recorded(),
        inputs=InputCache().fingerprints(site, file(requests), chosen),
        command=command("reserve", platform, requests, chosen),
        metrics={
            "requests": len(verdicts),
            "accepted": accepted,
            "refused": len(verdicts) - accepted,
            "peak_memory_share": peaks[0],
            "peak_vcores_share": peaks[1],
        },
        capacity=dict(zip(("memory", "vcores"), admission.capacity, strict=True)),
        reservations=list(map(_as_json, verdicts)),
    )


def admission_for(resources: Mapping[str, Column], options: AdmissionOptions) -> Admission:
    rules = AdmissionRules(
        agents=("aligned", "greedy") if options.agent == "default" else (options.agent,),
        step=options.step,
        max_share=options.max_share,
        average_share=options.average_share,
        quota_window=options.quota_window,
    )
    return Admission(resources, rules)


def verdicts_table(verdicts: list[Verdict]) -> Table:
    columns = {"id": "text", "user": "text", "arrival": "integer", "deadline": "integer"}
    columns |= {"accepted": "integer", "replaced": "integer", "agent": "text", "reason": "text"}
    rows = []
    for verdict in verdicts:
        request = verdict.request
        agent = verdict.agent or ""
        asked = request.id, request.user, request.arrival, request.deadline
        rows.append((*asked, bool(agent), verdict.replaced, agent, verdict.reason or ""))
    return from_rows(columns, rows)


def _as_json(verdict: Verdict) -> dict[str, Any]:
    keys = ("start", "end", "containers")
    return {
        "id": verdict.request.id,
        "accepted": verdict.agent is not None,
        "replaced": verdict.replaced,
        "reason": verdict.reason,
        "agent": verdict.agent,
        "stages": [
            {
                "earliest_start": stage.earliest_start,
                "allocations": [dict(zip(keys, each, strict=True)) for each in stage.allocations],
            }
            for stage in verdict.stages
        ],
    }
