"""`simsched predict` and `simsched reserve`."""

import json
from pathlib import Path
from typing import Any

import click

import simsched
from simsched.base.readable import is_a_date, moment_text
from simsched.cli.flags import PATH, as_json, flags, out_folder
from simsched.cli.printing import print_rows
from simsched.cli.simulate import run_and_save
from simsched.options.planning import PredictOptions, ReserveOptions


@click.command()
@click.argument("platform", type=PATH)
@click.argument("queue", metavar="QUEUE", type=PATH)
@flags(PredictOptions)
@out_folder
@as_json
def predict(
    platform: Path, queue: Path, out: Path | None, force: bool, as_json: bool, **options: Any
) -> None:
    """Say when each waiting job will start.

    QUEUE is a CSV file, or squeue's output with bars between its columns.
    """
    from simsched.base.tables import as_rows

    result = run_and_save(lambda: simsched.predict(platform, queue, **options), out, force)
    jobs = [
        {k: None if v == "" or v != v else v for k, v in row.items()}
        for row in as_rows(result.jobs)
    ]
    if as_json:
        click.echo(json.dumps({"jobs": jobs}, indent=2))
        return
    zone = "" if result.summary["has_local_times"] else "Z"
    rows = [
        (str(j["id"]), j["queue"] or "", _when(j["start"], zone), j["reason"] or "starts now")
        for j in jobs
    ]
    print_rows([("id", "queue", "start", "reason"), *rows], right=[2])
    if held := result.metrics["held_jobs"]:
        click.echo(f"Held jobs, which get no booking: {held}.", err=True)


def _when(time: float | None, zone: str = "Z") -> str:
    """A date is in ISO 8601. squeue's have no zone, so ours are then on its clock too."""
    if time is None:
        return "none"
    return moment_text(time).replace(" ", "T") + zone if is_a_date(time) else moment_text(time)


@click.command()
@click.argument("platform", type=PATH)
@click.argument("requests", type=PATH)
@flags(ReserveOptions)
@out_folder
@as_json
def reserve(
    platform: Path, requests: Path, out: Path | None, force: bool, as_json: bool, **options: Any
) -> None:
    """Admit deadline reservations, as Hadoop YARN would."""
    result = run_and_save(lambda: simsched.reserve(platform, requests, **options), out, force)
    reservations = result.summary["reservations"]
    if as_json:
        click.echo(json.dumps({"reservations": reservations}, indent=2))
        return
    rows = []
    for entry in reservations:
        if placed := [each for stage in entry["stages"] for each in stage["allocations"]]:
            start, end = min(a["start"] for a in placed), max(a["end"] for a in placed)
            span = f"from {_when(start / 1000)} to {_when(end / 1000)}"
            state = "replaced" if entry["replaced"] else "accepted"
            rows.append((entry["id"], state, f"{span}, by the {entry['agent']} agent"))
        else:
            rows.append((entry["id"], "refused", entry["reason"]))
    print_rows(rows)


COMMANDS = (predict, reserve)
