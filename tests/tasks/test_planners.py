import pytest

import simsched

RUN_TIMES = (
    "14 16 9; 13 19 18; 11 13 19; 13 8 17; 12 13 10; 13 16 9; 7 15 11; 5 11 14; 18 12 20; 21 7 16"
)
TRANSFERS = {
    **{(1, 2): 18, (1, 3): 12, (1, 4): 9, (1, 5): 11, (1, 6): 14, (2, 8): 19, (2, 9): 16},
    **{(3, 7): 23, (4, 8): 27, (4, 9): 23, (5, 9): 13, (6, 8): 15, (7, 10): 17, (8, 10): 11},
    (9, 10): 13,
}
QR = {
    "8x4": (90, 136, 94, 78, 86, 90),
    "15x6": (164, 256, 182, 128, 136, 166),
    "40x10": (378, 628, 422, 236, 248, 336),
}
TREES = ("flat", "flat-ts", "binary", "greedy", "fibonacci", "plasma-5")


def test_heft_plans_80_for_its_usual_example_and_an_idle_network_keeps_to_it(files):
    tasks = [
        {
            "id": number,
            "after": {a: f"{n}GB" for (a, b), n in TRANSFERS.items() if b == number},
            "implementations": [
                {"flops": f"{seconds}Gf", "requires": {"architecture": f"p{host}"}}
                for host, seconds in enumerate(times.split())
            ],
        }
        for number, times in enumerate(RUN_TIMES.split(";"), 1)
    ]
    platform = files.hosts(*({"props": {"architecture": f"p{host}"}} for host in range(3)))
    platform.write_text(platform.read_text().replace("<link ", '<link sharing_policy="FATPIPE" '))
    result = files.tasks(platform, tasks, planner="heft", cfg="network/model:CM02")
    assert "".join(host[1] for host in result.tasks["host"]) == "2021212011"
    assert result.metrics["planned_makespan"] == pytest.approx(80)
    assert result.metrics["makespan"] == pytest.approx(80)


def test_heft_puts_a_task_into_a_gap(files):
    platform = files.hosts({"props": {"os": "a"}}, {"props": {"os": "b"}})
    on_b = {"requires": {"os": "b"}}
    tasks = [
        {"flops": "5Gf", "requires": {"os": "a"}},
        {"flops": "5Gf", "after": ["a"], **on_b},
        {"flops": "4Gf", **on_b},
    ]
    assert files.tasks(platform, tasks, planner="heft").tasks["start"].tolist() == [0, 5, 0]


@pytest.mark.parametrize(
    ("planner", "starts", "makespan"), [("min-min", [0, 0, 2], 8), ("max-min", [0, 2, 0], 6)]
)
def test_min_min_and_max_min(files, planner, starts, makespan):
    result = files.tasks(2, [2, 2, 6], planner=planner)
    assert result.tasks["start"].tolist() == starts
    assert result.metrics["planned_makespan"] == result.metrics["makespan"] == makespan


@pytest.mark.parametrize("planner", ["heft", "min-min", "max-min"])
def test_with_no_transfers_the_plan_comes_true_on_multi_core_hosts(files, planner):
    platform = files.hosts({"core": 2}, {"speed": "1.7Gf", "core": 3})
    result = simsched.run_tasks(platform, "layered:6,9,edge_bytes=0", planner=planner)
    assert result.metrics["makespan"] == pytest.approx(result.metrics["planned_makespan"])


@pytest.mark.parametrize(("shape", "paths"), QR.items())
def test_tiled_qr_takes_its_critical_path_on_enough_hosts(files, shape, paths):
    platform = files.cluster(500)
    runs = [simsched.run_tasks(platform, f"qr:{shape}:{tree}") for tree in TREES]
    assert tuple(run.metrics["makespan"] for run in runs) == paths
    p, q = map(int, shape.split("x"))
    assert {run.tasks["flops"].sum() / 1e9 for run in runs} == {6 * p * q**2 - 2 * q**3}


def test_tiles_move_only_when_they_have_a_size(files):
    platform = files.cluster(4)
    assert simsched.run_tasks(platform, "qr:3x2:flat").metrics["bytes_moved"] == 0
    sized = simsched.run_tasks(platform, "qr:3x2:flat", tile_bytes="1MB")
    assert set(sized.edges["bytes"]) == {1e6} and sized.metrics["bytes_moved"] > 0
