import pandas
import pytest

import simsched
from simsched.check.audit import audit
from support import ROOT, assert_refused, cli, shared, without_attempts

JOBS = [(0, 10, 2, 10), (5, 10, 1, 20), (6, 10, 2, 20), (6, 10, 9, 20)]


def planted(files, **changes):
    """The folder of a good run, with these cells of job 2 changed."""
    out = files.folder / "out"
    without_attempts(files.batch(3, JOBS)).save(out)
    table = pandas.read_csv(out / "jobs.csv", dtype=str)
    for column, value in changes.items():
        table.loc[1, column] = value
    table.to_csv(out / "jobs.csv", index=False)
    return out


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"allocated_resources": "1"}, "job 1 and job 2 both use processors 1 at 5"),
        ({"submission_time": "5.001"}, "job 2 starts at 5, before its submission"),
        ({"requested_number_of_resources": "2"}, "job 2 has the wrong size"),
        ({"requested_time": "9"}, "job 2 overruns its time limit of 9 s"),
        ({"allocated_resources": "3"}, "job 2 has processor 3"),
        ({"execution_time": "4"}, "job 2 has an execution time of 4"),
        ({"finish_time": ""}, "job 2 has no start or no finish"),
        ({"job_id": "1"}, "job 1 has 2 rows"),
    ],
)
def test_each_planted_fault_is_found(files, changes, fault):
    assert audit(planted(files, **changes)).faults[0].startswith(fault)


def test_a_lost_row_is_found(files):
    jobs = planted(files) / "jobs.csv"
    jobs.write_text("".join(jobs.read_text().splitlines(keepends=True)[:-1]))
    assert audit(jobs.parent).faults == ["jobs.csv has 3 jobs, but the summary counts 4 jobs"]


def test_exit_statuses(files):
    assert cli("check", planted(files)).returncode == 0
    alone = (planted(files, allocated_resources="0") / "jobs.csv").rename(files.folder / "x.csv")
    done = cli("check", alone)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "Checked 4 jobs: 2 faults.")
    assert_refused(cli("check", files.write("y.csv", "a,b\n1,2\n")), "no column 'job_id'")


def test_an_old_batsim_file_passes():
    found = audit(shared("data/batsim/easy_mediumWL_smallPF.csv"))
    assert (found.checked, found.faults) == ("800 jobs", [])


@pytest.mark.filterwarnings("ignore")
def test_evalys_agrees_on_utilization(tmp_path):
    from evalys.jobset import JobSet

    result = simsched.run_batch(ROOT / "platforms/cluster.xml", ROOT / "workloads/trace.swf")
    result.save(tmp_path / "out")
    area = JobSet.from_csv(tmp_path / "out/jobs.csv").utilisation["area"].sum()
    assert area / (64 * result.metrics["makespan"]) == pytest.approx(result.metrics["utilization"])
