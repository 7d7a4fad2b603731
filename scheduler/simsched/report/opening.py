"""The top of the page: what was run, its headline figures, and what they cover."""

import shlex
from collections.abc import Iterator
from html import escape

from simsched.base.errors import listing
from simsched.base.notes import counted
from simsched.base.readable import moment_text
from simsched.report.markup import paragraph, table
from simsched.report.timeline import Clock
from simsched.results.metrics.catalog import headline_rows
from simsched.results.result import ResultData
from simsched.results.study_view import tables_to_show

_MAIN_RULE = {"batch": "policy", "tasks": "score", "mapreduce": "speculation"}
_MOST_FLAGS_IN_A_TITLE = 4
# A card that leads to its cause: it chooses the first row, among those with this word if any.
_FINDS = {
    **dict.fromkeys(["max_wait", "longest_wait"], ""),
    **{"killed_jobs": "killed", "rejected_jobs": "rejected", "dropped_tasks": "dropped"},
    **dict.fromkeys(["backups", "maps_speculative_local", "maps_speculative_remote"], "backup"),
    "reduces_speculative": "backup reduce",
    "failed_jobs": "failed",
}


def title_of(result: ResultData) -> str:
    if "tuned" in result.summary:
        tuned = listing(result.summary["tuning"]["ranges"])
        return f"Tuning of {tuned}, by {result.options['metric']}"
    if result.kind == "study":
        return f"Study of {listing(result.options['vary'])}, by {result.options['metric']}"
    inputs = result.summary["inputs"]
    flags = result.summary["command"][4:] if result.summary["command_is_recorded"] else []
    title = f"{result.kind}: {inputs['workload']['name']} on {inputs['platform']['name']}"
    rule = "planner" if result.options.get("planner") else _MAIN_RULE.get(result.kind)
    if not rule:
        return title
    others = [flag.removeprefix("--") for flag in flags if not flag.startswith(f"--{rule}=")]
    settings = [f"{rule}={result.options[rule]}", *others]
    more = ", …" if len(settings) > _MOST_FLAGS_IN_A_TITLE else ""
    return f"{title}, with {', '.join(settings[:_MOST_FLAGS_IN_A_TITLE])}{more}"


def study_opening(result: ResultData) -> Iterator[str]:
    yield from map(paragraph, result.summary["verdict"])
    yield from (paragraph(line, "warning") for line in result.summary["warnings"])
    yield from (table(each.rows) for each in reversed(tables_to_show(result)))


def run_opening(result: ResultData, clock: Clock | None) -> Iterator[str]:
    command = result.summary["command"]
    differences = ", ".join(flag.replace("=", " ", 1) for flag in command[4:])
    if not result.summary["command_is_recorded"]:
        yield paragraph(f"Options that were given or worked out: {differences or 'none'}.")
    elif differences:
        yield paragraph(f"Options that differ from the defaults: {differences}.")
    else:
        yield paragraph("Every option has its default.")
    yield f'<pre class="command">{escape(shlex.join(command))}</pre>'
    yield paragraph(
        "That command repeats the run, from the same folder. An input that was given by its full "
        "path, or as a Python object, has only its name there.",
        "note",
    )
    cards = (_card(result, *row) for row in headline_rows(result.kind, result.metrics))
    yield f'<div class="figures">{"".join(cards)}</div>'
    yield from (paragraph(line, "warning") for line in _what_is_covered(result, clock))


def _card(result: ResultData, metric: str, value: str, in_full: str) -> str:
    content = f"<b>{value}</b>{metric.replace('_', ' ')}"
    if metric in _FINDS and result.metrics[metric]:
        return f'<button data-find="{_FINDS[metric]}" title="{in_full}">{content}</button>'
    return f'<div title="{in_full}">{content}</div>'


def _what_is_covered(result: ResultData, clock: Clock | None) -> Iterator[str]:
    if clock and not clock.is_whole_run:
        yield (
            f"The charts over time, and their table, show only the stretch from "
            f"{moment_text(clock.first)} to {moment_text(clock.last)}. The figures above, and "
            "everything below those charts, are not limited to it."
        )
    if clock and clock.warmup_end is not None:
        yield (
            f"The warm-up is {counted(result.metrics['warmup_jobs'], 'job')}, submitted up to "
            f"{moment_text(clock.warmup_end)}. The figures above and the charts of waits leave "
            "them out. The charts over time show them, and shade that time."
        )
