"""Write docs/options.md and docs/metrics.md from the declarations in the source."""

from collections.abc import Iterator
from pathlib import Path

import click

from simsched.cli.help import OPTION_GROUPS, GroupedOptions, in_groups, options_of
from simsched.cli.main import simsched
from simsched.results.metrics.catalog import METRICS

DOCS = Path(__file__).resolve().parents[1] / "docs"
NOTICE = "<!-- Written by scripts/reference_pages.py. Change the source, then run that. -->\n"

OPTIONS = """# Options

An option has one name everywhere: `--max-jobs` on the command line is `max_jobs` in Python and in
a study file. `--out` and `--json` are for the command line only.

| Value | Written as |
|---|---|
| SPEED, FLOPS | `2Gf`, `500Mf`, or a number of flops |
| SIZE | `64MiB`, `2GB`, or a number of bytes |
| RATE | `125MBps`, `10Gbps`, or a number of bytes a second |
| TIME | `30s`, `90min`, `2h`, `1d`, or a number of seconds |
| RULE | `NAME`, `NAME:key=value,key=value`, or [your own](rules.md) as `file.py:Name:key=value`. Values with no key go by position. |

The exit status is 0 when done, 2 for bad input or usage, 130 when interrupted, and 1 otherwise.
Progress and notes go to stderr.
"""

METRICS_INTRO = """# Metrics

A metric that is undefined, such as a mean over no jobs, is `null` in JSON and `None` in Python.

Batch metrics other than counts are over the jobs that ran, killed ones too. For a job, n is its
size, r the time it held processors, w its wait, F = w + r, and B = max(1, F / max(r, τ)). Where
jobs have [overheads or change size](preemption.md), slowdowns take the time computed for r. τ is
`--slowdown-bound` and p is `--pnorm`. Runs, clusters and levels are defined under
[Topology](topology.md).
"""


def commands(group: click.Group, path: str) -> Iterator[tuple[str, click.Command]]:
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def options_page() -> str:
    lines = [NOTICE + OPTIONS]
    for path, command in commands(simsched, "simsched"):
        context = click.Context(command)
        usage = " ".join([path, *command.collect_usage_pieces(context)[1:]])
        lines.append(f"## `{usage}`\n\n{command.get_short_help_str(200)}\n")
        options = {k: v for k, v in options_of(command, context).items() if k != "help"}
        is_grouped = isinstance(command, GroupedOptions)
        for title, records in in_groups(OPTION_GROUPS if is_grouped else {}, options):
            cells = ([f"`{flag}`", text] for flag, text in records)
            rows = ("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in cells)
            lines.append(
                "\n".join(
                    [f"| {title if is_grouped else 'Option'} | Meaning |", "|---|---|", *rows, ""]
                )
            )
    return "\n".join(lines)


def metrics_page() -> str:
    lines = [NOTICE + METRICS_INTRO]
    better = {True: "more", False: "less", None: ""}
    for kind, metrics in METRICS.items():
        lines += [f"## `{kind}`\n", "| Metric | Unit | Better | Meaning |", "|---|---|---|---|"]
        lines += [
            f"| `{name}` | {metric.unit} | {better[metric.more_is_better]} | {metric.meaning} |"
            for name, metric in metrics.items()
        ]
        lines.append("")
    return "\n".join(lines)


PAGES = {"options.md": options_page, "metrics.md": metrics_page}

if __name__ == "__main__":
    for page, write in PAGES.items():
        (DOCS / page).write_text(write(), "utf-8")
