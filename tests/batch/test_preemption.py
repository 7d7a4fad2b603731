"""Preemption, checkpoints, rounds and resizing, on cases that can be worked out on paper."""

import pytest

import simsched
from simsched import InputError, PolicyError, Preempt, Resize, Start, WakeAt
from support import assert_refused, cli, faults, finishes, notes, rows, starts

MASTER = {"id": "master_host"}
THREE = [(0, 2, 100), (10, 4, 30), (20, 1, 60)]
SRTF = {"policy": "preemptive", "order": "srtf"}


def job(submit, size, run_time, **more):
    return {"submit": submit, "cpus": size, "run_time": run_time, **more}


def run(files, platform, jobs, **options):
    """Each job is (submit, size, run time), or a dict. The result must pass its audit."""
    path = files.cluster(platform) if isinstance(platform, int) else platform
    table = [each if isinstance(each, dict) else job(*each) for each in jobs]
    result = simsched.run_batch(path, table, **options)
    assert faults(result, files.folder) == []
    return result


def attempts(result, *columns):
    return [tuple(row[name] for name in columns) for row in rows(result.attempts)]


@pytest.mark.parametrize(
    ("options", "ends", "preemptions"),
    [
        ({}, [130, 40, 100], [1, 0, 0]),
        ({"restart_cost": 5}, [135, 40, 100], [1, 0, 0]),
        ({"round": 25}, [150, 55, 135], [1, 0, 0]),
        ({"on_preempt": "cancel"}, [10, 40, 100], [1, 0, 0]),
        ({"on_preempt": "requeue"}, [140, 40, 100], [1, 0, 0]),
        (
            {"on_preempt": "requeue", "checkpoint_interval": 8, "checkpoint_cost": 1},
            [146, 43, 110],
            [1, 0, 0],
        ),
        ({"order": "srsf"}, [110, 130, 80], [1, 1, 0]),
        ({"order": "srsf", "policy": "preemptive:block=true"}, [190, 100, 80], [1, 1, 0]),
        ({"order": "las:thresholds=80"}, [120, 130, 80], [1, 1, 0]),
    ],
)
def test_the_three_jobs_of_the_manual(files, options, ends, preemptions):
    result = run(files, 4, THREE, **SRTF | options)
    assert finishes(result) == ends
    assert result.jobs["preemptions"].tolist() == preemptions


def test_a_preempted_jobs_row_and_the_metrics(files):
    result = run(files, 4, THREE, **SRTF, restart_cost=5, slowdown_bound=1)
    first = rows(result.jobs)[0]
    times = [first[name] for name in ("starting_time", "execution_time", "waiting_time")]
    assert times == [0, 105, 30] and first["stretch"] == 1.35
    expected = {
        "preemptions": 1,
        "overhead": 10,
        "work_lost": 0,
        "mean_wait": 50 / 3,
        "mean_first_wait": 20 / 3,
        "median_flow_time": 80,
        "p95_flow_time": 129.5,
        "utilization": (210 + 120 + 60) / (4 * 135),
        "mean_bounded_slowdown": (1.35 + 1 + 80 / 60) / 3,
    }
    assert {name: result.metrics[name] for name in expected} == pytest.approx(expected)


def test_a_requeued_job_loses_what_it_did_after_its_checkpoint(files):
    requeue = SRTF | {"on_preempt": "requeue"}
    assert run(files, 4, THREE, **requeue).metrics["work_lost"] == 20
    saved = run(files, 4, THREE, **requeue, checkpoint_interval=8, checkpoint_cost=1)
    assert saved.metrics["work_lost"] == 2
    assert saved.metrics["overhead"] == 12 * 2 + 3 * 4 + 7


def test_a_pause_that_is_cut_short_saves_nothing_and_is_not_made_up(files):
    jobs = [(0, 1, 18), (12, 1, 2)]
    how = SRTF | {"checkpoint_interval": 10, "checkpoint_cost": 5}
    assert finishes(run(files, 1, jobs, **how)) == [22, 14]
    assert finishes(run(files, 1, jobs, **how, on_preempt="requeue")) == [14 + 18 + 5, 14]


@pytest.mark.parametrize(("mode", "end"), [("resume", 110 + 7), ("suspend", 130)])
def test_a_suspended_job_waits_for_its_own_processor_and_pays_no_restart(files, mode, end):
    jobs = [(0, 1, 100), (0, 1, 20), (10, 1, 30)]
    assert finishes(run(files, 2, jobs, **SRTF, on_preempt=mode, restart_cost=7))[0] == end


@pytest.mark.parametrize(("memory", "ends"), [("1GB", [110, 20]), ("2GB", [100, 110])])
def test_a_suspended_job_keeps_its_memory(files, memory, ends):
    jobs = [job(0, 1, 100, memory="3GB"), job(10, 1, 10, memory=memory)]
    result = run(files, files.cluster(1, memory="4GB"), jobs, **SRTF, on_preempt="suspend")
    assert finishes(result) == ends


def test_a_suspended_job_loses_its_work_with_its_host(files):
    fails = {"state_file": files.profile("15 0\n16 1\n")}
    result = run(
        files, files.hosts(MASTER, fails), [(0, 1, 100), (10, 1, 20)], **SRTF, on_preempt="suspend"
    )
    assert finishes(result) == [136, 36]
    assert result.metrics["work_lost"] == 10 + 5


def test_a_job_that_is_preempted_while_it_starts_pays_in_full_again(files):
    result = run(files, 1, [(0, 1, 100), (3, 1, 10)], **SRTF, start_cost=5, restart_cost=8)
    assert finishes(result) == [18 + 8 + 100, 18]
    assert result.metrics["overhead"] == 3 + 5 + 8


def test_restarts_never_get_a_job_killed_and_its_limit_still_does(files):
    jobs = [job(0, 1, 100, walltime=100), job(10, 1, 50, walltime=20), job(15, 1, 5, walltime=5)]
    result = run(files, 1, jobs, **SRTF, restart_cost=9)
    assert finishes(result) == [44 + 9 + 90, 44, 20]
    assert attempts(result, "ending")[1:4] == [("done",), ("preempted",), ("timed_out",)]


def test_a_job_keeps_the_work_that_its_hosts_did(files):
    """It does 40 of 100 on the fast host, and has 60 left for the slow one."""

    def decide(view, events):
        if view.now == 0:
            return [Start(view.head, [0]), WakeAt(10)]
        if view.now == 10:
            [running] = view.running
            simsched.log(done=view.done(running.job), attained=view.attained(running.job))
            return [Preempt(running.job), Start(running.job, [1])]
        return None

    platform = files.hosts(MASTER, "4Gf", "0.5Gf")
    result = run(files, platform, [(0, 1, 100)], policy=decide, reference_speed="1Gf")
    assert attempts(result, "finish", "work_done") == [(10, 40), (130, 60)]
    assert rows(result.log) == [{"time": 10, "done": 10, "attained": 10}]


def test_a_job_on_a_host_that_slows_keeps_what_simgrid_says(files):
    slows = {"speed_file": files.profile("0 1\n10 0.25\n30 1\n")}
    result = run(files, files.hosts(MASTER, slows), [(0, 1, 100), (30, 1, 10)], **SRTF)
    assert finishes(result) == pytest.approx([40 + 85, 40])


def test_a_failure_sends_a_job_back_to_its_last_checkpoint(files):
    platform = files.hosts(MASTER, {"state_file": files.profile("50 0\n60 1\n")})
    result = run(
        files, platform, [(0, 1, 100)], checkpoint_interval=20, checkpoint_cost=2, restart_cost=3
    )
    assert finishes(result) == [60 + 3 + 60 + 2 * 2]
    assert (result.metrics["work_lost"], starts(result)) == (6, [0])


def test_hosts_draw_their_idle_power_during_overheads(files):
    result = run(
        files,
        1,
        [(0, 1, 30)],
        watts="100:200",
        start_cost=5,
        checkpoint_interval=10,
        checkpoint_cost=2,
    )
    assert result.metrics["energy"] == 30 * 200 + 9 * 100
    assert result.jobs["consumed_energy"].tolist() == [6900]


def test_the_host_of_a_suspended_job_stays_awake(files):
    def decide(view, events):
        if view.now == 10:
            return [Preempt(view.running[0].job, "suspend"), WakeAt(50)]
        if view.now == 0:
            return [Start(view.head), WakeAt(10)]
        return [Start(each) for each in view.queue]

    result = run(files, 1, [(0, 1, 30)], policy=decide, idle_timeout=5, boot_time=20)
    assert finishes(result)[0] == 70 and result.metrics["boots"] == 0


def test_a_job_preempts_for_gpus_where_processors_are_plenty(files):
    jobs = [job(0, 1, 100, gpus=2), job(10, 1, 10, gpus=1)]
    result = run(files, files.cluster(1, cores=16, gpus=2), jobs, **SRTF)
    assert finishes(result) == [110, 20]
    assert result.metrics["gpu_utilization"] == pytest.approx(210 / 220)


def test_nothing_is_stopped_for_a_job_that_a_limit_refuses(files):
    limits = files.write("limits.toml", '[[caps]]\ngroup = "a"\ncpus = 1\n')
    jobs = [job(0, 1, 20, group="a"), job(0, 1, 100, group="b"), job(5, 1, 30, group="a")]
    result = run(files, 2, jobs, **SRTF, limits=limits)
    assert finishes(result) == [20, 100, 50] and result.metrics["preemptions"] == 0


def test_a_job_that_ends_now_is_not_preempted(files):
    jobs = [job(0, 1, 10), job(10, 1, 10, priority=5), job(15, 1, 1, priority=9)]
    result = run(files, 1, jobs, policy="preemptive", order="priority")
    assert finishes(result) == [10, 21, 16]
    assert result.jobs["preemptions"].tolist() == [0, 1, 0]
    assert "not used" not in notes(result)


def test_las_demotes_a_wide_job_on_time_and_ends_no_job_that_is_preempted(files):
    wide = run(files, 4, [(0, 4, 2000), (500, 4, 100)], policy="preemptive", order="las")
    assert finishes(wide)[1] == 1000
    jobs = [(0, 4, 4000), (10, 4, 1000), (4000, 1, 10)]
    late = run(files, 4, jobs, policy="preemptive", order="las:thresholds=3250/7200,per=job")
    assert finishes(late)[0] == 5010


def test_the_policy_is_asked_only_when_something_happens(files):
    def decide(view, events):
        simsched.log(disrupted=events.disrupted)
        if len(events.arrived) == len(view.running) == 1:
            yield Preempt(view.running[0].job)
        yield from (Start(each) for each in reversed(view.queue) if view.place(each))

    how = {"start_cost": 1, "restart_cost": 1, "checkpoint_interval": 3, "checkpoint_cost": 1}
    result = run(files, 1, [(0, 1, 5), (2, 1, 4)], policy=decide, **how)
    assert [tuple(row.values()) for row in rows(result.log)] == [(0, 0), (2, 0), (8, 1), (14, 0)]


def test_an_order_gets_the_accounts_as_columns(files):
    def order(jobs, view):
        for at in range(len(jobs)):
            names = "done", "remaining", "attained", "running", "preemptions"
            simsched.log(**{name: jobs[name][at] for name in names})
        return jobs.remaining

    result = run(
        files, 2, [(0, 2, 100), (10, 2, 30)], policy="preemptive", order=order, start_cost=4
    )
    seen = [tuple(row.values()) for row in rows(result.log)]
    assert (10, 6, 94, 20, 1, 0) in seen and seen[-1] == (44, 6, 94, 20, 0, 1)


@pytest.mark.parametrize("policy", ["fcfs", "easy", "conservative", "slurm"])
def test_rounds_work_under_every_policy(files, policy):
    result = run(files, 1, [(0, 1, 30), (5, 1, 10), (201, 1, 1)], policy=policy, round=25)
    assert starts(result) == [0, 50, 225]


@pytest.mark.parametrize("policy", ["easy", "conservative", "slurm"])
@pytest.mark.parametrize(("length", "is_backfilled"), [(85, True), (95, False)])
def test_backfilling_counts_a_jobs_overheads(files, policy, length, is_backfilled):
    jobs = [(0, 1, 100), (1, 2, 10), (14, 1, length)]
    result = run(files, 2, jobs, policy=policy, start_cost=10, round=7, slurm="bf_interval=7")
    assert (starts(result)[2] == 14) == is_backfilled and starts(result)[1] == 112


@pytest.mark.parametrize(("cost", "ends"), [(0, [15, 25]), (2, [17, 28])])
def test_equi_shares_the_machine(files, cost, ends):
    jobs = [job(submit, 1, 100, max_cpus=8) for submit in (0, 10)]
    result = run(files, 8, jobs, policy="equi", restart_cost=cost)
    assert finishes(result) == ends
    assert attempts(result, "allocated_resources") == [("0-7",), ("0-3",), ("4-7",), ("0-7",)]
    assert result.metrics["utilization"] == 1 and "taken to be linear" in notes(result)


def test_optimus_gives_processors_where_they_save_most(files):
    jobs = [job(0, 1, 100, max_cpus=4, speedup=law) for law in ("amdahl:1", "amdahl:0.5", "linear")]
    result = run(files, 6, jobs, policy="optimus")
    first = [row for row in rows(result.attempts) if row["attempt"] == 1]
    assert [row["allocated_resources"] for row in first] == ["0", "1-2", "3-5"]


def test_options_make_a_logs_jobs_malleable_and_other_policies_run_them_as_they_are(files):
    how = {"malleable": "0.5:4", "speedup": "power:0.5"}
    assert finishes(run(files, 16, [(0, 4, 100)], policy="equi", **how)) == [50]
    assert finishes(run(files, 2, [(0, 4, 100)], policy="equi", **how)) == pytest.approx(
        [141.421356]
    )
    rigid = run(files, 16, [(0, 4, 100)], **how)
    assert finishes(rigid) == [100] and "--malleable has no effect" in notes(rigid)


def test_memory_and_gpus_follow_a_jobs_size(files):
    platform = files.cluster(1, cores=8, memory="12GB", gpus=3)
    by_memory = run(files, platform, [job(0, 1, 60, max_cpus=8, memory="2GB")], policy="equi")
    by_gpus = run(files, platform, [job(0, 2, 60, max_cpus=8, gpus=1)], policy="equi")
    assert finishes(by_memory) + finishes(by_gpus) == [10, 20]


def test_a_saved_table_replays_with_its_ranges_laws_and_priorities(files):
    jobs = [job(0, 2, 90, min_cpus=1, max_cpus=4, speedup="amdahl:0.1", priority=2), job(5, 1, 30)]
    first = run(files, 4, jobs, policy="equi")
    first.save(files.folder / "first")
    again = simsched.run_batch(files.cluster(4), files.folder / "first/jobs.csv", policy="equi")
    assert finishes(again) == finishes(first) and again.jobs["priority"].tolist() == [2, 0]


def batsim(files, profile):
    jobs = [{"id": n, "subtime": 10 * n, "res": 1, "profile": "p", "priority": n} for n in (0, 1)]
    return files.json({"nb_res": 1, "jobs": jobs, "profiles": {"p": profile}})


def test_a_batsim_delay_resumes_and_a_parallel_task_can_only_start_again(files):
    how = {"policy": "preemptive", "order": "priority"}
    delay = batsim(files, {"type": "delay", "delay": 30})
    assert finishes(simsched.run_batch(files.cluster(1), delay, **how)) == [60, 40]
    task = batsim(files, {"type": "parallel_homogeneous", "cpu": 30e9, "com": 0})
    again = simsched.run_batch(files.cluster(1), task, **how, on_preempt="requeue")
    assert finishes(again) == [70, 40] and faults(again, files.folder) == []
    with pytest.raises(InputError, match="give --on-preempt requeue or cancel"):
        simsched.run_batch(files.cluster(1), task, **how)
    with pytest.raises(InputError, match="fixed sizes"):
        simsched.run_batch(files.cluster(1), delay, policy="equi", malleable="1:2")


@pytest.mark.parametrize(
    ("jobs", "options", "words"),
    [
        (THREE, {"policy": "preemptive", "ties": "sequential"}, "drop --ties sequential"),
        (THREE, {"round": 5, "ties": "sequential"}, "drop --ties sequential"),
        (THREE, {"policy": "equi", "dispatch_bytes": 0}, "drop --dispatch-bytes"),
        (THREE, {"order": "las:thresholds=60/5"}, "rising numbers"),
        (THREE, {"malleable": "2:4"}, "leaves out a job's own size"),
        (THREE, {"speedup": "amdahl"}, "expected linear, amdahl:F or power:P"),
        ([(0, 1, 1e6)], {"checkpoint_interval": "1ms"}, "over the limit"),
        ([job(0, 2, 9, min_cpus=3)], {}, "not between min_cpus and max_cpus"),
        ([job(0, 2, 9, priority="high")], {"order": "priority"}, "needs a number"),
    ],
)
def test_what_makes_no_sense_is_refused(files, jobs, options, words):
    with pytest.raises(InputError, match=words):
        run(files, 4, jobs, **options)


def test_a_bad_law_in_a_file_names_its_line(files):
    jobs = files.write("jobs.csv", "submit,run_time,cpus,speedup\n0,9,1,\n0,9,1,amdahl:7\n")
    assert_refused(cli("batch", files.cluster(1), jobs), "jobs.csv, line 3", "speedup")


@pytest.mark.parametrize(
    ("decisions", "words"),
    [
        (lambda a, b: [Preempt(b)], "job 2, which is not the job of one of view.running"),
        (lambda a, b: [Preempt(a, "pause")], "in the mode 'pause'"),
        (lambda a, b: [Resize(a, range(4))], "it needs from 1 to 3 processor numbers"),
        (lambda a, b: [Start(b, [1]), Resize(a, [0, 1])], "processors 1, which are not free"),
        (lambda a, b: [Preempt(a, "suspend"), Start(a, [2])], "it is suspended on 0"),
    ],
)
def test_an_impossible_decision_ends_the_run(files, decisions, words):
    def decide(view, events):
        first, second = view.queue
        return [Start(first), *decisions(first, second)]

    with pytest.raises(PolicyError, match=words):
        run(files, 4, [job(0, 1, 9, max_cpus=3), (0, 1, 9)], policy=decide)


@pytest.mark.parametrize("period", [0, 4])
def test_a_policy_that_preempts_for_ever_ends_the_run(files, period):
    def decide(view, events):
        while True:
            yield from [Preempt(each.job) for each in view.running]
            yield Start(view.head)
            if period:
                yield WakeAt(view.now + period)
                return

    with pytest.raises(PolicyError, match="none has got any further"):
        run(files, 1, [(0, 1, 100)], policy=decide, restart_cost=5)


def test_an_attempt_that_is_lost_before_its_order_arrives_did_nothing(files):
    fails = {"state_file": files.profile("30 0\n40 1\n")}
    platform = files.hosts(MASTER, fails, bandwidth="1MBps")
    result = run(files, platform, [(0, 1, 100)], dispatch_bytes="50MB", watts="100:200")
    assert attempts(result, "start", "finish", "work_done")[0] == (30, 30, 0)
    assert (result.metrics["work_lost"], result.metrics["energy_work"]) == (0, 20_000)


@pytest.mark.parametrize("policy", ["equi", "optimus"])
def test_every_job_gets_its_least_before_another_takes_all_the_gpus(files, policy):
    both = {"gpus": 1, "min_cpus": 2, "max_cpus": 16}
    jobs = [job(0, 2, 8000, **both), job(10, 2, 10, **both)]
    result = run(files, files.cluster(2, cores=16, gpus=4), jobs, policy=policy)
    assert starts(result) == [0, 10]
    assert finishes(result)[1] == {"equi": 12.5, "optimus": 20}[policy]


def test_equi_shares_a_groups_cap_equally(files):
    limits = files.write("limits.toml", '[[caps]]\ngroup = "g"\ncpus = 4\n')
    jobs = [job(0, 1, 4000, group="g", max_cpus=8), job(10, 1, 10, group="g", max_cpus=8)]
    assert finishes(run(files, 8, jobs, policy="equi", limits=limits)) == [1002.5, 15]


def test_malleable_jobs_that_take_whole_nodes_never_share_one(files):
    jobs = [job(0, 4, 100, min_cpus=1, max_cpus=8, exclusive=1)] * 3
    assert finishes(run(files, files.cluster(2, cores=4), jobs, policy="equi")) == [100, 100, 150]


def test_optimus_takes_jobs_with_no_limit_to_be_alike(files):
    result = run(files, 8, [job(0, 1, 100, max_cpus=8, walltime="unlimited")] * 2, policy="optimus")
    assert finishes(result) == [25, 25] and "cannot tell them apart" in notes(result)


def test_a_first_run_that_is_lost_is_still_the_first_start(files):
    platform = files.hosts({"state_file": files.profile("25 0\n45 1\n")})
    metrics = run(files, platform, [(0, 1, 100)]).metrics
    assert (metrics["mean_first_wait"], metrics["mean_wait"]) == (0, 45)


def test_a_job_that_is_resized_while_its_hosts_boot_has_not_started(files):
    jobs = [job(0, 1, 30), job(100, 2, 100, min_cpus=1, max_cpus=4), job(105, 2, 50)]
    sleep = {"watts": "100:200", "idle_timeout": 5, "boot_time": 20}
    assert starts(run(files, 4, jobs, policy="equi", **sleep)) == [0, 120, 120]


def test_checkpoints_of_a_fast_job_on_a_clock_of_dates(files):
    how = {"policy": "equi", "checkpoint_interval": 3.3, "checkpoint_cost": 0.1}
    result = run(files, 64, [job(1.7e9, 1, 100.1, max_cpus=64)], **how)
    assert result.metrics["makespan"] == pytest.approx(100.1 / 64 + 30 * 0.1, abs=1e-4)


def test_a_snapshot_has_the_time_that_a_stopped_job_has_left(files):
    queue = rows(run(files, 4, THREE, **SRTF, snapshot_at=25).queue)
    assert [(row["state"], row["walltime"]) for row in queue][:2] == [
        ("queued", "90"),
        ("running", "30"),
    ]
    jobs = [job(0, 4, 100, min_cpus=1), job(20, 2, 100)]
    first = rows(run(files, 4, jobs, policy="equi", snapshot_at=50).queue)[0]
    assert (first["start"], first["cpus"], first["walltime"]) == (20, 2, "160")
