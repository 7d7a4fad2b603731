import gzip
import re

import pytest

import simsched
from simsched.platform.load import load_platform
from support import SHARED, assert_refused, cli, finishes, shared

ONE_JOB = [(0, 10, 1, 99)]
OLD = """<platform version="3"><AS id="z" routing="Floyd">
  <host id="né" power="2E9" availability_file="sub/half.txt" state="ON"/>
  <link id="l" bandwidth="1E8" latency="0" sharing_policy="FULLDUPLEX"/><!-- mine -->
</AS></platform>"""
DOCTYPE = '<!DOCTYPE platform SYSTEM "http://simgrid.gforge.inria.fr/simgrid.dtd">'


@pytest.mark.parametrize(
    "content",
    [
        OLD.encode(),
        f"\n<?xml version='1.0'?>{DOCTYPE}{OLD}".replace("\n", "\r\n").encode(),
        OLD.encode("utf-8-sig"),
        OLD.encode("utf-16"),
        f"<?xml version='1.0' encoding='ISO-8859-1'?>{OLD}".encode("latin-1"),
    ],
    ids=["no doctype", "old doctype", "mark", "utf-16", "latin-1"],
)
def test_version_3_in_any_dress(files, content):
    files.write("sub/half.txt", "0 0.5\r\n")
    result = files.batch(files.write("old.xml", content), ONE_JOB, reference_speed="1Gf")
    assert (finishes(result), result.hosts["host"].tolist()) == ([10], ["né"])


def test_upgrade_writes_a_file_that_works_from_its_new_place(files):
    files.write("sub/half.txt", "0 0.5\n")
    new = files.folder / "elsewhere/new.xml"
    cli("platform", "upgrade", files.write("old.xml", OLD), "--out", new)
    assert all(text in new.read_text() for text in ("<zone", 'speed="2E9f"', "<!-- mine -->"))
    assert finishes(files.batch(new, ONE_JOB)) == [20]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('<host id="b" speed="1Gf" cores="4"/>', "line 5: SimGrid refuses this .*cores"),
        ('<route src="a" dst="a"><link_ctn id="gone"/></route>', "gone"),
        ('<host id="a" speed="1Gf"/>', "line 5: .*also on line 4"),
        ('<host id="b" speed="1Gf" speed_file="gone.txt"/>', "line 5: .*gone.txt: No such file"),
        ('<include file="more.xml"/>', "line 5: <include>"),
        ('<host id="&outside;" speed="1Gf"/>', "line 5: not XML"),
        ('<cabinet id="c" radical="0-999999999" speed="1f"/>', "over the limit of 1,000,000"),
    ],
)
def test_a_faulty_platform_is_named_by_its_line(files, body, message):
    platform = files.xml(f'<zone id="z" routing="Full"><host id="a" speed="1Gf"/>\n{body}</zone>')
    with pytest.raises(simsched.InputError, match=message):
        files.batch(platform, ONE_JOB)


def test_an_outside_entity_is_never_read(files):
    secret = files.write("secret.txt", '<host id="leak" speed="1Gf"/>')
    text = f'<!DOCTYPE platform [<!ENTITY x SYSTEM "{secret.as_uri()}">]><platform>&x;</platform>'
    with pytest.raises(simsched.InputError, match="outside entities are not read"):
        load_platform(files.write("p.xml", text))


@pytest.mark.parametrize(
    ("actors", "message"),
    [
        ("n0:master n7:worker", "no host 'n7'"),
        ("n0:worker", 'no master; expected an <actor host="..." function="master"/>'),
        ("n0:master n1:master", "a second master"),
        ("n0:master n1:client", "expected 'master' or 'worker'"),
    ],
)
def test_a_faulty_deployment_says_what_was_expected(files, actors, message):
    tags = ('<process host="{}" function="{}"/>'.format(*a.split(":")) for a in actors.split())
    with pytest.raises(simsched.InputError, match=message):
        load_platform(files.cluster(2), files.xml("".join(tags)))


NOT_RUNNABLE = {
    "app-masterworkers_d": "no host",
    "v3_deployment": "no host",
    "v3_g5k_deployment": "no host",
    "v41_as_deployment": "no host",
    "v4_as_cluster_config": "must start with '<'",
}
# These lack some routes, or their first host, which is the master's, fails.
PARTLY_RUNNABLE = {
    **dict.fromkeys(["v41_as", "v41_fattree_plus_torus", "v3_unitless_trace"], "no route from"),
    **dict.fromkeys(["faulty_host", "two_hosts_profiles"], "master's host|no route from"),
    "two_hosts_platform_with_availability_included": "master's host",
}


@pytest.mark.parametrize(
    "platform", sorted(SHARED.glob("data/platforms/*/*.xml")), ids=lambda p: p.stem
)
def test_real_platforms_run_or_say_why_not(files, platform):
    job = "input_chunks 4 reduces 2 map_flops 10 reduce_flops 10 map_output_bytes 1000"
    runs = [
        lambda: files.batch(platform, [(0, 0.1, 1, 9)] * 3, reference_speed="50Mf"),
        lambda: simsched.run_tasks(platform, "layered:2,4,edge_bytes=1000,flops=1"),
        lambda: files.mapreduce(platform, job),
    ]
    messages = []
    for run in runs:
        try:
            assert run().metrics["makespan"] > 0
        except (simsched.InputError, simsched.SimulationError) as error:
            messages.append(str(error))
    expected = (NOT_RUNNABLE | PARTLY_RUNNABLE).get(platform.stem, "^$")
    assert [m for m in messages if "\n" in m or not re.search(expected, m)] == []
    assert (len(messages) == 3) >= (platform.stem in NOT_RUNNABLE)


def test_mrsgs_own_example():
    users, hello = shared("data/platforms/users"), shared("reference/mapreduce/hello/job.conf")
    costs = {"map_flops": 1e11, "reduce_flops": 5e11, "map_output_bytes": "4MiB"}
    deployment = users / "v3_g5k_deployment.xml"
    result = simsched.run_mapreduce(users / "v3_g5k.xml", hello, deployment=deployment, **costs)
    assert result.metrics["makespan"] == pytest.approx(203.2, rel=0.03)


@pytest.mark.parametrize(
    "name", ["CEA-Curie-slice", "HPC2N-head", "NASA-iPSC-1993-3.1-cln", "theta_2022", "wagap-2013"]
)
def test_every_row_of_a_real_trace_is_a_job_or_skipped(files, name):
    trace = shared(f"data/traces/{name}.swf.gz")
    lines = gzip.decompress(trace.read_bytes()).decode("latin-1").split("\n")
    result = simsched.run_batch(files.cluster(512, cores=8), trace, max_jobs=1000)
    assert result.metrics["jobs"] + sum(result.skipped.values()) == sum(
        bool(line.strip()) and not line.lstrip().startswith(";") for line in lines
    )


def test_an_untidy_trace(files, caplog):
    tail = "-1 1 1 1 -1 -1 -1 -1 -1"
    jobs = f"7.0\t5.5 0 1e1 1 -1 -1 1.0 20 {tail} extra\r\n\r\n7 1 0 2 1 -1 -1 1 20 {tail}"
    text = f"\ufeff; header\r\nMy log\r\n{jobs}"
    result = simsched.run_batch(files.cluster(1), files.write("t.swf", text))
    assert (result.jobs["job_id"].tolist(), finishes(result)) == (["7", "7#2"], [3, 15.5])
    assert result.skipped == {"text in place of a job": 1} and "ids repeat" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "id,submit,run_time,cpus\na,0,1.5,1\nb,2,1250,1\n",
        "\ufeffMay\r\n;;;\r\nID;Submit;Run Time;CPUs\r\na;0;1,5;1\r\n;;;\r\nb;2;1250,000;1\r\n",
        'sep=,\n"id","submit","run_time","cpus",\n"a", 0, "1,5", 1,\nb, 2, 00:20:50, 1.0,\n',
        "cpus\trun_time\tsubmit\tid\n1\t1.5\t0\ta\n1\t1250\t2\tb",
    ],
)
def test_a_table_as_spreadsheets_save_it(files, text):
    assert finishes(simsched.run_batch(files.cluster(1), files.write("t.csv", text))) == [1.5, 1252]


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("t.csv", 'submit,run_time,cpus\n0,"1,250",1\n', ["line 2", "decimals or thousands"]),
        ("t.csv", "submit,run_time,cpus\n\n0,1,5,1\n", ["line 3", "4 cells under 3"]),
        ("t.csv", b"submit,run_time,cpus\n\0\1\2", ["not text", "UTF-8"]),
        ("t.csv", "id,submit,run,cpus\na,0,1,1\nTotal,0,1,1\n", ["line 3", "row of totals"]),
        ("t.csv", "submit;run;cpus\n0;1.250.000;1\n", ["line 2", "thousands separators"]),
        ("t.csv", "submit,run,cpus\n0,1,1\n2025-03-03,1,1\n", ["some times are dates"]),
        ("t.json", '{"tasks": []}', ["simsched tasks"]),
        ("t.swf", "; only a header\n", ["no job to run"]),
        ("t.swf", "1 0 0 5 1\n", ["line 1", "5 fields"]),
        ("t.swf.gz", gzip.compress(b"1 " * 99)[:-9], ["damaged gzip"]),
        ("t.swf.gz", gzip.compress(b"\n" * 2**24), ["lines is over the limit"]),
    ],
    ids=range(11),
)
def test_a_faulty_trace_is_named_by_its_line(files, name, content, words):
    assert_refused(cli("batch", files.cluster(1), files.write(name, content)), name, *words)
