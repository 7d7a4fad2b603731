"""Doing a study's runs on a dask.distributed cluster. Each run takes its files with it."""

import logging
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from simsched.base.errors import InputError, SimulationError
from simsched.base.processes import awaited, die_with_parent
from simsched.base.progress import log
from simsched.study.execute import Outcome, execute
from simsched.study.inputs import RunFiles, StudyFiles, code_version
from simsched.study.keys import with_paths
from simsched.study.model import StudyRun

_SECONDS_TO_CONNECT = 15
_SECONDS_BETWEEN_LOOKS = 1  # at the cluster, while no run ends
_SECONDS_TO_FETCH = 5
_NO_WORKER_LEFT = "The dask cluster has no worker left; waiting for another."


def run_on_dask(
    runs: Mapping[int, StudyRun], files: list[RunFiles], inputs: StudyFiles, address: str
) -> Generator[tuple[int, Outcome], None, None]:
    import cloudpickle
    from distributed import Client

    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"--dask: no scheduler at {address} ({error}); check the address"
        ) from None
    with _without_tracebacks(), client:
        # Each file goes to the scheduler once, as a task that any worker can do again.
        contents = {}
        for path in {path for number in runs for path in files[number].portable.values()}:
            contents[path] = client.submit(bytes, path.read_bytes())
            inputs.refuse_changes([path])
        numbers = {}
        for number, run in runs.items():
            needed = {str(path): contents[path] for path in files[number].portable.values()}
            future = client.submit(
                _on_worker, cloudpickle.dumps(run), needed, code_version(), pure=False
            )
            numbers[future] = number
        for future, outcome in awaited(_as_they_end(client, list(numbers), address)):
            yield numbers[future], outcome


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """The client would log one for a lost scheduler, of which we tell in one line."""

    def is_plain(record: logging.LogRecord) -> bool:
        return not record.exc_info

    logger = logging.getLogger("distributed.client")
    logger.addFilter(is_plain)
    try:
        yield
    finally:
        logger.removeFilter(is_plain)


def _as_they_end(client: Any, futures: list[Any], address: str) -> Iterator[tuple[Any, Outcome]]:
    """No wait here is without end, so that the user hears when the cluster has gone."""
    lost = SimulationError(f"--dask: the scheduler at {address} is gone; start it again")
    ended: SimpleQueue[Any] = SimpleQueue()
    for future in futures:
        future.add_done_callback(ended.put)
    left = len(futures)
    has_workers = True
    remark = "The dask cluster has no worker yet; waiting for one."
    while left:
        try:
            future = ended.get(timeout=_SECONDS_BETWEEN_LOOKS)
        except Empty:
            future = None
        if client.status != "running" or (future and future.cancelled()):
            raise lost
        if future and (outcome := _outcome_of(future)):
            left -= 1
            remark = _NO_WORKER_LEFT
            yield future, outcome
            continue
        if future:
            ended.put(future)
        had_workers = has_workers
        try:
            has_workers = bool(client.nthreads())
        except OSError:
            raise lost from None
        if has_workers:
            remark = _NO_WORKER_LEFT
        elif had_workers:
            log.warning(remark)


def _outcome_of(future: Any) -> Outcome | None:
    """None if it cannot be had now, as when the worker that held it has gone."""
    try:
        outcome: Outcome = future.result(timeout=_SECONDS_TO_FETCH)
    except Exception as error:
        if future.status != "error":
            return None
        return Outcome(error=f"on the dask cluster: {error!r}")
    return outcome


def _on_worker(pickled_run: bytes, files: dict[str, bytes], version: str) -> Outcome:
    """A dask worker has threads, which makes forking unsafe, so the run gets a new interpreter."""
    if version != code_version():
        return Outcome(error=f"the worker has simsched {code_version()}; install {version} there")
    with tempfile.TemporaryDirectory(prefix="simsched-") as root:
        for name, content in files.items():
            copy = Path(f"{root}/files{name}")
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(content)
        command = [sys.executable, "-m", __name__, root, str(os.getpid())]
        done = subprocess.run(command, input=pickled_run, stderr=subprocess.PIPE, cwd=root)
        if done.returncode:
            return Outcome(error=f"on the dask worker: {done.stderr.decode(errors='replace')}")
        outcome: Outcome = pickle.loads(Path(root, "outcome").read_bytes())
    return outcome.reworded(lambda text: text.replace(f"{root}/files", ""))


def _execute_in(root: str) -> None:
    run: StudyRun = pickle.load(sys.stdin.buffer)
    settings = {
        name: with_paths(run.kind, name, value, lambda path: Path(f"{root}/files/{path}"))
        for name, value in run.settings.items()
    }
    Path(root, "outcome").write_bytes(pickle.dumps(execute(replace(run, settings=settings))))


if __name__ == "__main__":
    die_with_parent(int(sys.argv[2]))
    _execute_in(sys.argv[1])
