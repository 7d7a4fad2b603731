"""Progress bars and notes, on stderr."""

import logging
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("simsched")

Advance = Callable[[int], None]

_bars_shown = True


def hide_bars() -> None:
    """For a process that shares its terminal with others."""
    global _bars_shown
    _bars_shown = False


@contextmanager
def progress_bar(label: str, total: int, *, log_steps: int = 0) -> Iterator[Advance]:
    """Yield a function that takes the amount done so far.

    A terminal gets a bar. Anything else gets `log_steps` plain lines.
    """
    in_main_thread = threading.current_thread() is threading.main_thread()  # bars would overlap
    if _bars_shown and in_main_thread and sys.stderr.isatty():
        from rich.console import Console
        from rich.progress import Progress

        with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as bar:
            task = bar.add_task(label, total=total)
            yield lambda done: bar.update(task, completed=done, refresh=True)
        return

    steps_shown = 0

    def print_step(done: int) -> None:
        nonlocal steps_shown
        if log_steps and (step := done * log_steps // total) > steps_shown:
            steps_shown = step
            print(f"{label}: {done * 100 // total}%", file=sys.stderr, flush=True)

    yield print_step
