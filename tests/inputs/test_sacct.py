import pytest

import simsched
from support import faults, notes, shared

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
    assert jobs["job_id"].tolist() == ["12", "13_2", "15", "16"]
    assert (jobs["submission_time"] - 1704067200).tolist() == [0, 9, 11, 12]
    assert jobs["execution_time"].tolist() == [86401, 90, 20, 20]
    assert jobs["requested_time"].tolist() == [-1, 120, 120, -1]
    assert (jobs["memory"] / 2**20).tolist() == [2048, 1000, 1024, 200]
    assert (jobs["group"][0], list(result.skipped.values())) == ("chem", [1, 1])


def test_a_real_log_with_no_header(files):
    platform, log = (
        files.cluster(200, cores=40, memory="1TiB"),
        shared("data/slurm/no-header.txt.gz"),
    )
    result = simsched.run_batch(platform, log, columns=COLUMNS, ignore="gpus")
    assert (result.metrics["jobs"], result.skipped) == (4024, {"no run time": 261})
    assert faults(result, files.folder) == []
    with pytest.raises(simsched.InputError, match="--columns"):
        simsched.run_batch(platform, log)


def test_a_real_log_of_steps_alone_says_so(files):
    with pytest.raises(simsched.InputError, match=r"no job to run \(68 rows with a step"):
        simsched.run_batch(files.cluster(1), shared("data/slurm/with-header.txt"))


def replay(files, *lines, platform=None, name="log.txt", **options):
    """@ stands for the first second of 2024."""
    log = files.write(name, "\n".join(lines).replace("@", f"{DAY}:00"))
    return simsched.run_batch(platform or files.cluster(4), log, **options)


@pytest.mark.parametrize("name", ["log.csv", "log.swf", "log.json", "log"])
@pytest.mark.parametrize("separator", ["|", ",", ";", "\t"])
def test_steps_are_not_jobs_whatever_the_separator_or_the_name(files, separator, name):
    lines = ["JobID|Submit|Elapsed|NCPUS|Timelimit", "1|@|00:10:00|4|00:20:00", "1.0|@|10:00|4|"]
    result = replay(files, *(line.replace("|", separator) for line in lines), name=name)
    assert (result.metrics["jobs"], result.metrics["makespan"]) == (1, 600)


@pytest.mark.parametrize("header", ["JobID,Submit,Elapsed,NCPUS,Queue", "id,submit,run,cpus,queue"])
def test_steps_are_not_jobs_under_other_headings(files, header):
    assert replay(files, header, "1,@,10:00:00,4,q", "1.batch,@,10:00:00,4,").metrics["jobs"] == 1


def test_a_table_of_seconds_is_ours_even_with_saccts_headings(files):
    jobs = replay(files, "JobID;Submit;Elapsed;NCPUS", "1.0;0;600,5;4", "2.pbs;1;9;1").jobs
    assert (jobs["job_id"].tolist(), jobs["execution_time"].tolist()) == (
        ["1", "2.pbs"],
        [600.5, 9],
    )


def test_timelimitraw_is_in_minutes(files):
    rows = "1|@|3000|3|60", "2|@|600|4|20", "3|@|7000|1|120", "4|@|60|1|2", "5|@|1|4|UNLIMITED"
    result = replay(files, "JobID|Submit|ElapsedRaw|NCPUS|TimelimitRaw", *rows)
    assert result.jobs["requested_time"].tolist() == [3600, 1200, 7200, 120, -1]
    assert result.jobs["starting_time"][3] == result.jobs["starting_time"][0]


TWO_TEXTS = "JobID|Submit|Elapsed|NCPUS|JobName|User|Account|Partition|Constraints"


@pytest.mark.parametrize("rest", ["sim|ann|physics|short|intel|amd", "a|b|ann|physics|short|x|y"])
def test_other_rows_show_which_field_holds_a_bar(files, rest):
    jobs = replay(files, TWO_TEXTS, f"1|@|9|1|{rest}", "2|@|9|1|sim|ann|physics|short|intel").jobs
    assert [jobs[name][0] for name in ("user", "group", "queue")] == ["ann", "physics", "short"]


@pytest.mark.parametrize("row", ["1|@|9|1|x|ann|2|short|a|b", "1|@|9|1|x\n2|@|9|1|x|ann|p|s|c"])
def test_an_unclear_or_cut_row_is_refused(files, row):
    with pytest.raises(simsched.InputError, match=r"line 2: .*(unclear which|cut short)"):
        replay(files, TWO_TEXTS, row)


@pytest.mark.parametrize(
    "lines",
    [
        ["JobID|Submit|Elapsed|NCPUS|SubmitLine|User", "1|@|9|2|sbatch --wrap=a", "#x", "", "b|u"],
        ["JobID|Submit|Elapsed|NCPUS|User|Comment", "1|@|9|2|u|one", "two", "a,submit,b"],
        ["JobID|JobName|Submit|Elapsed|NCPUS|User", "1|jobid|@|9|2|u"],
        ["JobID|Submit|Elapsed|NCPUS|User|", "1|@|9|2|u|"],
        ["JobID|Submit|Elapsed|NCPUS|User|ReqNodes|ReqMem", "1|@|9|2|u|0.00G|3.91G"],
        ["JobID,Submit,Elapsed,AllocTRES,User", "1,@,9,cpu=2,node=1,u"],
        ["JobID,Submit,Elapsed,AllocTRES,User", '1,1/31/2024 9:00,0:00:09,"cpu=2,node=1",u'],
    ],
)
def test_other_layouts_give_the_same_job(files, lines):
    jobs = replay(files, *lines).jobs
    columns = "job_id", "execution_time", "requested_number_of_resources", "user"
    assert [jobs[name].tolist() for name in columns] == [["1"], [9], [2], ["u"]]


def test_memory_in_the_tres_counts(files):
    rows = (f"{n}|@|600|1|billing=1,cpu=1,mem=60G,node=1" for n in (1, 2))
    platform = files.cluster(1, cores=8, memory="64GiB")
    result = replay(files, "JobID|Submit|Elapsed|NCPUS|AllocTRES", *rows, platform=platform)
    assert result.metrics["makespan"] == 1200


def test_what_is_not_used_is_named_in_one_note(files):
    result = replay(files, "JobID|Submit|Reserved|Elapsed|NCPUS|ReqTRES", "1|@|@|9|1|license/x=1")
    assert "log.txt: columns not used: Reserved, license/x in the TRES." in result.summary["notes"]


def test_a_heterogeneous_job_is_one_job(files):
    rows = "7+0|@|600|3", "7+1|@|500|3", "8|@|1|1"
    result = replay(files, "JobID|Submit|Elapsed|NCPUS", *rows, platform=files.cluster(6))
    assert result.jobs["requested_number_of_resources"].tolist() == [6, 1]
    assert result.jobs["waiting_time"].tolist() == [0, 600]
    assert "1 heterogeneous job" in notes(result)


def test_time_spent_suspended_is_not_run_time(files):
    header = "JobID|Submit|Start|End|Suspended|NCPUS|Timelimit"
    result = replay(files, header, "1|@|@|2024-01-01T03:00:00|02:30:00|1|01:00:00")
    assert (result.metrics["makespan"], result.metrics["killed_jobs"]) == (1800, 0)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["JobID    Submit  NCPUS", "------ -------- ------", "1 @ 1"], "--parsable2"),
        (['{"meta": {}, "jobs": [{"job_id": 1}]}'], "--parsable2"),
        (["JobID Submit Elapsed NCPUS", "1 @ 9 1"], "--parsable2"),
        (["JobID,Submit,Elapsed,NCPUS", "1,@,0.006944444,1"], "fraction of a day"),
        (["CPUTimeRAW|ReqCPUS|Submit", "600|1|@"], "no column JobID"),
        (["JobID|Submit|Elapsed|NCPUS", "1|45355.375|9|1"], "as a spreadsheet counts days"),
    ],
)
def test_what_cannot_be_read_is_named(files, lines, message):
    with pytest.raises(simsched.InputError, match=message):
        replay(files, *lines)
