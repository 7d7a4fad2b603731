"""Processor sets and the queue, against the plain Python that they stand for."""

from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simsched import Job, ProcessorSet
from simsched.base.processors import last_before, parse_runs
from simsched.core.batch.queue import ChangingQueue, JobColumns, Queue
from simsched.rules.batch import orders

runs = st.lists(st.tuples(st.integers(0, 3000), st.integers(1, 200)), max_size=8)
sets = runs.map(lambda pairs: {n for first, size in pairs for n in range(first, first + size)})
shapes = st.lists(st.tuples(st.integers(1, 5), st.integers(1, 6)), min_size=1, max_size=30)


@settings(max_examples=200)
@given(sets, sets, st.integers(0, 3300))
def test_a_processor_set_behaves_like_a_set(a, b, number):
    ours, other = ProcessorSet(a), ProcessorSet(b)
    for found, expected in [
        (ours & other, a & b),
        (ours | other, a | b),
        (ours - other, a - b),
        (ours.lowest(number // 10), sorted(a)[: number // 10]),
        (parse_runs(str(ours)), a),
    ]:
        assert (list(found), len(found)) == (sorted(expected), len(expected))
    assert (ours <= other, number in ours) == (a <= b, number in a)
    assert last_before(ours, number) == max((n for n in a if n < number), default=-1)


@pytest.mark.parametrize(
    ("order", "key"),
    [
        ("fcfs", lambda job: 0),
        ("ljf", lambda job: -job.estimate),
        ("saf", lambda job: job.estimate * job.size),
        ("wfp3", lambda job: -(((64 - job.submit) / job.estimate) ** 3) * job.size),
    ],
)
@given(shapes, st.integers(0, 5), st.integers(0, 5))
def test_a_search_of_the_queue_misses_no_job(order, key, drawn, widest, extra):
    def test(job):
        return job.size <= extra or job.estimate <= 8

    jobs = [Job(str(n), n, n // 3, size, 2**power) for n, (size, power) in enumerate(drawn)]
    rule, view = getattr(orders, order, None), SimpleNamespace(now=64, first_submit=0)
    fixed_keys = hasattr(rule, "fixed_keys")
    kind = Queue if fixed_keys or not rule else ChangingQueue
    queue = kind(rule and (lambda jobs: rule(jobs, view)), JobColumns({}, lambda job, account: 0))
    for job in reversed(jobs):
        queue.add(job)
    for job in jobs[1::4]:
        queue.remove(job)
    left = sorted((job for job in jobs if job not in jobs[1::4]), key=key)

    assert queue.head(64) is left[0]
    assert queue.smallest_size == min(job.size for job in left)
    assert (queue.in_order(64), queue.first(4, 64)) == (left, left[:4])
    expected = [job for job in left if job.size <= widest and test(job)]
    assert list(queue.passing(widest, test, None, 64)) == expected
