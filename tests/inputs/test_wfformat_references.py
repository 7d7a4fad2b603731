"""How the tasks of a WfFormat workflow refer to files and to each other."""

import pytest

import simsched


def old(files, *tasks):
    """Each task is its run time, and the folders in which it reads and writes index.dat."""
    entries = []
    for number, (seconds, reads, writes) in enumerate(tasks):
        links = [*(("input", path) for path in reads), *(("output", path) for path in writes)]
        used = [
            {"link": link, "path": path, "name": "index.dat", "sizeInBytes": 1000}
            for link, path in links
        ]
        entries.append({"name": f"t{number}", "runtimeInSeconds": seconds, "files": used})
    return simsched.run_tasks(files.cluster(4), files.json({"workflow": {"tasks": entries}}))


def test_files_of_one_name_in_two_folders_are_two_files(files):
    result = old(files, (10, [], ["/a/"]), (100, [], ["/b/"]), (100, ["/a"], []), (10, ["/b/"], []))
    assert result.metrics["makespan"] == pytest.approx(110, abs=0.01)


def test_a_chain_of_files_of_one_name_is_no_cycle(files):
    result = old(files, (10, [], ["/1/"]), (10, ["/1/"], ["/2/"]), (10, ["/2/"], ["/3/"]))
    assert result.metrics["makespan"] == pytest.approx(30, abs=0.01)


def new(files, *tasks):
    runs = [{"id": task["id"], "runtimeInSeconds": 10 * n} for n, task in enumerate(tasks, 1)]
    workflow = {"specification": {"tasks": tasks}, "execution": {"tasks": runs}}
    return simsched.run_tasks(files.cluster(4), files.json({"workflow": workflow}))


@pytest.mark.parametrize(
    ("of_first", "of_second"), [({"children": ["merge"]}, {}), ({}, {"parents": ["split"]})]
)
def test_a_task_can_be_referred_to_by_its_name(files, of_first, of_second):
    first, second = {"id": "s_1", "name": "split"}, {"id": "m_2", "name": "merge"}
    result = new(files, first | of_first, second | of_second)
    assert result.metrics["makespan"] == pytest.approx(30, abs=0.01)


def test_an_id_goes_before_a_name_and_a_shared_name_is_refused(files):
    twins = {"id": "a", "name": "b"}, {"id": "c", "name": "b"}
    with pytest.raises(simsched.InputError, match=r"several tasks have the name 'b'.*a, c"):
        new(files, *twins, {"id": "d", "parents": ["b"]})
    result = new(files, *twins, {"id": "b"}, {"id": "d", "parents": ["b"]})
    assert result.metrics["makespan"] == pytest.approx(70, abs=0.01)
