"""min-time, and the parts of energy-caveats and note-only-others that are about tasks."""

import pytest

import simsched
from support import assert_refused, cli, notes

TOO_BRIEF = "No task lived longer than the speculation rule's min_time of 60 s"


@pytest.mark.parametrize(
    ("rule", "makespan", "has_the_note"),
    [
        ("late", 50, True),
        ("hadoop", 50, True),
        ("mrsg", 50, True),
        ("late:min_time=5", 22, False),
        ("none", 50, False),
    ],
)
def test_a_note_says_when_no_task_reached_min_time(files, rule, makespan, has_the_note):
    bag = "bag:tasks=8,law=constant"
    result = simsched.run_tasks(files.cluster(8), bag, stragglers="0.125:5", speculation=rule)
    assert result.metrics["makespan"] == makespan
    assert (TOO_BRIEF in notes(result)) == has_the_note


@pytest.mark.parametrize(("flops", "has_the_note"), [("10Gf", True), ("100Gf", False)])
def test_mapreduce_has_that_note_too(files, flops, has_the_note):
    result = files.mapreduce(2, f"input_chunks 2 reduces 0 map_flops {flops}")
    assert (TOO_BRIEF in notes(result)) == has_the_note


def test_a_note_says_that_the_power_of_gpus_is_left_out(files):
    platform, on_a_gpu = files.cluster(1, gpus=1), [{"flops": "100Gf", "gpus": 1}]
    result = simsched.run_tasks(platform, on_a_gpu, watts="100:200")
    assert result.metrics["energy"] == 20_000
    assert "leaves out the power of GPUs" in notes(result)
    assert notes(simsched.run_tasks(platform, on_a_gpu)) == ""
    assert notes(files.tasks(platform, [100], watts="100:200")) == ""


@pytest.mark.parametrize(("share", "cores", "is_shared"), [(0.25, 4, True), (0.25, 1, False)])
def test_a_note_says_when_tasks_shared_a_gpu(files, share, cores, is_shared):
    tasks = [{"flops": "100Gf", "gpus": share}] * 4
    result = simsched.run_tasks(files.cluster(1, cores=cores, gpus=1), tasks)
    assert ("share a GPU are taken not to slow each other" in notes(result)) == is_shared


@pytest.mark.parametrize("heading", ["cpus", "NCPUS", "cores"])
def test_a_table_of_tasks_takes_cpus_for_cores(files, heading):
    table = files.write("tasks.csv", f"flops,{heading}\n100Gf,4\n")
    result = simsched.run_tasks(files.cluster(1, cores=4), table)
    assert (result.metrics["makespan"], notes(result)) == (25, "")


@pytest.mark.parametrize("heading", ["memory", "mem", "gpu_memory", "storage"])
def test_a_small_amount_of_bytes_with_no_unit_is_refused(files, heading):
    table = files.write("tasks.csv", f"flops,{heading}\n100Gf,1GB\n100Gf,4000\n")
    assert_refused(cli("tasks", files.cluster(1), table), "tasks.csv, line 3", "4000M")


@pytest.mark.parametrize(
    ("memory", "makespan"), [("4000M", 200), ("4000B", 100), (4_000_000_000, 200), (0, 100)]
)
def test_memory_that_is_plain_is_used(files, memory, makespan):
    tasks = [{"flops": "100Gf", "memory": memory}] * 2
    result = simsched.run_tasks(files.cluster(1, cores=4, memory="4GiB"), tasks)
    assert result.metrics["makespan"] == makespan
