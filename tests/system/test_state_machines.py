"""The state machines alone: events in, commands out. No simulation runs here."""

import math

import pytest

from simsched.base.states import State
from simsched.core.batch.simulation import BatchState
from simsched.core.mapreduce.simulation import MapReduceState
from simsched.core.orders import Compute, Report, Stop, Transfer
from simsched.core.tasks.rules import TaskRules
from simsched.core.tasks.scenario import TasksPlan
from simsched.core.tasks.simulation import TasksState
from simsched.core.timers import Timers
from simsched.options.batch import BatchOptions
from simsched.options.mapreduce import MapReduceOptions
from simsched.options.tasks import TasksOptions
from simsched.platform.capabilities import capabilities
from simsched.platform.load import load_platform
from simsched.rules.scores.basic import load_speed
from simsched.runs.batch.build import load_scheduler
from simsched.runs.batch.load import read_inputs
from simsched.runs.mapreduce.build import load_mapreduce_rules
from simsched.runs.mapreduce.run import plan_mapreduce
from simsched.workload.in_memory import as_file
from simsched.workload.tasks.load import load_graph

NO_PROBE = None  # these cases never ask for a route or for an exec's progress


def batch_state(path, jobs, **options):
    with as_file(jobs) as table:
        inputs = read_inputs(path, table, BatchOptions.of(options))
    return BatchState(inputs.plan, load_scheduler(inputs), NO_PROBE)


def tasks_state(files, hosts, tasks):
    platform, options = load_platform(files.cluster(hosts)), TasksOptions.of({"reuse_files": False})
    graph, _ = load_graph(files.json({"tasks": tasks}), options, lambda: 1e9)
    plan = TasksPlan(
        platform=platform,
        options=options,
        size=len(tasks),
        graph=graph,
        resources=capabilities(platform),
        resizes=[],
        workload=graph,
    )
    return TasksState(plan, TaskRules(load_speed), NO_PROBE)


def mapreduce_state(files, hosts, text):
    options = MapReduceOptions.of({"speculation": "none"})
    plan, _ = plan_mapreduce(files.cluster(hosts), files.write("job.conf", text), options)
    return MapReduceState(plan, load_mapreduce_rules(plan.options), NO_PROBE)


def job(name, submit=0, run_time=10, estimate=20, **more):
    return dict(id=name, submit=submit, cpus=1, run_time=run_time, walltime=estimate, **more)


def states(state):
    return {job.id: live.state for job, live in state.jobs.items()}


def report(state, order, time):
    return state.step(time, [Report(order, time)])


def described(order):
    return type(order), order.host.name, order.start, order.end


def test_timers_fire_by_time_and_then_in_the_order_they_were_set():
    timers, fired = Timers(), []
    for time, name, last in [(5, "d", False), (2, "c", True), (2, "a", False), (2, "b", False)]:
        timers.set(time, lambda name=name: fired.append(name), last=last)
    timers.cancel(timers.set(1, lambda: fired.append("cancelled")))
    while timers.next_time <= 2:
        timers.fire_next()
    assert (fired, timers.next_time) == (["a", "b", "c"], 5)


def test_a_job_waits_runs_and_gets_its_row(files):
    state = batch_state(files.cluster(1), [job("a"), job("b")])
    [first] = state.step(0, [])
    assert described(first) == (Compute, "n0", 0, 10)
    assert states(state) == {"a": State.RUNNING, "b": State.WAITING}

    [second] = report(state, first, 10)
    assert described(second) == (Compute, "n0", 10, 20)
    assert report(state, second, 20) == []
    assert state.is_finished()
    assert (state.outcome().start, state.outcome().finish) == ([0, 10], [10, 20])


def test_a_job_is_held_until_it_is_eligible(files):
    state = batch_state(files.cluster(1), [job("a", eligible=30), job("b", submit=1)])
    assert state.step(0, []) == []
    [order] = state.step(1, [])
    assert states(state) == {"a": State.HELD, "b": State.RUNNING}

    assert report(state, order, 11) == []
    assert state.timers.next_time == 30
    assert [described(order) for order in state.step(30, [])] == [(Compute, "n0", 30, 40)]


def test_a_job_is_stopped_at_its_time_limit(files):
    state = batch_state(files.cluster(1), [job("a", run_time=50)])
    [order] = state.step(0, [])
    assert state.timers.next_time == 20
    assert state.step(20, []) == [Stop(order)]
    assert state.outcome().state == ["COMPLETED_WALLTIME_REACHED"]


def test_a_job_that_ends_in_the_instant_of_its_limit_succeeds(files):
    state = batch_state(files.cluster(1), [job("a", run_time=20)])
    [order] = state.step(0, [])
    assert report(state, order, 20) == []
    assert state.outcome().state == ["COMPLETED_SUCCESSFULLY"]


def test_a_job_is_starting_while_its_order_crosses_the_network(files):
    platform = files.hosts({"id": "master_host"}, "1Gf")
    state = batch_state(platform, [job("a")], dispatch_bytes=1000)
    [order] = state.step(0, [])
    assert isinstance(order, Transfer) and states(state) == {"a": State.STARTING}
    assert [described(each) for each in report(state, order, 2)] == [(Compute, "h1", 2, 12)]


def test_a_job_gets_a_second_attempt_when_its_host_fails(files):
    fails = {"state_file": files.profile("4 0\n")}
    state = batch_state(files.hosts({"id": "master_host"}, fails, "1Gf"), [job("a")])
    [first] = state.step(0, [])
    stop, second = state.step(4, [])
    assert (stop, described(second)) == (Stop(first), (Compute, "h2", 4, 14))
    [live] = state.jobs.values()
    assert [attempt.ending for attempt in live.attempts] == ["COMPLETED_KILLED", ""]


def test_a_task_is_held_until_its_predecessor_and_its_release(files):
    tasks = [{"id": "a", "flops": "2Gf"}, {"id": "b", "flops": "1Gf", "after": "a", "release": 5}]
    state = tasks_state(files, 1, tasks)
    [first] = state.step(0, [])
    assert state.tasks.states == [State.RUNNING, State.HELD]
    assert report(state, first, 2) == []
    assert state.tasks.states == [State.ENDED, State.HELD]
    assert [described(order) for order in state.step(5, [])] == [(Compute, "n0", 5, 6)]


def test_a_task_fetches_its_inputs_before_it_computes(files):
    tasks = [{"id": "a", "flops": "9Gf"}, {"id": "b", "flops": "1Gf", "input_bytes": 500}]
    state = tasks_state(files, 2, tasks)
    [fetch] = (order for order in state.step(0, []) if isinstance(order, Transfer))
    assert [(source.name, size) for source, size in fetch.inputs] == [("n0", 500)]
    assert state.tasks.states == [State.RUNNING, State.STARTING]
    assert [described(order) for order in report(state, fetch, 3)] == [(Compute, "n1", 3, 4)]


def test_a_map_is_given_out_only_at_a_heartbeat(files):
    state = mapreduce_state(files, 1, "input_chunks 2 reduces 0 map_slots 1 map_flops 1Gf")
    [first] = state.step(0, [])
    assert report(state, first, 1) == []
    assert state.arrivals.jobs[0].maps.states == [State.ENDED, State.WAITING]
    assert state.timers.next_time == 3

    [second] = state.step(3, [])
    assert described(second) == (Compute, "n0", 3, 4)
    report(state, second, 4)
    assert state.is_finished() and state.outcome().finishes == [4]


@pytest.mark.parametrize("seconds", [36_000, 3_600_000])
def test_heartbeats_that_lead_to_nothing_are_left_out(files, seconds):
    class SteadyExec:
        def share_done(self, order):
            return (state.now - order.start) / (order.end - order.start)

    state = mapreduce_state(files, 1, f"input_chunks 1 reduces 0 map_flops {seconds}Gf")
    state.probe = SteadyExec()
    [order] = state.step(0, [])
    heartbeats = []
    while (time := state.timers.next_time) < order.end:
        heartbeats.append(time)
        state.step(time, [])
    assert len(heartbeats) < 30
    assert all(math.remainder(time, 3) == 0 for time in heartbeats)
    assert order.end - heartbeats[-1] <= 3
