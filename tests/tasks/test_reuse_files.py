"""A host fetches a file once and keeps it, unless `--no-reuse-files` is given."""

from collections import defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

import simsched
from support import faults, notes, rows, shared

PLAIN = "network/model:CM02"
MASTER = {"id": "master_host"}


def reading(seconds=1, **sizes):
    return {"flops": f"{seconds}Gf", "input_files": sizes}


@pytest.mark.parametrize(
    ("reuse", "starts", "moved", "again"),
    [(False, [2, 4, 7], 7e9, 4e9), (True, [2, 3, 4], 3e9, 0)],
)
def test_a_host_keeps_what_it_has_fetched(files, reuse, starts, moved, again):
    tasks = [reading(db="2GB"), reading(db="2GB"), reading(db="2GB", query="1GB")]
    result = files.tasks(files.hosts(MASTER, {}), tasks, reuse_files=reuse, cfg=PLAIN)
    assert result.tasks["start"].tolist() == pytest.approx(starts, rel=0.06)
    assert (result.metrics["bytes_moved"], result.metrics["bytes_fetched_again"]) == (moved, again)


def test_tasks_wait_together_for_a_file_that_is_on_its_way(files):
    platform = files.hosts(MASTER, {"core": 2})
    result = files.tasks(platform, [reading(db="1GB")] * 2, reuse_files=True)
    first, second = result.tasks["start"]
    assert 1 <= first == second < 1.2
    assert result.tasks["bytes_fetched"].tolist() == [1e9, 0]


@pytest.mark.parametrize(
    "options", [{"score": "data-local"}, {"score": "earliest-finish"}, {"planner": "mct"}]
)
def test_scores_and_planners_know_what_each_host_has(files, options):
    platform = files.hosts(MASTER, {}, {})
    tasks = [reading(a="9GB"), reading(b="9GB"), *(reading(**{f: "9GB"}) for f in "ba")]
    tasks[2:] = [task | {"release": 30} for task in tasks[2:]]
    kept = files.tasks(platform, tasks, reuse_files=True, **options)
    assert kept.tasks["host"].tolist() == ["h1", "h2", "h2", "h1"]
    assert kept.metrics["makespan"] == 31
    forgetful = files.tasks(platform, tasks, reuse_files=False, **options)
    assert forgetful.tasks["host"].tolist() == ["h1", "h2"] * 2


def test_a_note_says_when_no_file_has_a_name(files):
    result = files.tasks(2, [{"flops": 1, "input_bytes": "1GB"}], reuse_files=False)
    assert "--no-reuse-files has no effect where no host needs a file twice" in notes(result)


def test_a_file_has_one_size(files):
    with pytest.raises(simsched.InputError, match="task 'b' gives the file 'db' another size"):
        files.tasks(2, [reading(db="1GB"), reading(db="2GB")])


@st.composite
def workflows(draw):
    """Each job reads some files and writes one. A file's size is its own power of two."""
    reads = [
        draw(st.sets(st.integers(0, n + 2), max_size=4)) for n in range(draw(st.integers(4, 12)))
    ]
    return [(draw(st.integers(1, 5)), sorted(read)) for read in reads]


def size_of(file):
    return 2**file * 10**5


def as_dax(jobs):
    """Files 0 to 2 are inputs of the workflow, and job n writes file n + 3."""
    uses = '<uses file="f{}" link="{}" size="{}"/>'.format
    entries = (
        f'<job id="j{n}" name="j" runtime="{seconds}">{uses(n + 3, "output", size_of(n + 3))}'
        f"{''.join(uses(file, 'input', size_of(file)) for file in read)}</job>"
        for n, (seconds, read) in enumerate(jobs)
    )
    return f"<adag>{''.join(entries)}</adag>"


@pytest.mark.parametrize(
    "options",
    [
        {"score": "earliest-finish", "noise": 1},
        {"score": "random", "dispatch": "pull"},
        {"score": "round-robin", "failures": "40:3"},
        {"speculation": "late", "stragglers": "0.4:5"},
        {"planner": "heft"},
        {"planner": "sufferage", "failures": "40:3"},
    ],
)
@given(jobs=workflows())
def test_no_file_crosses_to_a_host_twice(files, options, jobs):
    platform = files.hosts(MASTER, {"core": 2}, "2Gf", "1Gf", bandwidth="100MBps")
    workflow = files.numbered(".dax", as_dax(jobs))
    result = simsched.run_tasks(platform, workflow, reuse_files=True, **options)
    assert faults(result, files.folder) == []
    attempts = rows(result.tasks)
    written_on = {int(r["task_id"][1:]) + 3: r["host"] for r in attempts if r["state"] == "done"}
    fetched, asked, used = defaultdict(int), defaultdict(int), defaultdict(int)
    for row in attempts:  # each of the three is a set of files, as the bits of a number
        host, new = row["host"], round(row["bytes_fetched"] / size_of(0))
        assert not fetched[host] & new
        fetched[host] |= new
        remote = sum(2**f for f in jobs[int(row["task_id"][1:])][1] if written_on.get(f) != host)
        asked[host] |= remote
        used[host] |= remote if row["start"] >= 0 else 0
    for host, bits in fetched.items():
        assert not used[host] & ~bits
        if "planner" not in options:  # a plan also sends files ahead, to tasks that may then move
            assert not bits & ~asked[host]


def test_each_host_fetches_blasts_database_once_when_files_are_reused():
    platform = next(shared("data/platforms/simgrid").rglob("cluster_multi.xml"))
    blast = shared("data/workflows/blast-chameleon-small-001.json")
    forgetful, reused = (
        simsched.run_tasks(platform, blast, planner="heft", reuse_files=reuse)
        for reuse in (False, True)
    )
    assert [round(forgetful.metrics[m]) for m in ("planned_makespan", "makespan")] == [51, 1486]
    assert "The run took 1,486 s" in notes(forgetful)
    spared = forgetful.metrics["bytes_moved"] - reused.metrics["bytes_moved"]
    assert spared == pytest.approx(forgetful.metrics["bytes_fetched_again"]) and spared > 90e9
    # Seventeen hosts still fetch it at once, over one link, which the plan does not see.
    assert "The run took 726.6 s, and the plan 50.92 s" in notes(reused)
