"""A user's policy, from a file and from Python."""

import os
import random

import numpy as np
import pytest

import simsched
from simsched import PolicyError, Reject, Start, WakeAt
from support import cli, starts

JOBS = [(0, 10, 1, 10), (1, 10, 2, 10), (2, 20, 1, 20)]
FROM_FILE = """
from simsched import Start, WakeAt

class Delayed:
    def __init__(self, delay=0):
        self.delay = delay

    def decide(self, view, events):
        for job in events.arrived:
            yield WakeAt(job.submit + self.delay)
        for job in view.queue:
            if view.now >= job.submit + self.delay and view.place(job):
                yield Start(job)

def broken(view, events):
    yield Start(view.queue[7])
"""


def test_a_function_sees_each_decision_take_effect(files):
    def greedy(view, events):
        for job in view.queue:
            if processors := view.place(job):
                yield Start(job, processors)

    assert starts(files.batch(2, JOBS, policy=greedy)) == [0, 22, 2]


def test_a_class_in_a_file_takes_values_and_can_be_woken(files):
    rule = files.write("mine.py", FROM_FILE)
    result = files.batch(4, JOBS, policy=f"{rule}:Delayed:delay=2.5")
    assert starts(result) == [2.5, 3.5, 4.5]
    assert result.summary["inputs"]["policy"]["name"] == "mine.py"


def test_a_policy_can_return_a_list_pick_processors_and_reject(files):
    def picky(view, events):
        return [Reject(j, "wide") if j.size > 1 else Start(j, [3 - j.index]) for j in view.queue]

    jobs = files.batch(4, JOBS, policy=picky).jobs
    assert jobs["allocated_resources"].tolist() == ["3", "", "1"]
    assert jobs["reject_reason"].tolist() == ["", "wide", ""]


def test_a_policy_cannot_see_run_times_or_change_a_job():
    job = simsched.Job("1", 0, 0, 1, 10)
    assert not hasattr(job, "run_time")
    with pytest.raises(AttributeError):
        job.size = 2


def test_an_exception_shows_the_users_own_traceback(files):
    rule = files.write("mine.py", FROM_FILE)
    done = cli("batch", files.cluster(2), files.swf(JOBS), "--policy", f"{rule}:broken")
    assert done.returncode == 1
    assert "view.queue[7]" in done.stderr and "IndexError" in done.stderr
    assert done.stderr.count("File ") == 1


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda view, events: [], r"deadlock.*\(1, 2, 3\)"),
        (lambda view, events: [Start(j) for j in view.queue], "job 2, of size 2, .* does not fit"),
        (lambda view, events: [Start(j, range(j.size)) for j in view.queue], "0, which are not"),
        (lambda view, events: [Start(j, [0, 1]) for j in view.queue], "needs 1 processor"),
        (lambda view, events: [Start(j, [9]) for j in view.queue], "needs 1 processor"),
        (lambda view, events: [Reject(j) for j in view.queue * 2], "not a job in view.queue"),
        (lambda view, events: [WakeAt(-1)], "a time to come"),
        (lambda view, events: view.queue, "expected Start"),
    ],
)
def test_an_impossible_decision_is_named(files, policy, message):
    with pytest.raises(PolicyError, match=message):
        files.batch(2, JOBS, policy=policy)


def test_a_crash_is_an_exception_and_the_next_run_works(files):
    with pytest.raises(simsched.SimulationError, match="crashed"):
        files.batch(2, JOBS, policy=lambda view, events: os.abort())
    assert starts(files.batch(2, JOBS)) == [0, 10, 20]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"policy": "eazy"}, "did you mean 'easy'"),
        ({"polcy": "easy"}, "did you mean 'policy'"),
        ({"policy": "easy:width=2"}, "easy takes order, depth, ties"),
        ({"policy": "absent.py:X"}, "absent.py: No such file"),
        ({"policy": lambda view: []}, "called with 2 arguments"),
        ({"window": "3/2"}, "--window: there is no slice"),
        ({"load_factor": 0}, "--load-factor: 0 must be above zero"),
        ({"cfg": "no/such:1"}, "--cfg no/such:1: SimGrid refuses"),
    ],
)
def test_a_bad_option_is_named(files, options, message):
    with pytest.raises(simsched.InputError, match=message):
        files.batch(2, JOBS, **options)


@pytest.mark.parametrize("draw", [random.random, np.random.random])
def test_a_rules_random_numbers_follow_the_seed(files, draw):
    def decide(view, events):
        yield from (Reject(job, repr(draw())) for job in view.queue)

    def drawn(seed):
        np.random.seed()  # the run must not inherit this process's state
        return files.batch(2, JOBS, policy=decide, seed=seed).jobs["reject_reason"].tolist()

    assert drawn(1) == drawn(1) != drawn(2)


def test_a_policy_can_read_each_processors_host_and_speed(files):
    def fastest_first(view, events):
        speeds = view.hosts.speed[view.host_of]
        assert view.hosts.name[view.host_of].tolist() == ["h0", "h1", "h1", "h2"]
        for job in view.queue:
            yield Start(job, sorted(view.free, key=lambda number: -speeds[number])[: job.size])

    platform = files.hosts("1Gf", {"speed": "2Gf", "core": 2}, "4Gf")
    jobs = files.batch(platform, JOBS, policy=fastest_first, reference_speed="1Gf").jobs
    assert jobs["allocated_resources"].tolist() == ["3", "1-2", "0"]
    assert jobs["execution_time"].tolist() == [2.5, 5, 20]
