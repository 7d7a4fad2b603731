import json

import pandas
import pytest

import simsched
from simsched.check.audit import audit
from support import faults, rows, shared

CASES = [
    *(
        pytest.param("large500", marks=pytest.mark.slow),
        "hello",
        "hetero_reduce_speculation",
        "hetero_speculation",
        "homogeneous32",
    ),
    *("replicas1_remote", "shuffle_bound", "zero_reduces"),
]


@pytest.mark.parametrize("name", CASES)
def test_mrsgs_results(tmp_path, name):
    folder = shared(f"reference/mapreduce/{name}")
    case = json.loads((folder / "case.json").read_text())
    flags = case["options"]
    options = {f[2:].replace("-", "_"): v for f, v in zip(flags[::2], flags[1::2], strict=True)}
    result = simsched.run_mapreduce(
        folder / "platform.xml", folder / "job.conf", deployment=folder / "deploy.xml", **options
    )
    for metric, expected in case["metrics"].items():
        tolerance = {"rel": 0.03} if metric in ("makespan", "map_phase_end") else {"abs": 2}
        assert result.metrics[metric] == pytest.approx(expected, **tolerance), metric
    assert faults(result, tmp_path) == []


def test_one_map_and_one_reduce_by_hand(files):
    platform = files.hosts({"id": "master_host"}, "1Gf", latency="300us")
    job = "input_chunks 1  map_flops 1Gf  reduce_flops 1Gf  map_output_bytes 1000"
    result = files.mapreduce(platform, job)
    assert result.tasks["assigned"] == pytest.approx([0.004, 3.008], abs=5e-4)
    assert result.metrics["map_phase_end"] == pytest.approx(1.012, abs=5e-4)
    assert result.tasks["shuffle_end"][1] == pytest.approx(8.012, abs=5e-3)
    assert result.metrics["makespan"] == pytest.approx(9.02, abs=5e-3)
    assert result.metrics["bytes_shuffled"] == 1000


def test_attempts_share_cores_and_slots_limit_their_number(files):
    result = files.mapreduce(1, "input_chunks 3 reduces 0 map_flops 10Gf")
    assert result.tasks["assigned"].tolist() == [0, 3, 18]
    assert result.tasks["finish"] == pytest.approx([17, 22, 30])


def test_a_worker_takes_its_own_chunks_and_then_the_highest(files):
    platform = files.hosts("1Gf", "100Gf")
    job = "input_chunks 6 reduces 0 dfs_replicas 1 map_slots 1 map_flops 100Gf"
    tasks = sorted(rows(files.mapreduce(platform, job).tasks), key=lambda row: row["assigned"])
    taken = [(row["task_id"][-1], row["locality"]) for row in tasks if row["host"] == "h1"]
    assert taken[:5] == [*((n, "local") for n in "135"), *((n, "remote") for n in "42")]


def test_costs_cycle_or_come_from_functions_and_options_win(files):
    job = "input_chunks 3 # maps\nreduces 2\nmap_flops 1Gf, 2Gf\nmap_output_bytes 10,1kB\n"
    cycled = files.mapreduce(2, job, reduce_flops=[3e9, "4Gf"])
    assert cycled.tasks["flops"].tolist() == [1e9, 2e9, 1e9, 3e9, 4e9]
    assert cycled.tasks["bytes_fetched"][3:].tolist() == [30, 3000]
    called = files.mapreduce(2, job, map_flops=lambda m: m, map_output_bytes=lambda m, r: m + r)
    assert called.tasks["flops"][:3].tolist() == [0, 1, 2]
    assert called.tasks["bytes_fetched"][3:].tolist() == [3, 6]


def test_chunk_placement_and_task_choice_can_be_replaced(files):
    result = files.mapreduce(
        3,
        "input_chunks 4 reduces 0 map_flops 1Gf",
        chunk_placement=lambda chunk, workers, replicas: [workers - 1],
        task_choice=lambda worker, phase, waiting, local: local[-1] if local else None,
    )
    assert set(result.tasks["host"]) == {"n2"}
    assert result.tasks["assigned"].round().tolist() == [9, 6, 3, 0]


def test_a_job_that_cannot_go_on_says_why(files):
    with pytest.raises(simsched.SimulationError, match="no more progress: 2 maps wait"):
        files.mapreduce(1, "input_chunks 2 map_flops 1", task_choice=lambda *offer: None)
    stopping = files.hosts({"speed_file": files.profile("1 0\n")})
    with pytest.raises(simsched.SimulationError, match="'h0' stays at 0"):
        files.mapreduce(stopping, "input_chunks 1 map_flops 5Gf")


@pytest.mark.parametrize("workers", [3, 7, 10])
def test_identical_workers_are_not_stragglers(files, workers):
    platform = files.cluster(workers, "3.333333333333333Gf")
    job = "input_chunks 30 reduces 3 map_flops 300Gf reduce_flops 1Gf map_output_bytes 100"
    metrics = files.mapreduce(platform, job, speculation="mrsg").metrics
    assert (metrics["stragglers_detected"], metrics["bytes_shuffled"]) == (0, 9000)


def test_a_backed_up_map_counts_once_and_its_loser_keeps_its_host(files):
    job = "input_chunks 2 map_slots 1 map_flops 100Gf reduce_flops 1 map_output_bytes 100"
    result = files.mapreduce(files.hosts("0.1Gf", "2Gf"), job, speculation="mrsg")
    attempts = [(r["task_id"], r["host"], r["state"], r["backup"]) for r in rows(result.tasks)]
    assert attempts[:2] == [("map-0", "h0", "cancelled", 0), ("map-0", "h1", "done", 1)]
    assert result.metrics["bytes_shuffled"] == 200
    assert result.metrics["wasted_seconds"] == pytest.approx(63 + 50, abs=0.01)
    assert result.stragglers["host"].tolist() == ["h0"]


@pytest.mark.parametrize(
    ("job", "message"),
    [
        ("reduces 2", "the number of maps is missing"),
        ("input_chunks 2", "give --map-flops"),
        ("input_chunks 2\nreducers 2", "line 2: unknown key 'reducers'; did you mean 'reduces'"),
        ("input_chunks 2 map_flops 1,000,000", "remove thousands separators"),
        ("input_chunks many", "line 1: input_chunks: cannot use 'many'"),
        ("input_chunks 2 map_flops 1 reduce_slots 0", "no slot"),
    ],
)
def test_a_faulty_job_file_is_named(files, job, message):
    with pytest.raises(simsched.InputError, match=message):
        files.mapreduce(1, job)


@pytest.mark.parametrize(
    ("row", "column", "value", "fault"),
    [
        (0, "state", "cancelled", "task map-0 is done 0 times"),
        (1, "assigned", "0.5", "task map-1 (attempt 1) makes 2 on n0"),
        (2, "shuffle_end", "3.5", "task reduce-0 (attempt 1) ends its shuffle before task map-1"),
    ],
)
def test_a_planted_fault_is_found(files, row, column, value, fault):
    out = files.folder / "out"
    files.mapreduce(1, "input_chunks 2 map_slots 1 map_flops 1Gf").save(out)
    table = pandas.read_csv(out / "tasks.csv", dtype=str)
    table.loc[row, column] = value
    table.to_csv(out / "tasks.csv", index=False)
    assert audit(out).faults[0].startswith(fault)
