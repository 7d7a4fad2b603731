"""`check`, `explain` and the schedule's chart, on runs that lost attempts to failures."""

import pytest

import simsched
from simsched.base.tables import as_rows, column_types, select
from simsched.explain.job import JobStories
from simsched.report.page import charts_of
from simsched.results.upgrade import upgraded
from support import ROOT, faults, without_attempts

STORED = ROOT / "tests/stored/ac8c27e"
JOBS = [
    {"id": "a", "submit": 0, "run_time": 100, "cpus": 1, "walltime": 100, "queue": "a label"},
    {"id": "b", "submit": 5, "run_time": 30, "cpus": 1, "walltime": 30},
]


def run(files, **options):
    """Job b is lost on h1, which is down from 20 to 40. Job a has h0 all along."""
    platform = files.hosts("1Gf", {"state_file": files.profile("20 0\n40 1\n")})
    return simsched.run_batch(platform, JOBS, **options)


def history(attempts):
    names = ("job_id", "attempt", "start", "finish", "ending", "allocated_resources")
    return [tuple(row[name] for name in names) for row in as_rows(attempts)]


@pytest.mark.parametrize(
    ("on_failure", "later", "ending"),
    [
        ("requeue", [("b", 2, 40, 70, "done", "1")], "Its run from 5 s was lost at 20 s"),
        ("kill", [], "It was killed when a host failed at 20 s"),
    ],
)
def test_an_older_result_gets_the_attempts_that_its_run_had(files, on_failure, later, ending):
    result = run(files, on_failure=on_failure)
    expected = [("a", 1, 0, 100, "done", "0"), ("b", 1, 5, 20, "lost", "1"), *later]
    assert history(result.attempts) == expected
    assert faults(result, files.folder) == []
    older = without_attempts(result)
    assert history(upgraded(older).attempts) == expected
    story = " ".join(JobStories(older).named("b"))
    assert ending in story


@pytest.mark.parametrize(
    ("row", "column", "value", "fault"),
    [
        (1, "allocated_resources", "0", "job a and job b (attempt 1) both use processors 0 at 5"),
        (1, "finish", 25, "job b (attempt 1) and the outage of h1 both use processors 1 at 20"),
        (1, "finish", 15, "job b (attempt 1) is lost at 15, when none of its hosts is down"),
        (1, "finish", 45, "job b (attempt 2) is assigned before the attempt before it ends"),
        (1, "start", 4, "job b (attempt 1) starts at 4, before it is eligible"),
        (1, "start", 6, "job b has start 5 in lost.csv, but 6 in attempts.csv"),
        (1, "assigned", 4, "job b (attempt 1) is assigned before it is eligible"),
        (1, "assigned", 6, "job b (attempt 1) starts before it is assigned"),
        (
            1,
            "ending",
            "done",
            "job b (attempt 1) was not stopped, yet its job does not end with it",
        ),
        (2, "attempt", 3, "job b (attempt 3) is misnumbered"),
        (2, "ending", "failed", "job b has final_state COMPLETED_SUCCESSFULLY in jobs.csv, but"),
        (0, "job_id", "z", "job z has attempts, and no row in jobs.csv"),
    ],
)
def test_a_fault_in_the_attempts_is_found(files, row, column, value, fault):
    result = run(files)
    result.attempts[column][row] = value
    assert fault in "\n".join(faults(result, files.folder))


@pytest.mark.parametrize("on_failure", ["requeue", "kill"])
@pytest.mark.parametrize("is_older", [False, True])
def test_any_change_to_the_jobs_run_or_its_lost_one_is_found(files, on_failure, is_older):
    run(files, on_failure=on_failure).save(files.folder / "honest")
    changes = [
        ("lost", "job_id", "a"),
        ("lost", "job_id", "z"),
        ("lost", "start", 6),
        ("lost", "end", 19),
        ("lost", "allocated_resources", "0"),
        ("lost", None, None),
        ("jobs", "starting_time", 15),
        ("jobs", "allocated_resources", "0"),
    ]
    for table, column, value in changes:
        result = simsched.load_result(files.folder / "honest")
        if column:
            result.tables[table][column][-1] = value
        else:
            result.tables[table] = select(result.lost, result.lost["job_id"] != "b")
        assert faults(without_attempts(result) if is_older else result, files.folder), column


def test_processors_that_cannot_be_read_are_refused(files):
    result = run(files)
    result.attempts["allocated_resources"][1] = "many"
    with pytest.raises(simsched.InputError, match=r"attempts\.csv: cannot read the processors"):
        faults(result, files.folder)


def test_a_lost_attempt_in_a_reserved_window_and_a_moved_stage_are_found(files):
    result = simsched.load_result(STORED / "energy")
    result.tables["attempts"] = upgraded(result).attempts
    result.summary["tables"]["attempts"] = column_types(result.attempts)
    assert history(result.attempts)[-1] == ("r1 stage 1", 1, 140, 150, "done", "0")
    for column, value in {"start": 125, "finish": 130, "ending": "lost"}.items():
        result.attempts[column][0] = value
    result.attempts["finish"][-1] = 149
    found = faults(result, files.folder)
    assert "reservation r1 and job a (attempt 1) both use processors 0-1 at 125" in found
    assert "job r1 stage 1 has finish 150 in stages.csv, but 149 in attempts.csv" in found


def test_a_job_that_is_lost_and_then_rejected_passes_and_is_drawn(files):
    def one_chance(view, events):
        lost = [running.job for running in events.lost]
        return [simsched.Reject(job) if job in lost else simsched.Start(job) for job in view.queue]

    result = run(files, policy=one_chance)
    assert history(result.attempts)[1:] == [("b", 1, 5, 20, "lost", "1")]
    assert faults(result, files.folder) == []
    kinds = [box["kind"] for box in charts_of(result)[0].body["datasets"]["boxes"]]
    assert kinds == ["in turn", "lost run", "host down"]


def test_under_a_warmup_or_reservations_the_rows_may_have_more_energy_but_never_less(files):
    warm = files.batch(1, [(0, 10, 1, 10), (20, 10, 1, 10)], watts="100:200", warmup=0.5)
    assert warm.jobs["consumed_energy"].sum() == 2 * warm.metrics["energy_work"]
    for result in (warm, simsched.load_result(STORED / "energy")):
        result.jobs["consumed_energy"] *= 2
        assert faults(result, files.folder) == []
        result.jobs["consumed_energy"] /= 5
        (fault,) = faults(result, files.folder)
        assert fault.startswith("the rows' consumed_energy add up to")
