"""A limit and an estimate are two things, and reserved windows are kept clear by limits."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import simsched
from support import Files, faults, finishes, notes, starts

POLICIES = ["fcfs", "easy", "conservative", "slurm"]
NO_LIMIT = {
    "no column": "submit,run_time,cpus\n0,100,1\n",
    "empty": "submit,run_time,cpus,walltime\n0,100,1,\n",
    "minus one": "submit,run_time,cpus,walltime\n0,100,1,-1\n",
    "swf": "1 0 -1 100 1 -1 -1 1 -1 -1 1 1 1 -1 -1 -1 -1 -1\n",
}


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("text", NO_LIMIT.values(), ids=NO_LIMIT)
def test_a_job_with_no_limit_is_never_killed(files, text, policy):
    trace = files.write("w.txt", text)
    result = simsched.run_batch(files.cluster(1), trace, stragglers="1:4", policy=policy)
    assert (result.metrics["makespan"], result.metrics["killed_jobs"]) == (400, 0)
    assert "no time limit for 1 job of 1" in notes(result) and "true run time" in notes(result)
    assert faults(result, files.folder) == []


def test_a_lower_pstate_costs_energy_where_nothing_is_killed(files):
    platform = files.cluster(1, speed="1Gf,500Mf", wattage_per_state="100:200,100:150")
    result = files.batch(platform, [(0, 100, 1, -1)], pstate=1)
    assert (result.metrics["makespan"], result.metrics["energy"]) == (200, 30_000)


def test_policies_plan_with_the_run_time_where_the_log_gives_no_limit(files):
    result = files.batch(2, [(0, 100, 1, -1), (1, 100, 2, -1), (2, 50, 1, -1)])
    assert starts(result) == [0, 100, 2] and "3 jobs of 3" in notes(result)
    assert result.jobs["requested_time"].tolist() == [-1] * 3
    assert result.jobs["predicted_run_time"].tolist() == [100, 100, 50]


@pytest.mark.parametrize("correction", ["steps", "double", "limit"])
def test_a_slowed_job_outlives_its_estimate_as_a_predicted_one_does(files, correction):
    """At 110 s job 1 is late. Its corrected end leaves job 3 the time to go before job 2."""
    platform = files.hosts("250Mf", "1Gf")
    jobs = [(0, 100, 1, -1), (1, 10, 2, -1), (110, 40, 1, -1)]
    result = files.batch(platform, jobs, reference_speed="1Gf", correction=correction)
    assert starts(result) == [0, 400, 110]


def test_a_job_with_no_limit_on_a_host_that_has_stopped_ends_the_run(files):
    platform = files.hosts({"speed_file": files.profile("0 1\n10 0\n")})
    with pytest.raises(simsched.SimulationError, match="stays at 0"):
        files.batch(platform, [(0, 100, 1, -1)])


def test_a_queue_takes_a_job_with_no_limit_by_its_run_time(files):
    limits = files.write("l.toml", '[queues.short]\nmax_walltime = "60s"\n')
    result = files.batch(1, [(0, 50, 1, -1), (0, 70, 1, -1)], limits=limits, stragglers="1:2")
    assert result.jobs["final_state"].tolist() == ["COMPLETED_SUCCESSFULLY", "REJECTED"]


LOGS = {
    "unlimited": "submit,run_time,cpus,walltime\n0,100,1,unlimited\n1,100,2,unlimited\n"
    "2,50,1,unlimited\n",
    "none": "submit,run_time,cpus\n0,100,1\n1,100,2\n2,50,1\n",
    "killed": "submit,run_time,cpus,walltime,memory\n0,100,1,60,4kB\n1,100,2,200,\n2,50,1,50,\n",
    "parents": "id,submit,run_time,cpus,after,think_time\na,0,100,1,,\nb,0,100,1,a,5\n",
    "an architecture": "submit,run_time,cpus,architecture\n0,100,1,arm\n0,100,1,arm\n",
    "arrays": "JobID|Submit|Elapsed|NCPUS|State|SubmitLine\n"
    "1_1|0|00:01:00|1|FAILED|sbatch -a 1-2%1 a.sh\n"
    "1_2|0|00:01:00|1|CANCELLED|sbatch -a 1-2%1 a.sh\n"
    "2|0|00:01:00|1|COMPLETED|sbatch -d afterany:1 b.sh\n",
    "past its limit": "JobID|Submit|Elapsed|Timelimit|NCPUS|State\n"
    "1|0|00:02:00|00:01:00|2|TIMEOUT\n2|1|00:00:10|00:01:00|1|COMPLETED\n",
}


@pytest.mark.parametrize("stragglers", [None, "1:3"])
@pytest.mark.parametrize("log", LOGS.values(), ids=LOGS)
def test_a_saved_table_of_jobs_replays_as_it_ran(files, log, stragglers):
    arm = {"speed": "500Mf", "props": {"architecture": "arm", "reference_speed": "1Gf"}}
    platform = files.hosts(arm, {"props": {"architecture": "x86"}})
    first = simsched.run_batch(platform, files.write("log.txt", log), stragglers=stragglers)
    first.save(files.folder / "first")
    again = simsched.run_batch(platform, files.folder / "first/jobs.csv", stragglers=stragglers)
    for column in ("starting_time", "finish_time", "final_state", "requested_time"):
        assert again.jobs[column].tolist() == first.jobs[column].tolist()


def test_a_saved_table_of_jobs_keeps_its_parents_on_another_platform(files):
    simsched.run_batch(files.cluster(2), files.write("log.csv", LOGS["parents"])).save(
        files.folder / "r"
    )
    slow = files.cluster(2, speed="500Mf", reference_speed="1Gf")
    assert starts(simsched.run_batch(slow, files.folder / "r/jobs.csv")) == [0, 205]


def reservation(files, start, end, cores=1, megabytes=1024):
    stage = {
        "duration": (end - start) * 1000,
        "num-containers": 1,
        "min-concurrency": 1,
        "capability": {"memory": megabytes, "vCores": cores},
    }
    requests = {"reservation-request-interpreter": 1, "reservation-request": [stage]}
    definition = {"arrival": start * 1000, "deadline": end * 1000, "reservation-requests": requests}
    return files.json({"reservation-id": "r", "reservation-definition": definition})


@pytest.mark.parametrize("policy", POLICIES)
def test_a_job_whose_limit_reaches_into_a_window_waits_whatever_is_predicted(files, policy):
    jobs = [(0, 10, 1, 20), (0, 10, 1, 20), (30, 300, 1, 500)]
    window = reservation(files, 100, 200)
    result = files.batch(1, jobs, reservations=window, predictor="last-two", policy=policy)
    assert starts(result) == [0, 10, 200] and result.metrics["makespan"] == 500
    assert result.stages["finish"].tolist() == [200] and result.metrics["deadlines_met"] == 1
    assert faults(result, files.folder) == []


def test_the_grace_of_a_job_that_timed_out_stays_out_of_a_window(files):
    log = "JobID|Submit|Elapsed|Timelimit|NCPUS|State\n1|0|00:02:00|00:01:00|1|TIMEOUT\n"
    window = reservation(files, 100, 200)
    result = simsched.run_batch(files.cluster(1), files.write("s.txt", log), reservations=window)
    assert (starts(result), finishes(result)) == ([200], [320])


@pytest.mark.parametrize("stragglers, start", [(None, 0), ("1:1.2", 0), ("1:4", 200)])
def test_a_job_with_no_limit_goes_before_a_window_only_if_it_is_sure_to_end(
    files, stragglers, start
):
    window = reservation(files, 100, 200)
    result = files.batch(1, [(0, 50, 1, -1)], reservations=window, stragglers=stragglers)
    assert starts(result) == [start]


def test_a_job_that_outlives_its_prediction_leaves_a_window_its_memory(files):
    platform = files.cluster(1, cores=2, memory="2GiB")
    jobs = [{"submit": 0, "run_time": 150, "cpus": 1, "walltime": 500, "memory": "1.5GiB"}]
    window = reservation(files, 100, 200)

    def ten_seconds(job):
        return 10

    result = simsched.run_batch(platform, jobs, reservations=window, predictor=ten_seconds)
    assert starts(result)[0] >= 100 and faults(result, files.folder) == []


@given(
    jobs=st.lists(
        st.tuples(
            st.integers(0, 150),
            st.integers(1, 120),
            st.integers(1, 4),
            st.sampled_from([-1, 30, 100, 400]),
        ),
        min_size=4,
        max_size=10,
    ),
    policy=st.sampled_from(POLICIES),
    predictor=st.sampled_from(["limit", "last-two", "exact"]),
    more=st.sampled_from(
        [
            {},
            {"stragglers": "0.5:3"},
            {"penalty": "linear:2"},
            {"idle_timeout": 5, "boot_time": 20},
        ]
    ),
)
def test_no_job_ever_runs_in_a_window(tmp_path_factory, jobs, policy, predictor, more):
    files = Files(tmp_path_factory.mktemp("windows"))
    window = reservation(files, 100, 200, cores=2)
    options = {"reservations": window, "policy": policy, "predictor": predictor} | more
    result = files.batch(files.cluster(2, cores=2), jobs, **options)
    assert faults(result, files.folder) == []
