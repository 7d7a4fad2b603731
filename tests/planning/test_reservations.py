from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import simsched
from simsched.core.reservations.planner import RequestPlanner
from simsched.options.planning import AdmissionOptions
from simsched.runs.reserve import admission_for
from simsched.workload.reservations import INTERPRETERS, Capability, Request, Stage
from support import faults, starts

B = dict(enumerate([10, 10, 20, 20, 20, 15, 15, 5, 5, 5, 5, 5]))


def admission(load, step=1000, **options):
    resources = {"cores": np.array([100]), "memory": np.array([np.inf])}
    made = admission_for(resources, AdmissionOptions.of({"step": step / 1000, **options}))
    made.commit("other", [(t * step, (t + 1) * step, 1024 * n, n) for t, n in load.items()])
    return made


def request(interpreter, arrival, deadline, *stages, step=1000, name="r"):
    """In steps. A stage is (units per container, containers, gang, duration)."""
    made = [Stage(Capability(1024 * u, u), d * step, n, g) for u, n, g, d in stages]
    return Request(name, "user", arrival * step, deadline * step, interpreter, made)


def units(verdict, step=1000):
    held = Counter()
    for start, end, _, vcores in verdict.blocks:
        held.update(dict.fromkeys(range(start // step, end // step), vcores))
    return dict(held)


def spans(*triples):
    return {slot: amount for first, stop, amount in triples for slot in range(first, stop)}


@pytest.mark.parametrize(
    ("arrival", "deadline", "stages", "earliest"),
    [
        (0, 100000, [(1024, 10, 10000), (2048, 10, 20000)], 24000),
        (0, 60000, [(1024, 181, 10500), (2048, 29, 4200)], 50000),
        (10000, 30000, [(1024, 10, 15000), (1024, 10, 10000)], 22000),
    ],
)
def test_earliest_start_by_demand(arrival, deadline, stages, earliest):
    made = [Stage(Capability(memory, 1), duration, n) for memory, n, duration in stages]
    planner = RequestPlanner((0, 0), (0, 0), 1000)
    assert (
        planner.by_demand(Request("r", "", arrival, deadline, "ORDER", made), 1, deadline)
        == earliest
    )


FULL = spans((11, 14, 90))
TWICE = [(1, 20, 20, 1)] * 2


@pytest.mark.parametrize(
    ("load", "asked", "expected"),
    [
        ({10: 70, 11: 80, 12: 60}, ("ALL", 10, 13, (1, 80, 10, 1)), {10: 20, 11: 20, 12: 40}),
        (FULL, ("ALL", 10, 15, *TWICE), {10: 20, 14: 20}),
        (FULL, ("ORDER_NO_GAP", 10, 15, *TWICE), {}),
        (FULL, ("ANY", 10, 15, (1, 20, 20, 1), (1, 20, 20, 2)), {14: 20}),
    ],
)
def test_hadoops_examples_of_the_default_agent(load, asked, expected):
    assert units(admission(load, 60000).submit(request(*asked, step=60000)), 60000) == expected


@pytest.mark.parametrize("agent", ["greedy", "default"])
def test_hadoops_ordered_example_needs_the_fallback(agent):
    asked = request("ORDER", 0, 70, *[(2, 10, 1, 10), (1, 10, 10, 20)] * 2)
    verdict = admission(B | spans((30, 32, 100)), agent=agent).submit(asked)
    assert units(verdict) == spans((0, 10, 20), (10, 30, 10), (40, 50, 20), (50, 70, 10))
    assert verdict.agent == "greedy"


def test_hadoops_examples_of_any_and_of_quotas():
    asked = request("ANY", 100, 120, (1, 5, 5, 10), (2, 10, 5, 10), (1, 110, 110, 10))
    assert units(admission(B, agent="greedy").submit(asked)) == spans((110, 120, 20))
    plan = admission(B, agent="greedy", max_share=40, average_share=40, quota_window=100)
    sizes = enumerate([20, 20, 45])
    verdicts = [plan.submit(request("ALL", 5, 100, (2, n, n, 10), name=str(i))) for i, n in sizes]
    assert list(map(units, verdicts)) == [spans((90, 100, 40)), spans((80, 90, 40)), {}]
    assert verdicts[2].reason.startswith("stage 0: ")


@pytest.mark.parametrize(
    ("asked", "reason"),
    [
        (("ALL", 5, 5, (1, 1, 1, 1)), "not after the arrival"),
        (("ANY", 0, 5), "no stages"),
        (("ANY", 0, 5, (1, 1, 1, 1), (1, 3, 2, 1)), "stage 1: its containers are not a multiple"),
        (("ALL", 0, 5, (101, 1, 1, 1)), "over the largest"),
        (("ORDER", 0, 5, (1, 1, 1, 3), (1, 1, 1, 3)), "need 6 s"),
        (("ALL", 0, 5, (1, 101, 101, 1)), "larger than the capacity"),
    ],
)
def test_refusals(asked, reason):
    assert reason in admission({}).submit(request(*asked)).reason


@pytest.mark.parametrize(
    ("asked", "options", "reason"),
    [
        ((3, 5, (1, 48, 48, 2)), {}, "it needs 48 cores from 3 h to 5 h; 16 are free"),
        ((3, 5, (1, 48, 48, 2)), {"max_share": 50}, "48 cores from 3 h to 5 h; 16 are free"),
        ((6, 8, (1, 48, 48, 2)), {"max_share": 40}, "from 6 h to 8 h; the user's quota leaves 40"),
        ((1, 6, (1, 48, 48, 3)), {}, "48 cores for 3 h between 1 h and 6 h; 16 are free"),
        (
            (3, 5, (1, 48, 8, 1)),
            {},
            "each for 1 h between 3 h and 5 h; the cluster has room for 32",
        ),
    ],
)
def test_a_refusal_says_whether_the_capacity_or_the_quota_is_short(asked, options, reason):
    plan = admission({3: 84, 4: 84}, step=3_600_000, **options)
    assert plan.submit(request("ALL", *asked, step=3_600_000)).reason.endswith(reason)


def test_an_update_ignores_the_old_allocation_and_a_failed_one_keeps_it():
    plan = admission({})
    sizes = [("r", 80), ("r", 90), ("r", 101), ("s", 20)]
    verdicts = [plan.submit(request("ALL", 0, 1, (1, n, n, 1), name=name)) for name, n in sizes]
    assert [verdict.in_force for verdict in verdicts] == [False, True, False, False]


def slot_by_slot(agent, load, earliest, deadline, size, gangs, length):
    """The two allocators as they are defined, with an entry for every slot."""
    load, placed, cursor = Counter(load), Counter(), deadline
    windows = [deadline - length * (j + 1) for j in range((deadline - earliest) // length)]
    batch = max(1, gangs // max(1, len(windows)) // 10)

    def fits(start):
        return [min(gangs, (100 - load[t]) // size) for t in range(start, start + length)]

    while gangs:
        if agent == "greedy":
            if (start := cursor - length) < earliest:
                return {}
            count = min(ratings := fits(start))
            cursor = start + (
                ratings.index(count) if count else length - 1 - ratings[::-1].index(0)
            )
        else:
            if not (roomy := [w for w in windows if min(fits(w))]):
                return {}
            start = min(roomy, key=lambda w: sum(load[t] for t in range(w, w + length)))
            count = min(batch, *fits(start))
        for counter in (load, placed):
            counter.update(dict.fromkeys(range(start, start + length), count * size))
        gangs -= count
    return dict(+placed)


loads = st.lists(st.tuples(st.integers(0, 60), st.integers(1, 25), st.integers(0, 100)), max_size=7)


@pytest.mark.parametrize("agent", ["greedy", "aligned"])
@settings(max_examples=300)
@given(
    loads,
    st.integers(0, 20),
    st.integers(30, 70),
    st.integers(1, 40),
    st.integers(1, 60),
    st.integers(1, 9),
)
def test_the_allocators_equal_their_definitions(agent, blocks, first, last, size, gangs, length):
    load = spans(*((start, start + width, amount) for start, width, amount in blocks))
    verdict = admission(load, agent=agent).submit(
        request("ALL", first, last, (size, gangs, 1, length))
    )
    assert units(verdict) == slot_by_slot(agent, load, first, last, size, gangs, length)


stage = st.builds(
    lambda u, g, k, d: (u, g * k, g, d), *(st.integers(1, top) for top in (3, 5, 4, 6))
)
requests = st.lists(
    st.tuples(
        st.sampled_from(INTERPRETERS),
        st.integers(0, 20),
        st.integers(25, 50),
        st.lists(stage, min_size=1, max_size=3),
    ),
    min_size=3,
    max_size=10,
)


@settings(max_examples=100)
@given(requests)
def test_accepted_stages_keep_their_order_gangs_deadlines_and_quotas(asked):
    plan, own = admission(B, max_share=30, average_share=20, quota_window=10), Counter()
    for number, (kind, arrival, deadline, stages) in enumerate(asked):
        verdict = plan.submit(request(kind, arrival, deadline, *stages, name=str(number)))
        own.update(units(verdict))
        placed = [stage for stage in verdict.stages if stage.allocations]
        assert len(placed) == (0 if verdict.reason else 1 if kind == "ANY" else len(stages))
        for this, following in zip(placed, [*placed[1:], None], strict=False):
            assert sum(n for _, _, n in this.allocations) == this.stage.containers
            for start, end, n in this.allocations:
                assert (n % this.stage.gang, end - start) == (0, this.stage.duration)
                assert arrival * 1000 <= start < end <= deadline * 1000
            if following and kind.startswith("ORDER"):
                gap = following.allocations[0][0] - this.allocations[-1][1]
                assert gap == 0 if kind == "ORDER_NO_GAP" else gap >= 0
    assert max(own.values(), default=0) <= 30
    assert all(sum(own[t] for t in range(first, first + 10)) <= 200 for first in range(50))


def requests_file(files, asked):
    def body(kind, arrival, deadline, stages):
        listed = [
            {
                "duration": 1000 * d,
                "num-containers": n,
                "min-concurrency": g,
                "capability": {"memory": 1024 * u, "vCores": u},
            }
            for u, n, g, d in stages
        ]
        parts = {
            "reservation-request-interpreter": INTERPRETERS.index(kind),
            "reservation-request": listed,
        }
        window = {"arrival": 1000 * arrival, "deadline": 1000 * deadline}
        return {"reservation-definition": window | {"reservation-requests": parts}}

    return files.json([body(*each) for each in asked])


@pytest.mark.parametrize(("policy", "last"), [("fcfs", 20), ("easy", 0), ("conservative", 0)])
def test_jobs_are_backfilled_around_a_reservation(files, policy, last):
    asked = requests_file(files, [("ALL", 10, 20, [(1, 2, 2, 10)])])
    result = files.batch(3, [(0, 15, 2, 15), (0, 10, 1, 10)], policy=policy, reservations=asked)
    assert starts(result) == [20, last]
    assert (result.stages["finish"], result.stages["allocated_resources"]) == ([20], ["0-1"])
    assert (result.metrics["deadlines_met"], result.metrics["reserved_cpu_seconds"]) == (1, 20)


def test_real_hosts_can_refuse_what_the_plan_accepts_and_slow_ones_miss_deadlines(files):
    platform, asked = (
        files.cluster(2, cores=3),
        [("ALL", 0, 5, [(2, 3, 3, 5)]), ("ALL", 5, 9, [(1, 1, 1, 4)])],
    )
    assert simsched.reserve(platform, requests_file(files, asked)).metrics["accepted"] == 2
    result = files.batch(
        platform, [(0, 1, 1, 9)], reservations=requests_file(files, asked), stragglers="1:2"
    )
    assert "do not fit real hosts" in result.reservations["reason"][0]
    assert (result.metrics["reservations_accepted"], result.metrics["deadlines_met"]) == (1, 0)


job = st.tuples(st.integers(0, 50), st.integers(1, 20), st.integers(1, 12), st.integers(1, 25))


@pytest.mark.parametrize("policy", ["fcfs", "easy:ties=sequential", "conservative"])
@given(asked=requests, jobs=st.lists(job, min_size=5, max_size=15))
def test_no_ordinary_job_runs_on_reserved_processors(files, policy, asked, jobs):
    platform = files.cluster(4, cores=4, memory="4GiB")
    result = files.batch(platform, jobs, policy=policy, reservations=requests_file(files, asked))
    assert faults(result, files.folder) == []
    assert result.metrics["deadlines_met"] == result.metrics["reservations_accepted"]
