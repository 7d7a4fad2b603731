"""Reservation requests, as bodies of YARN's `reservation/submit` call."""

from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field, structs

from simsched.base.bounds import MAX_TASKS, check_count, clock_origin
from simsched.base.errors import InputError, choices_hint, located
from simsched.base.notes import note_unused
from simsched.files.dates import on_the_clock
from simsched.files.jsonfile import keys_beyond, read_json, typed

INTERPRETERS = ("ANY", "ALL", "ORDER", "ORDER_NO_GAP")

Milliseconds = Annotated[int, Meta(ge=0, le=10**15)]
Whole = Annotated[int, Meta(ge=0, le=10**9)]
Number = Annotated[int, Meta(le=10**9)]


class Capability(Struct, frozen=True):
    memory: Whole
    vcores: Whole = field(name="vCores")


class Stage(Struct, frozen=True):
    capability: Capability
    duration: Milliseconds
    containers: Number = field(name="num-containers")
    gang: Number = field(default=1, name="min-concurrency")


class Request(Struct, frozen=True):
    id: str
    user: str
    arrival: int
    deadline: int
    interpreter: str
    stages: list[Stage]


class _Stages(Struct, rename="kebab"):
    reservation_request_interpreter: int | str
    reservation_request: list[Stage] | Stage = []


class _Definition(Struct, rename="kebab"):
    arrival: Milliseconds
    deadline: Milliseconds
    reservation_requests: _Stages
    recurrence_expression: int | str = 0


class _Body(Struct, rename="kebab"):
    reservation_definition: _Definition
    reservation_id: int | str | None = None
    user: int | str = ""


def read_requests(path: Path) -> list[Request]:
    document = read_json(path)
    bodies = document if isinstance(document, list) else [document]
    if not bodies:
        raise InputError(f"{path}: it holds no request; add one")
    requests = [_request(body, f"{path}: request {n}", n) for n, body in enumerate(bodies, 1)]
    note_unused(path, "keys", _unused_keys(bodies))
    return requests


def read_requests_beside(path: Path, origin: float) -> list[Request]:
    """With their windows on the clock of a workload that has this origin."""
    requests = []
    for request in read_requests(path):
        arrival = request.arrival / 1000
        with located(f"{path}: {request.id}: arrival"):
            shift = round(1000 * (on_the_clock(arrival, origin) - arrival))
        is_a_date = clock_origin(request.deadline / 1000)
        deadline = request.deadline if is_a_date else request.deadline + shift
        requests.append(
            structs.replace(request, arrival=request.arrival + shift, deadline=deadline)
        )
    return requests


def _unused_keys(bodies: list[Any]) -> list[str]:
    definitions = [body["reservation-definition"] for body in bodies]
    groups = [definition["reservation-requests"] for definition in definitions]
    listed = [group.get("reservation-request", []) for group in groups]
    stages = [stage for each in listed for stage in (each if isinstance(each, list) else [each])]
    return [
        *keys_beyond(_Body, bodies, ()),
        *keys_beyond(_Definition, definitions, ["reservation-name"]),
        *keys_beyond(_Stages, groups, ()),
        *keys_beyond(Stage, stages, ()),
        *keys_beyond(Capability, [stage["capability"] for stage in stages], ()),
    ]


def _request(document: Any, place: str, number: int) -> Request:
    body = typed(document, _Body, place)
    definition = body.reservation_definition
    given = definition.reservation_requests
    stages = given.reservation_request
    stages = stages if isinstance(stages, list) else [stages]
    names = {str(code): name for code, name in enumerate(INTERPRETERS)}
    code = str(given.reservation_request_interpreter).upper().removeprefix("R_")
    with located(place):
        if names.get(code, code) not in INTERPRETERS:
            raise InputError(
                f"unknown interpreter {code}; {choices_hint(code, [*names, *INTERPRETERS])}"
            )
        if str(definition.recurrence_expression) != "0":
            raise InputError("recurrence is not supported; list each occurrence as a request")
        check_count(sum(s.containers // max(1, s.gang) for s in stages), MAX_TASKS, "gangs")
    name = f"request-{number}" if body.reservation_id is None else str(body.reservation_id)
    window = definition.arrival, definition.deadline
    return Request(name, str(body.user), *window, names.get(code, code), stages)
