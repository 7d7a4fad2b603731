import csv
import io
import json
import math
import multiprocessing
import warnings

import numpy as np
import pandas
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import simsched
from simsched.base.tables import text
from simsched.check.audit import audit
from simsched.cli.look import explain
from simsched.report.page import charts_of
from simsched.results.metrics.catalog import METRICS
from simsched.results.result import write_table
from support import ROOT, assert_refused, cli

JOBS = [(0, 10, 1, 10), (0.5, 7, 2, 5), (1, 5, 9, 5)]
BATSIM_COLUMNS = (
    "job_id,workload_name,profile,submission_time,requested_number_of_resources,requested_time,"
    "success,final_state,starting_time,execution_time,finish_time,waiting_time,turnaround_time,"
    "stretch,allocated_resources,consumed_energy,metadata,"
)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_saved_result_loads_as_it_was(files):
    result = files.batch(2, JOBS)
    result.save(files.folder / "a/b")
    loaded = simsched.load_result(files.folder / "a/b")
    assert loaded.summary == result.summary
    assert list(result.metrics) == list(METRICS["batch"])
    for name, table in result.tables.items():
        assert pandas.DataFrame(loaded.tables[name]).equals(pandas.DataFrame(table))
    header, _, killed, rejected = (files.folder / "a/b/jobs.csv").read_text().splitlines()
    assert header.startswith(BATSIM_COLUMNS)
    assert ",0.5,2,5,0,COMPLETED_WALLTIME_REACHED,10,5,15,9.5,14.5,2.9,0-1,-1," in killed
    assert ",0,REJECTED,,,,,,,,," in rejected


def test_the_same_inputs_give_the_same_bytes_and_json_is_the_summary(files):
    arguments = ("batch", "platforms/mixed.xml", "workloads/trace.swf", "--json", "--out")
    first, _ = cli(*arguments, files.folder / "a"), cli(*arguments, files.folder / "b")
    assert contents(files.folder / "a") == contents(files.folder / "b")
    assert json.loads(first.stdout) == simsched.load_result(files.folder / "a").summary


@pytest.mark.parametrize("name", ["=1+1", "+x", "-x", "@x", "'x", "007"])
def test_text_stays_text(files, name):
    files.batch(files.hosts({"id": name}), JOBS).save(files.folder / "out")
    cell = (files.folder / "out/hosts.csv").read_text().splitlines()[1]
    assert cell[0] in "'0"
    assert simsched.load_result(files.folder / "out").hosts["host"].tolist() == [name]


def test_a_result_replaces_a_result_and_keeps_the_users_files(files):
    out = files.folder / "out"
    files.batch(2, JOBS).save(out)
    files.write("out/notes/mine.txt", "keep")
    cli("report", out, "--figures", "svg")
    files.write("out/figures/paper.pdf", "keep")
    files.batch(9, JOBS).save(out)
    assert not np.isnan(simsched.load_result(out).jobs["starting_time"]).any()
    assert (out / "notes/mine.txt").read_text() == "keep"
    assert not (out / "report.html").exists()
    assert [path.name for path in (out / "figures").iterdir()] == ["paper.pdf"]
    assert not list(files.folder.glob(".*"))


def test_a_users_file_is_never_overwritten(files):
    out = files.folder / "out"
    files.batch(2, JOBS).save(out)
    mine = [files.write(f"out/{name}", "mine") for name in ("queue.csv", "report.html")]
    files.batch(2, JOBS).save(out)
    with pytest.raises(simsched.InputError, match=r"queue\.csv is your own file"):
        files.batch(2, JOBS, snapshot_at=1).save(out)
    assert_refused(cli("report", out), "report.html is your own file")
    assert [path.read_text() for path in mine] == ["mine", "mine"]
    assert len(simsched.load_result(out).jobs["job_id"]) == len(JOBS)


def test_a_result_keeps_the_file_that_it_was_made_from(files):
    out = files.folder / "out"
    files.batch(2, JOBS, snapshot_at=1).save(out)
    queue = (out / "queue.csv").read_text()
    simsched.predict(files.cluster(2), out / "queue.csv", now=1).save(out)
    assert (out / "queue.csv").read_text() == queue


def test_saves_at_once_to_one_new_folder_all_succeed(files):
    result, context = files.batch(2, JOBS), multiprocessing.get_context("fork")
    barrier = context.Barrier(4)

    def save():
        for number in range(10):
            barrier.wait(30)
            result.save(files.folder / f"new/out{number}")

    savers = [context.Process(target=save) for _ in range(4)]
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        for saver in savers:
            saver.start()
    for saver in savers:
        saver.join()
    assert [saver.exitcode for saver in savers] == [0] * 4
    assert [simsched.load_result(f).metrics for f in (files.folder / "new").iterdir()] == [
        result.metrics
    ] * 10


@pytest.mark.parametrize("out", ["loop", "loop/below"])
def test_a_loop_of_links_is_named(files, out):
    (files.folder / "loop").symlink_to("loop")
    for command in (["tasks", files.cluster(1), "bag:1"], ["generate", "bag"]):
        assert_refused(cli(*command, "--out", files.folder / out), "leads back to itself")


def test_another_folder_is_never_replaced(files):
    files.write("thesis/summary.json", "{}")
    done = cli("batch", files.cluster(2), files.swf(JOBS), "--out", files.folder / "thesis")
    assert_refused(done, "thesis", "not a result")
    assert contents(files.folder / "thesis") == {"summary.json": b"{}"}


def test_a_newer_format_is_refused(files):
    result = files.batch(2, JOBS)
    result.summary["format_version"] += 1
    result.save(files.folder / "out")
    with pytest.raises(simsched.InputError, match="upgrade simsched"):
        simsched.load_result(files.folder / "out")


@pytest.mark.parametrize(
    "folder",
    sorted(ROOT.glob("tests/stored/*/*")),
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_results_of_earlier_versions_open_check_explain_and_report(folder, tmp_path):
    """The folders in tests/stored are never written again."""
    result = simsched.load_result(folder)
    for name, table in result.tables.items():
        stored = pandas.read_csv(folder / f"{name}.csv")
        assert pandas.DataFrame(table)[stored.columns].shape == stored.shape
    assert charts_of(result)
    assert '<div class="chart"' in result.report(tmp_path).read_text()
    if result.kind in ("batch", "tasks", "mapreduce"):
        assert audit(folder).faults == []
        table = result.tables.get("jobs") or result.tasks
        name = next(iter(table.values()))[-1]
        told = CliRunner().invoke(explain, [str(folder), name])
        assert told.exit_code == 0 and "It finished at" in told.output
    result.save(tmp_path / "again")
    assert contents(tmp_path / "again") == contents(folder)


@given(
    st.lists(st.tuples(st.floats(), st.text('ab ,"\né'), st.integers(-(2**62), 2**62)), min_size=1)
)
def test_whole_numbers_are_written_with_no_point_and_nan_as_nothing(files, rows):
    numbers, words, counts = zip(*rows, strict=True)
    table = {"x": np.array(numbers), "word": text(words), "n": np.array(counts)}
    write_table(files.folder / "table.csv", table)

    def cell(x):
        return "" if math.isnan(x) else int(x) if abs(x) < 2**53 and x.is_integer() else x

    expected = io.StringIO()
    csv.writer(expected, lineterminator="\n").writerows([table, *((cell(x), *r) for x, *r in rows)])
    assert (files.folder / "table.csv").read_bytes().decode() == expected.getvalue()
