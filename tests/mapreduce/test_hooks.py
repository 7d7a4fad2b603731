"""The optional hooks of a speculation rule, and the heartbeats that they let the master skip."""

import pytest

from simsched.rules.speculation.hadoop import Hadoop
from simsched.rules.speculation.hadoop2 import Hadoop2
from simsched.rules.speculation.late import Late
from simsched.rules.speculation.mrsg import Mrsg
from simsched.rules.speculation.spark import Spark
from support import rows

ONE_MAP = "input_chunks 1 reduces 0 dfs_replicas 9 map_flops 100Gf"


class Everything:
    def slow(self, view):
        return view.running


def test_accepts_keeps_backups_off_a_worker(files):
    class OnlyTheLast(Everything):
        def accepts(self, view, worker):
            return worker == 3

    hosts = [
        files.mapreduce(4, ONE_MAP, speculation=rule).tasks["host"].tolist()
        for rule in (Everything(), OnlyTheLast())
    ]
    assert hosts == [["n0", "n1"], ["n0", "n3"]]


def test_shuns_gives_a_busy_worker_nothing_and_flags_it(files):
    class NotTheFirst:
        def slow(self, view):
            return []

        def shuns(self, view, worker):
            return "it is the first" if worker == 0 else None

    job = "input_chunks 4 reduces 0 map_slots 9 map_flops 100Gf"
    result = files.mapreduce(2, job, speculation=NotTheFirst())
    assert sorted(result.tasks["host"]) == ["n0", "n1", "n1", "n1"]
    assert [(row["host"], row["evidence"]) for row in rows(result.stragglers)] == [
        ("n0", "it is the first")
    ]


@pytest.mark.parametrize("rule", [Hadoop, Hadoop2, Late, Spark, Mrsg])
def test_skipped_heartbeats_change_no_decision(files, rule):
    class AskedAtEveryHeartbeat(rule):
        def quiet_for(self, view, paces):
            return 0

    slowing = {"speed_file": files.profile("0 1\n2500 0.2\n")}
    platform = files.hosts("1Gf", "1Gf", "1Gf", slowing, "0.4Gf", latency="50us")
    job = "input_chunks 9 reduces 2 map_slots 1 map_flops 2Tf,2.3Tf reduce_flops 1.5Tf"
    quick, every = (
        files.mapreduce(platform, job, speculation=each).tasks
        for each in (rule(), AskedAtEveryHeartbeat())
    )
    assert every["backup"].any()
    for column in ("task_id", "attempt", "state"):
        assert quick[column].tolist() == every[column].tolist()
    assert quick["finish"] == pytest.approx(every["finish"], rel=0.005)


def test_a_task_choice_may_change_the_lists_that_it_is_given(files):
    def last_first(worker, phase, waiting, local):
        waiting.reverse()
        local.clear()
        return waiting.pop(0)

    job = "input_chunks 3 reduces 0 map_slots 1 map_flops 1Gf"
    assert files.mapreduce(1, job, task_choice=last_first).tasks["assigned"].tolist() == [6, 3, 0]
