"""A fact of a batch run's input is used, or the run is refused. An assumption gets a note."""

import pytest

import simsched
from support import ROOT, assert_refused, cli, faults, notes

ONE_JOB = [(0, 100, 1, 1000)]
WATTS = {"wattage_per_state": "100:200"}


def test_a_log_on_unequal_hosts_is_refused_until_something_gives_its_speed(files):
    platform = files.hosts("1Gf", "100Mf")
    done = cli("batch", platform, files.swf(ONE_JOB))
    assert_refused(done, platform.name, "100Mf, 1Gf", "--reference-speed", "reference_speed")
    assert files.batch(platform, ONE_JOB, reference_speed="1Gf").metrics["makespan"] == 100


@pytest.mark.parametrize("holder", ['<zone id="z" routing="Full">', 'speed="100Mf">'])
def test_the_platform_can_state_the_speed_and_the_option_overrides_it(files, holder):
    text = files.hosts("1Gf", "100Mf").read_text()
    prop = '<prop id="reference_speed" value="1Gf"/>'
    platform = files.write("stated.xml", text.replace(holder, holder + prop))
    result = files.batch(platform, ONE_JOB)
    assert result.metrics["makespan"] == 100 and notes(result) == ""
    assert result.summary["options"]["reference_speed"] == 1e9
    assert files.batch(platform, ONE_JOB, reference_speed="2Gf").metrics["makespan"] == 200


def test_a_platform_that_states_two_speeds_is_refused(files):
    hosts = [{"props": {"reference_speed": speed}} for speed in ("1Gf", "2Gf")]
    with pytest.raises(simsched.InputError, match=r"line \d+.*keep one"):
        files.batch(files.hosts(*hosts), ONE_JOB)


def test_on_equal_hosts_run_times_hold_at_their_speed(files):
    result = files.batch(files.cluster(2, speed="4Gf"), ONE_JOB)
    assert result.metrics["makespan"] == 100 and "own speed, 4Gf" in notes(result)


def test_workflows_and_swim_traces_need_the_speed_too(files):
    platform = files.hosts("1Gf", "2Gf")
    tasks = [{"name": "a", "runtime": 10, "parents": []}]
    workflow = files.json({"schemaVersion": "1.3", "workflow": {"tasks": tasks}})
    with pytest.raises(simsched.InputError, match="--reference-speed"):
        simsched.run_tasks(platform, workflow)
    with pytest.raises(simsched.InputError, match="--reference-speed"):
        simsched.run_mapreduce(platform, files.write("s.tsv", "job0\t0\t0\t1000\t100\t10\n"))


@pytest.mark.parametrize("shape", ["cluster", "tree"])
def test_platform_make_states_the_speed_of_most_hosts(files, shape):
    platform = files.folder / "made.xml"
    cli("platform", "make", shape, "--hosts", 8, "--speeds", "1Gf:7,100Mf:1", "--out", platform)
    assert files.batch(platform, ONE_JOB).metrics["makespan"] == 100


def test_every_sample_states_its_speed():
    for sample in (ROOT / "platforms").glob("*.xml"):
        assert 'id="reference_speed"' in sample.read_text(), sample


def test_a_generator_needs_no_speed_and_an_idle_slow_host_barely_changes_it(files):
    result = simsched.run_batch(files.hosts(*["1Gf"] * 9, "100Mf"), "batch:jobs=5")
    assert result.summary["options"]["reference_speed"] == pytest.approx(0.91e9)
    assert "mean speed" in notes(result)


@pytest.mark.parametrize("unit, processors", [("core", 256), ("host", 64)])
def test_a_generator_is_sized_for_the_platform(files, unit, processors):
    platform = files.cluster(64, cores=4)
    sized = simsched.run_batch(platform, "batch:jobs=300,load=0.9", unit=unit)
    named = f"batch:jobs=300,load=0.9,processors={processors}"
    assert sized.metrics == simsched.run_batch(platform, named, unit=unit).metrics
    assert sized.metrics["utilization"] > 0.5


def test_generated_parallel_jobs_fit_a_small_platform(files):
    assert simsched.run_batch(files.cluster(3), "parallel:jobs=9").metrics["rejected_jobs"] == 0


def test_a_generated_file_says_which_machine_it_is_for(files):
    trace = files.write("w.swf", cli("generate", "batch", "--jobs", 5).stdout)
    assert "machine of 64 processors" in notes(simsched.run_batch(files.cluster(256), trace))


def test_the_worker_that_seats_the_master_fails_like_any_other(files):
    result = files.batch(4, [(0, 10_000, 1, 20_000)], failures="2000:10")
    assert result.metrics["work_lost"] > 0 and result.lost["allocated_resources"][0] == "0"
    tasks = files.tasks(1, [100] * 5, failures="200:10")
    assert tasks.metrics["host_failures"] > 0 and faults(tasks, files.folder) == []


def test_energy_is_refused_where_only_some_workers_have_a_wattage(files):
    platform = files.hosts({"props": WATTS}, {})
    assert_refused(cli("batch", platform, files.swf(ONE_JOB)), "h1", "--ignore wattage", "--watts")
    assert files.batch(platform, ONE_JOB, watts="100:200").metrics["energy"] == 30_000
    result = files.tasks(platform, [1], ignore="wattage")
    assert result.metrics["energy"] is None and result.summary["options"]["ignore"] == ["wattage"]


def test_energy_covers_the_span_of_the_other_metrics(files):
    result = files.batch(1, [(0, 100, 1, 100), (100, 100, 1, 100)], watts="100:200", warmup=0.5)
    assert (result.metrics["makespan"], result.metrics["energy"]) == (100, 20_000)
    assert result.jobs["consumed_energy"].tolist() == [20_000, 20_000]
    assert faults(result, files.folder) == []
    after_a_rejection = files.batch(1, [(0, 100, 9, 100), (500, 100, 1, 100)], watts="100:200")
    assert after_a_rejection.metrics["energy"] == 20_000


def test_boots_and_failures_of_the_warm_up_are_not_counted(files):
    platform = files.hosts({"state_file": files.profile("0 1\n40 0\n50 1\n")})
    jobs = [(0, 10, 1, 10), (100, 10, 1, 10), (120, 10, 1, 10)]
    options = {"idle_timeout": 5, "boot_time": 10}
    whole, late = (files.batch(platform, jobs, warmup=w, **options).metrics for w in (0, 0.7))
    assert (whole["boots"], whole["host_failures"]) == (1, 1)
    assert (late["boots"], late["host_failures"]) == (0, 0)


def test_gpus_that_no_worker_has_are_refused_unless_ignored(files):
    trace = files.write("gpus.csv", "submit,run_time,cpus,gpus\n0,100,1,1\n")
    assert_refused(cli("batch", files.cluster(1), trace), "gpus.csv", "job 1", "--ignore gpus")
    done = cli("batch", files.cluster(1), trace, "--ignore", "gpus", "--ignore", "wattage")
    assert done.returncode == 0 and "run without them" in done.stderr


def test_memory_with_no_unit_is_refused(files):
    platform = files.cluster(1, cores=2, memory="6GiB")
    rows = "submit,run_time,cpus,memory\n0,100,1,4000{0}\n0,100,1,4000{0}\n"
    assert_refused(
        cli("batch", platform, files.write("mb.csv", rows.format(""))), "line 2", "4000M"
    )
    for unit, makespan in (("M", 200), ("B", 100), ("000000", 200)):
        trace = files.write("unit.csv", rows.format(unit))
        assert simsched.run_batch(platform, trace).metrics["makespan"] == makespan


def test_a_note_says_what_the_energy_of_a_batch_run_leaves_out(files):
    jobs = [{"id": 1, "subtime": 0, "res": 1, "walltime": 200, "profile": "d"}]
    delays = files.json({"jobs": jobs, "profiles": {"d": {"type": "delay", "delay": 100}}})
    result = simsched.run_batch(files.cluster(1, **WATTS), delays)
    assert result.metrics["energy"] == 10_000 and "idle wattage" in notes(result)
    with_a_gpu = [{"submit": 0, "run_time": 100, "cpus": 1, "gpus": 1}]
    result = simsched.run_batch(files.cluster(1, gpus=1, **WATTS), with_a_gpu)
    assert result.metrics["energy"] == 20_000 and "GPUs" in notes(result)


def study_of(platforms, workload, **options):
    vary = {"platform": dict(zip("ab", platforms, strict=True))}
    return simsched.compare(
        kind="batch", workload=workload, vary=vary, seeds=1, processes=1, **options
    )


@pytest.mark.parametrize("stated", [{}, {"reference_speed": "1Gf"}])
def test_a_study_of_platforms_uses_one_speed_for_all(files, stated):
    platforms = files.cluster(1, **stated), files.cluster(1, speed="4Gf")
    result = study_of(platforms, files.swf(ONE_JOB))
    assert result.runs["makespan"].tolist() == [100, 25] and "hold at 1Gf" in notes(result)


def test_a_study_does_not_take_its_speed_from_an_idle_slow_host(files):
    platforms = files.cluster(1), files.hosts("1Gf", "100Mf")
    with pytest.raises(simsched.InputError, match="--reference-speed"):
        study_of(platforms, files.swf(ONE_JOB))


def test_platforms_that_are_ranked_get_the_same_generated_jobs(files):
    result = study_of((files.cluster(8), files.cluster(32)), "batch:jobs=60,load=2")
    small, large = result.runs["mean_wait"]
    assert len(set(result.runs["mean_run_time"])) == 1 and large < small / 2
    assert "of 8 processors" in notes(result)


def test_a_study_tells_of_an_option_only_if_it_acted_in_no_run(files):
    def study(*policies):
        inputs = {"kind": "batch", "platform": files.cluster(2), "workload": files.swf(ONE_JOB)}
        return simsched.compare(**inputs, vary={"policy": list(policies)}, depth=1, processes=1)

    assert "no effect" not in notes(study("fcfs", "easy"))
    assert "--depth has no effect" in notes(study("fcfs", "conservative"))
