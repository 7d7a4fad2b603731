"""out-overwrites and private-paths: what a command may replace, and what it may tell."""

import shutil
from functools import partial

import pytest

import simsched
from simsched.base.private_paths import distinct_names, prose_without_folders, without_folders
from simsched.cli.main import run
from support import ROOT, rows

SLURM_CONF = "NodeName=cpu[1-2] CPUs=1\nPartitionName=batch Nodes=cpu[1-2] Default=YES\n"
RULE = "def score(hosts, task, file=None):\n    return {}\n"


@pytest.fixture
def command(files, monkeypatch, capsys):
    """It runs in a folder of samples, and gives the exit status and the last line of stderr."""
    monkeypatch.chdir(files.folder)
    files.write("p.xml", files.hosts("1Gf", "1Gf").read_text())
    files.write("slurm.conf", "Include nodes.conf\nClusterName=c\nNodeName=x CPUs=1\n")
    files.write("nodes.conf", SLURM_CONF)

    def command(line, *words):
        status = run([*line.split(), *map(str, words)])
        return status, "".join(capsys.readouterr().err.splitlines()[-1:])

    return command


def assert_kept(path, refusal, words):
    before = path.read_bytes()
    status, said = refusal()
    assert (status, path.read_bytes()) == (2, before) and words in said


@pytest.mark.parametrize(
    ("line", "other", "name"),
    [
        ("generate batch --jobs=3", "--seed=1", "log.swf"),
        ("generate batch --jobs=3", "--seed=1", "log.swf.gz"),
        ("generate parallel --jobs=3", "--seed=1", "w.json"),
        ("generate bag --tasks=3", "--seed=1", "w.csv"),
        ("generate layered", "--seed=1", "w.json"),
        ("generate mapreduce --jobs=3", "--seed=1", "w.csv"),
        ("platform make --hosts=2", "--cores=2", "q.xml"),
        ("platform upgrade p.xml", "", "q.xml"),
        ("platform import slurm.conf", "", "q.xml"),
    ],
)
def test_only_our_own_file_is_replaced_without_force(command, files, line, other, name):
    line, path = f"{line} --out {name}", files.write(name, "mine")
    assert_kept(path, partial(command, line), "--force")
    assert [command(each)[0] for each in (f"{line} --force", line, f"{line} {other}")] == [0] * 3
    path.write_bytes(path.read_bytes() + b"\nan edit")
    assert_kept(path, partial(command, line), "--force")


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("platform import slurm.conf --out", "slurm.conf"),
        ("platform import slurm.conf --out", "nodes.conf"),
        ("platform upgrade p.xml --out", "p.xml"),
        ("platform upgrade p.xml --out", "link.xml"),
        ("report r --out", "r/jobs.csv"),
        ("report r --out", "r/summary.json"),
    ],
)
def test_no_command_replaces_its_input(command, files, line, name):
    (files.folder / "link.xml").symlink_to("p.xml")
    command("batch p.xml batch:3,2 --out r")
    assert_kept(files.folder / name, partial(command, line, name, "--force"), "is an input")


def test_nor_does_a_run_replace_the_table_that_it_replays(command, files):
    command("batch p.xml batch:3,2 --out r")
    (files.folder / "link.csv").symlink_to("r/jobs.csv")
    again = partial(command, "batch p.xml link.csv --out r --force")
    assert_kept(files.folder / "r/jobs.csv", again, "is an input")
    shutil.copy("r/jobs.csv", "jobs.csv")
    assert command("batch p.xml jobs.csv --out r")[0] == 0


def test_a_report_replaces_no_page_or_figure_of_the_users(command, files):
    result = simsched.run_batch("p.xml", "batch:3,2")
    result.save("r")
    page = files.write("paper.html", "mine")
    assert_kept(page, partial(command, "report r --out paper.html"), "--force")
    with pytest.raises(simsched.InputError, match="your own file"):
        result.report(page)
    with pytest.raises(simsched.InputError, match="is an input"):
        result.report("p.xml", force=True)
    assert result.report(page, force=True).read_text() != "mine"

    assert [command("report r --figures svg", *more)[0] for more in ([], ["--since=1"])] == [0, 0]
    figure = next(files.folder.glob("r/figures/*"))
    figure.write_text("mine")
    assert_kept(figure, partial(command, "report r --figures svg"), "--force")
    result.save("r")
    assert list(files.folder.glob("r/figures/*")) == [figure]


def test_a_study_is_replaced_only_by_itself_or_with_force(command, files):
    study = "compare tasks p.xml bag:2 --seeds=1 --out r --vary score=fastest"
    assert command(study, "--vary=score=random")[0] == 0
    assert command(study, "--vary=score=random", "--vary=score=kube", "--metric=mean_wait")[0] == 0
    runs = files.folder / "r/runs.csv"
    for other in ("tasks p.xml bag:2 --out r", study, study.replace("bag:2", "bag:3")):
        assert_kept(runs, partial(command, other), "--force")
    result = simsched.run_tasks("p.xml", "bag:2")
    with pytest.raises(simsched.InputError, match="holds a study"):
        result.save("r")
    assert command(study, "--force")[0] == 0
    result.save("r", force=True)
    assert not runs.exists()


def test_force_replaces_a_file_that_has_the_name_of_a_table(command, files):
    command("batch p.xml batch:3,2 --out r")
    mine = files.write("r/queue.csv", "mine")
    assert command("batch p.xml batch:3,2 --snapshot-at=1 --out r --force")[0] == 0
    assert mine.read_text().startswith("id,state")


def assert_private(result, files):
    result.save(out := files.folder / "out", force=True)
    result.report(out)
    for path in out.iterdir():
        text = path.read_text()
        assert files.folder.name not in text and "my work" not in text, path


def test_no_option_of_a_run_leaves_a_full_path(files):
    def mine(name, text):
        return files.write(f"my work, lr=1/{name}", text)

    rule, limits = mine("r.py", RULE.format("hosts.speed")), mine("limits.toml", "")
    weights = files.write("my work/w.txt", "")
    result = files.batch(2, [(0, 1, 1, 1)], score=f"{rule}:score:file={weights}", limits=limits)
    assert_private(result, files)
    assert (result.options["score"], result.options["limits"]) == (
        "r.py:score:file=w.txt",
        "limits.toml",
    )
    assert "--score=r.py:score:file=w.txt" in result.summary["command"]
    assert run(["check", str(files.folder / "out")]) == 0
    assert run(["explain", str(files.folder / "out"), "1"]) == 0

    pools = mine("pools.toml", "[pools.pool1]\n")
    jobs = "mapreduce:jobs=2,maps=1,pools=1"
    result = simsched.run_mapreduce(files.cluster(2), jobs, pools=pools, scheduler="fair")
    assert_private(result, files)

    def score(hosts, task, file):
        return hosts.speed

    assert_private(files.tasks(2, [1], score=partial(score, file=weights)), files)


def test_a_study_tells_files_of_one_name_apart_by_their_last_folders(files):
    rules = [
        files.write(f"my work/{name}/r.py", RULE.format(score))
        for name, score in (("a", "hosts.speed"), ("b", "-hosts.speed"), ("c", "1 / 0"))
    ]
    for name in "xy":
        files.write(f"my work/{name}/w.csv", f"flops,colour\n{ord(name)}Gf,red\n")
    keys = {"kind": "tasks", "platform": files.hosts("1Gf", "2Gf"), "seeds": 1}
    keys["workload"] = files.folder / "my work/*/w.csv"
    result = simsched.compare(keys, vary={"score": rules}, baseline=rules[1])
    assert_private(result, files)
    assert result.options["vary"] == {
        "workload": ["x/w.csv", "y/w.csv"],
        "score": ["a/r.py", "b/r.py", "c/r.py"],
    }
    assert result.options["baseline"] == {"score": "b/r.py"}
    assert {"a/r.py", "y/w.csv"} < {each["name"] for each in result.summary["inputs"].values()}
    assert 'File "r.py", line 2' in rows(result.runs)[2]["error"]

    variants = {"one": {"score": rules[0]}, "other": {"score": rules[1]}}
    result = simsched.compare(keys, variants=variants)
    assert_private(result, files)
    assert result.options["variants"] == {"one": {"score": "a/r.py"}, "other": {"score": "b/r.py"}}

    result = simsched.tune(keys, score=rules[0], tune={"score": rules}, trials=8)
    assert_private(result, files)
    assert result.summary["tuned"] == {"score": "b/r.py"}


def test_the_page_of_a_stored_run_has_no_full_path_either(files):
    stored = simsched.load_result(ROOT / "tests/stored/format-1/tasks")
    stored.summary["options"]["score"] = "/home/somebody/r.py:score"
    assert "somebody" not in stored.report(files.folder).read_text()


@pytest.mark.parametrize(
    "value", ["2/10", "rules/r.py:score", "bag:cores=1/9+4/1", "r.py:f:url=https://host/a", "a/b:c"]
)
def test_other_slashes_stay(value):
    assert without_folders(value) == prose_without_folders(value) == value


def test_names_take_only_as_many_folders_as_they_need():
    values = ["/h/a/x/w.csv", "/h/b/x/w.csv", "/h/y/w.csv", "w.csv", "/h/v.csv"]
    assert list(distinct_names(values).values()) == [
        *("a/x/w.csv", "b/x/w.csv", "y/w.csv", "w.csv", "v.csv")
    ]
