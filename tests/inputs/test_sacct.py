import pytest

import simsched
from support import faults, shared

COLUMNS = (
    "JobID|JobIDRaw|Cluster|Partition|QOS|Account|Group|GID|User|UID|Submit|Eligible|Start|End|"
    "Elapsed|ExitCode|State|NNodes|NCPUS|ReqCPUS|ReqMem|ReqTRES|AllocTRES|Timelimit|NodeList|JobName"
)
DAY = "2024-01-01T00:00"
LOG = f"""JobName|JobID|Submit|Start|Elapsed|NNodes|AllocCPUS|Timelimit|ReqMem|State|Account
a|b|12|{DAY}:00|{DAY}:05|1-00:00:01|2|4|UNLIMITED|1Gn|COMPLETED|chem
a|12.batch|{DAY}:00|{DAY}:05|00:10|1|2||1Gn|COMPLETED|chem
c|13_2|{DAY}:09|{DAY}:10|01:30|1|2|02:00|500Mc|TIMEOUT|bio
d|14|{DAY}:10|Unknown|00:00|1|1|02:00|1G|PENDING|bio
e|15|{DAY}:11|{DAY}:12|00:20|1|1|02:00|1G|RUNNING|bio
f|16|{DAY}:12|{DAY}:12|00:20|1|2|Partition_Limit|2147483748Mn|FAILED|bio
"""


def test_fields_and_rows_that_are_not_jobs(files):
    result = simsched.run_batch(files.cluster(8), files.write("log.txt", LOG))
    jobs = result.jobs
    assert jobs["job_id"].tolist() == ["12", "13_2", "16"]
    assert (jobs["submission_time"] - 1704067200).tolist() == [0, 9, 12]
    assert jobs["execution_time"].tolist() == [86401, 90, 20]
    assert jobs["requested_time"].tolist() == [-1, 120, -1]
    assert (jobs["memory"] / 2**20).tolist() == [2048, 1000, 200]
    assert (jobs["group"][0], list(result.skipped.values())) == ("chem", [1, 1, 1])


def test_a_real_log_with_no_header(files):
    platform, log = (
        files.cluster(200, cores=40, memory="1TiB"),
        shared("data/slurm/no-header.txt.gz"),
    )
    result = simsched.run_batch(platform, log, columns=COLUMNS)
    assert (result.metrics["jobs"], result.skipped) == (4024, {"no run time": 261})
    assert faults(result, files.folder) == []
    with pytest.raises(simsched.InputError, match="--columns"):
        simsched.run_batch(platform, log)


def test_a_real_log_of_steps_alone_says_so(files):
    with pytest.raises(simsched.InputError, match=r"no job to run \(68 rows with a step"):
        simsched.run_batch(files.cluster(1), shared("data/slurm/with-header.txt"))
