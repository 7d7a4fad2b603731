import numpy as np
import pytest

import simsched
from support import assert_refused, cli, faults, rows, shared


@pytest.mark.parametrize(
    ("name", "tasks", "edges", "total", "path"),
    [
        ("montage-chameleon-2mass-005d-001", 58, 114, 221.726, 21.385),
        ("epigenomics-chameleon-hep-1seq-100k-001", 41, 48, 539.307, 104.822),
        ("blast-chameleon-small-001", 43, 120, 382.913, 10.413),
        ("sarek-dirt02-001", 26, 50, 393.226, 309.657),
        ("fetchngs-dirt02-001", 43, 28, 104.356, 13.0),
    ],
)
def test_wfformat_instances_take_their_critical_paths(files, name, tasks, edges, total, path):
    platform = files.cluster(64, "3Gf", bw="1000PBps", lat="0")
    result = simsched.run_tasks(platform, shared(f"data/workflows/{name}.json"))
    assert (result.metrics["tasks"], len(result.edges["bytes"])) == (tasks, edges)
    assert result.tasks["flops"].sum() / 3e9 == pytest.approx(total, abs=5e-4)
    assert result.metrics["makespan"] == pytest.approx(path, abs=5e-4)
    assert result.metrics["lower_bound"] == pytest.approx(path, abs=5e-4)


@pytest.mark.parametrize(("name", "tasks"), [("CyberShake_100.dax.xml", 100), ("dag.dot", 12)])
def test_the_dax_and_dot_samples_run(files, name, tasks):
    result = simsched.run_tasks(files.cluster(8), shared(f"data/workflows/{name}"))
    assert (result.metrics["tasks"], faults(result, files.folder)) == (tasks, [])


def edges_of(result):
    return {(e["predecessor"], e["successor"]): e["bytes"] for e in rows(result.edges)}


def test_dax_files_become_edges(files):
    dax = """<adag xmlns="http://pegasus.isi.edu/schema/DAX">
      <job id="a" runtime="2"><uses file="in" link="input" size="5"/>
        <uses file="x" link="output" size="7"/></job>
      <job id="b" runtime="1"><uses file="x" link="input" size="7"/></job>
      <job id="c" runtime="0"/><child ref="c"><parent ref="b"/></child></adag>"""
    platform = files.hosts({"id": "master_host"}, "4.2Gf")
    result = simsched.run_tasks(platform, files.write("w.dax", dax))
    assert edges_of(result) == {("a", "b"): 7, ("b", "c"): 0}
    assert (result.metrics["makespan"], result.metrics["bytes_moved"]) == (pytest.approx(3), 5)


def test_dot_defaults_chains_and_ends(files):
    dot = """digraph { node [size="1e9"]; a; "b"; c [size=3000000000]; end [size=0]
        a -> b -> end [size="10"]; a -> c [size="-1"] }"""
    result = simsched.run_tasks(files.cluster(1), files.write("g.dot", dot))
    assert edges_of(result) == {("a", "b"): 10, ("b", "end"): 10, ("a", "c"): 0, ("c", "end"): 0}
    assert result.metrics["makespan"] == 5


def test_a_csv_bag_has_requirements_and_releases(files):
    bag = files.write("bag.csv", "id,flops,cores,release,after\nx,4Gf,2,,\ny,1e9,,5,x\n")
    result = simsched.run_tasks(files.cluster(1, cores=2), bag)
    assert result.tasks["finish"].tolist() == [2, 6]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("w.dot", "digraph { node [size=1]; x; y; x -> y -> x }", ["tasks y, x form a cycle"]),
        ("w.dot", "digraph { x [size=1]; x -> typo }", ["node 'typo'", "no size"]),
        ("w.dot", "digraph {\n x -> ; }", ["w.dot, line", "not DOT"]),
        ("w.json", '{"tasks": [{"id": "a", "flops": 1, "after": ["z"]}]}', ["'a'", "'z'"]),
        ("w.json", '{"tasks": [{"id": "a", "flop": 1}]}', ["task 'a'", "did you mean 'flops'"]),
        ("w.json", '{"tasks": []}', ["no task to run"]),
        ("w.csv", "id,flops\na,1\na,2\n", ["two tasks have the id 'a'"]),
    ],
)
def test_a_faulty_workload_names_the_culprit(files, name, content, words):
    assert_refused(cli("tasks", files.cluster(1), files.write(name, content)), name, *words)


@pytest.mark.parametrize("options", [{}, {"planner": "heft"}])
@pytest.mark.parametrize("routing", ["Full", "Floyd", "clusters"])
def test_a_missing_route_is_named_only_when_needed(files, routing, options):
    one = '<host id="n{0}" speed="1Gf">{1}</host>'
    if routing == "clusters":
        routing = "Full"
        one = (
            '<cluster id="c{0}" prefix="n" suffix="" radical="{0}" speed="1Gf" bw="1GBps" lat="0">'
            "{1}</cluster>"
        )
    hosts = "".join(one.format(n, f'<prop id="os" value="{n}"/>') for n in (0, 1))
    platform = files.xml(f'<zone id="z" routing="{routing}">{hosts}</zone>')

    def run(size):
        first = {"flops": "1Gf", "requires": {"os": "0"}}
        second = {"flops": "1Gf", "requires": {"os": "1"}, "after": {"a": size}}
        return files.tasks(platform, [first, second], **options)

    assert run(0).metrics["makespan"] == 2
    with pytest.raises(simsched.InputError, match="no route from 'n0' to 'n1'"):
        run(1)


@pytest.mark.parametrize("law", ["uniform", "exponential", "lognormal", "pareto"])
def test_a_generated_bag_has_its_mean_and_rate_and_equals_its_file(files, law):
    platform, path = files.cluster(8), files.folder / ("b.csv" if law == "pareto" else "b.json")
    values = [f"law={law}", "rate=4", *(["shape=3"] if law == "pareto" else [])]
    cli("generate", "bag", *(f"--{value}" for value in values), "--out", path)
    drawn = simsched.run_tasks(platform, f"bag:{','.join(values)}")
    assert drawn.tasks["flops"].mean() == pytest.approx(1e10, rel=0.1)
    assert np.diff(drawn.tasks["release"]).mean() == pytest.approx(0.25, rel=0.1)
    assert simsched.run_tasks(platform, path).metrics == drawn.metrics


def test_thousands_of_inputs_take_the_time_of_their_bytes(files):
    sizes = [1000 + number for number in range(2500)]
    sources = [{"id": n, "flops": 0, "requires": {"gpus": 1}} for n in range(len(sizes))]
    last = {"id": "last", "flops": 0, "after": dict(enumerate(sizes)), "requires": {"fpgas": 1}}
    platform = files.hosts({"props": {"gpus": 1}}, {"props": {"fpgas": 1}}, bandwidth="1MBps")
    ideal_links = ["network/model:CM02", "network/crosstraffic:0"]
    tasks = simsched.run_tasks(
        platform, files.json({"tasks": [*sources, last]}), cfg=ideal_links
    ).tasks
    assert tasks["bytes_fetched"][-1] == sum(sizes)
    assert tasks["start"][-1] == pytest.approx(sum(sizes) / 1e6, rel=1e-5)
