import pytest

import simsched
from simsched.platform.load import load_platform
from support import ROOT, assert_refused, cli, finishes, in_simgrid, shared

ONE_JOB = [(0, 10, 1, 10)]


def roles(platform, deployment=None):
    site = load_platform(platform, deployment)
    return site.master.name, [host.name for host in site.workers]


def test_every_host_works_in_natural_order(files):
    platform = files.hosts({"id": "n10"}, {"id": "n2"}, {"id": "m"})
    assert roles(platform) == ("m", ["m", "n2", "n10"])


@pytest.mark.parametrize(
    "master", [{"id": "master_host0"}, {"id": "z", "props": {"role": "master"}}]
)
def test_master_and_storage_hosts_run_no_work(files, master):
    platform = files.hosts({"id": "a", "props": {"role": "storage"}}, {"id": "b"}, master)
    assert roles(platform) == (master["id"], ["b"])


def test_a_deployment_decides_roles_and_order(files):
    actors = [("h2", "worker"), ("h1", "master"), ("h0", "worker")]
    deployment = files.xml("".join(f'<actor host="{h}" function="{f}"/>' for h, f in actors))
    platform = files.hosts("1Gf", "1Gf", "2Gf", "8Gf")
    assert roles(platform, deployment) == ("h1", ["h2", "h0"])
    assert finishes(
        files.batch(platform, ONE_JOB, deployment=deployment, reference_speed="1Gf")
    ) == [5]


def test_the_pstate_picks_the_speed(files):
    platform = files.hosts({"speed": "4Gf,2Gf", "pstate": 1})
    assert finishes(files.batch(platform, ONE_JOB, reference_speed="1Gf")) == [5]


@pytest.mark.parametrize("name", ["cluster", "mixed", "tree"])
def test_the_samples_run_with_their_deployments(name):
    result = simsched.run_batch(
        ROOT / f"platforms/{name}.xml",
        "batch:jobs=50,processors=32",
        deployment=ROOT / f"deployments/{name}.xml",
        dispatch_bytes=0,
    )
    assert (result.jobs["waiting_time"] > 0).all()


@pytest.mark.parametrize("shape", [["cluster"], ["tree", "--fanout", "3,2"]])
def test_a_made_platform_has_its_mix_and_is_connected(files, shape):
    path = files.folder / "made.xml"
    cli(
        "platform", "make", *shape, "--hosts=12", "--cores=2", "--speeds=1Gf:3,4Gf:1", "--out", path
    )
    result = files.batch(path, [(0, 8, 2, 8)] * 12, dispatch_bytes=0)
    assert result.jobs["execution_time"].tolist() == pytest.approx([8] * 9 + [2] * 3)
    shown = cli("platform", "show", path).stdout
    assert "9 x 1Gf, 2 cores" in shown and "3 x 4Gf, 2 cores" in shown


def test_a_bad_value_is_named_with_its_line(files):
    platform = files.hosts("1Gf", "fast")
    assert_refused(cli("platform", "show", platform), platform.name, "line 6", "'fast'", "2Gf")


def route(platform, source, target):
    def names(world):
        hosts = {host.name: host for host in world.platform.hosts}
        links, _ = world.routes.links_between(hosts[source], hosts[target])
        return [link.name for link in links]

    return in_simgrid(platform, names)


def test_a_route_climbs_the_tree_and_comes_down():
    assert route(ROOT / "platforms/tree.xml", "node-0", "node-40") == [
        "site-0-0_link_0_UP",
        "site-0-0-uplink_UP",
        "site-0-uplink_UP",
        "site-1-uplink_DOWN",
        "site-1-1-uplink_DOWN",
        "site-1-1_link_40_DOWN",
    ]


def test_a_route_crosses_the_backbone_of_grid5000():
    ends = "adonis-1.grenoble.grid5000.fr", "chicon-1.lille.grid5000.fr"
    assert route(shared("data/platforms/simgrid/g5k.xml"), *ends) == [
        *("AS_adonis_link_1_UP", "AS_adonis_backbone", "link_adonis", "link_gw_grenoble"),
        *("Lyon_Grenoble", "Paris_Lyon", "Lille_Paris"),
        *("link_gw_lille", "link_chicon", "AS_chicon_backbone", "AS_chicon_link_1_DOWN"),
    ]
