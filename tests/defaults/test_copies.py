"""copied-rules: an unchanged copy of every built-in rule gives that rule's result."""

import importlib
import pickle
import shutil

import numpy as np
import pytest

import simsched
from simsched.core.batch.placement import PLACEMENTS
from simsched.core.batch.scoring import BATCH_SCORES
from simsched.core.tasks.rules import PLANNERS
from simsched.options.batch import QUEUE_ORDERS
from simsched.runs.scores import built_in_scores
from support import ROOT

# For each option and built-in name: the module under simsched, and what a copy is called.
BATCH = {
    "policy": {
        "fcfs": "rules.batch.easy:Easy:depth=0",
        "easy": "rules.batch.easy:Easy",
        "conservative": "rules.batch.conservative:Conservative",
        "slurm": "rules.batch.slurm:Slurm",
    },
    "order": {name: f"rules.batch.orders:{name}" for name in QUEUE_ORDERS if name != "fcfs"}
    | {"multifactor": "core.batch.priority:Multifactor"},
    "predictor": {"last-two": "rules.batch.predictors:LastTwo"},
    "placement": {
        "first-fit": "core.batch.placement:FirstFit",
        "contiguous": "core.batch.placement:Contiguous:can_refuse=true",
        "prefer-contiguous": "core.batch.placement:Contiguous:can_refuse=false",
        "local": "core.batch.placement:Local:can_refuse=true",
        "prefer-local": "core.batch.placement:Local:can_refuse=false",
        "level": "core.batch.placement:OneBlock:can_refuse=true,preference=0",
        "level-smallest": "core.batch.placement:OneBlock:can_refuse=true,preference=1",
        "level-biggest": "core.batch.placement:OneBlock:can_refuse=true,preference=-1",
        "prefer-level": "core.batch.placement:OneBlock:can_refuse=false,preference=0",
        "prefer-level-smallest": "core.batch.placement:OneBlock:can_refuse=false,preference=1",
        "prefer-level-biggest": "core.batch.placement:OneBlock:can_refuse=false,preference=-1",
    },
    "score": {
        "load-speed": "rules.scores.basic:load_speed",
        "load-capacity": "rules.scores.basic:load_capacity",
        "least-loaded": "rules.scores.basic:least_loaded",
        "fastest": "rules.scores.basic:fastest",
        "best-fit": "rules.scores.basic:best_fit",
        "least-energy": "rules.scores.basic:least_energy_for_a_job",
        "random": "rules.scores.basic:Random",
    },
}
SPECULATION = {
    name: f"rules.speculation.{name}:{name.title()}"
    for name in ("mrsg", "hadoop", "hadoop2", "late", "spark")
}
TASKS = {
    "score": BATCH["score"]
    | {
        "earliest-finish": "rules.scores.basic:earliest_finish",
        "data-local": "rules.scores.basic:data_local",
        "least-energy": "rules.scores.basic:least_energy",
        "round-robin": "rules.scores.basic:RoundRobin",
        "two-choices": "rules.scores.basic:TwoChoices",
        "kube": "rules.scores.kubernetes:Kube",
        "least-allocated": "rules.scores.kubernetes:LeastAllocated",
        "most-allocated": "rules.scores.kubernetes:MostAllocated",
        "balanced-allocation": "rules.scores.kubernetes:BalancedAllocation",
        "capacity-ratio": "rules.scores.kubernetes:CapacityRatio",
        "nomad-binpack": "rules.scores.packing:NomadBinpack",
        "nomad-spread": "rules.scores.packing:NomadSpread",
        "nova": "rules.scores.packing:Nova",
        "tetris": "rules.scores.packing:Tetris",
        "gpu-best-fit": "rules.scores.gpu_sharing:GpuBestFit",
        "gpu-packing": "rules.scores.gpu_sharing:GpuPacking",
        "fgd": "rules.scores.gpu_sharing:Fgd",
    },
    "planner": {name: f"rules.planners.greedy:{name.replace('-', '_')}" for name in PLANNERS}
    | {name: f"rules.planners.by_rank:{name}" for name in ("heft", "cpop", "peft")},
    "order": {
        "longest": "rules.task_orders:Longest",
        "upward-rank": "rules.task_orders:UpwardRank",
    },
    "speculation": SPECULATION,
}
MAPREDUCE = {
    "scheduler": {
        "fifo": "rules.mapreduce.schedulers:fifo",
        "fair": "rules.mapreduce.schedulers:fair",
    },
    "task_choice": {"locality": "rules.mapreduce.schedulers:locality"},
    "chunk_placement": {
        "spread": "rules.mapreduce.placement:spread",
        "random": "rules.mapreduce.placement:at_random",
        "hdfs": "rules.mapreduce.placement:Hdfs",
    },
    "speculation": SPECULATION,
}


def cases(table):
    return [(option, name) for option, rules in table.items() for name in rules]


def copy_of(where, files):
    module, _, name = where.partition(":")
    source = importlib.import_module(f"simsched.{module}").__file__
    return f"{shutil.copy(source, files.folder / 'mine.py')}:{name}"


def assert_same_results(run, option, built_in, copy):
    for seed in (1, 2):
        ours = run(seed=seed, **{option: built_in})
        theirs = run(seed=seed, **{option: copy})
        assert theirs.metrics == ours.metrics
        for name, table in ours.tables.items():
            np.testing.assert_equal(
                {key: list(column) for key, column in theirs.tables[name].items()},
                {key: list(column) for key, column in table.items()},
            )


def test_no_built_in_rule_is_missing_here():
    assert set(TASKS["score"]) == set(built_in_scores())
    assert set(BATCH["score"]) == {*BATCH_SCORES, "least-energy"}
    assert set(BATCH["placement"]) == set(PLACEMENTS)


@pytest.mark.parametrize(("option", "name"), cases(BATCH))
def test_a_copy_of_a_batch_rule(files, option, name):
    platform = files.cluster(4, cores=4)
    settings = {"PriorityWeightFairshare": 1000, "PriorityWeightAge": 500, "bf_interval": 600}
    options = {"slurm": settings, "depth": 2, "reassign": "compress", "ties": "sequential"}
    options |= {"backfill_order": "sjf", "watts": "100:200", "levels": (1, 4, 16)}

    def run(**chosen):
        return simsched.run_batch(
            platform, "batch:jobs=50,processors=16,load=2", **options | chosen
        )

    assert_same_results(run, option, name, copy_of(BATCH[option][name], files))


@pytest.mark.parametrize(("option", "name"), cases(TASKS))
def test_a_copy_of_a_rule_for_tasks(files, option, name):
    platform = files.cluster(6, cores=4, memory="16GB", gpus=2, wattage_per_state="100:200")
    bag = "bag:tasks=40,flops=60Gf,cores=0.5+2,memory=1GB+6GB,gpus=0+0.3+1,input_bytes=1MB"

    def run(**chosen):
        return simsched.run_tasks(platform, bag, stragglers="0.2:4", **chosen)

    assert_same_results(run, option, name, copy_of(TASKS[option][name], files))


@pytest.mark.parametrize(("option", "name"), cases(MAPREDUCE))
def test_a_copy_of_a_mapreduce_rule(files, option, name):
    jobs = "mapreduce:jobs=4,gap=2,pools=2,maps=3+20,map_flops=40Gf"

    def run(**chosen):
        return simsched.run_mapreduce(
            ROOT / "platforms/tree.xml", jobs, stragglers="0.2:4", **chosen
        )

    assert_same_results(run, option, name, copy_of(MAPREDUCE[option][name], files))


def test_a_copy_of_slurm_has_the_priorities_of_slurm_conf(files):
    conf = (
        "PriorityWeightJobSize=1000\nNodeName=n[1-2] CPUs=1\nPartitionName=a Nodes=ALL Default=YES"
    )
    jobs = files.write("jobs.csv", "submit,run_time,cpus\n0,100,2\n1,1000,1\n2,10,2\n")
    policy = copy_of("rules.batch.slurm:Slurm", files)
    result = simsched.run_batch(files.write("slurm.conf", conf), jobs, policy=policy)
    assert result.metrics["mean_wait"] == 69
    assert result.summary["options"]["order"] == "multifactor"


def test_the_generator_of_rules_follows_the_seed(files):
    def score(hosts, task):
        return simsched.rng.random(len(hosts))

    def hosts(seed):
        return files.tasks(8, range(1, 12), score=score, seed=seed).tasks["host"].tolist()

    assert hosts(1) == hosts(1) != hosts(2)
    assert pickle.loads(pickle.dumps(simsched.rng)) is simsched.rng
