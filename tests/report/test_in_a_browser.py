"""What the page does, in Chromium, from a file and with no network."""

import re
import shutil

import numpy as np
import pytest

import simsched
from simsched.base.readable import amount_text, duration_text, moment_text
from simsched.explain.job import JobStories
from simsched.report import contents, gantt
from support import ROOT

HOSTILE = "</script><script>document.title='taken'</script><img src=x>"
# Job 2 waits for job 1, job 3 is backfilled and killed, and job 4 is too wide.
JOBS = [(0, 1000, 3, 1000), (10, 5, 4, 10), (20, 900, 1, 500), (30, 1, 9, 1)]
# The charts are not the page's globals, so this keeps each view as it is made.
KEEP_THE_VIEWS = """
window.views = {};
let embed;
Object.defineProperty(window, "vegaEmbed", {
  set: (given) => (embed = given),
  get: () => async (element, ...rest) => {
    const made = await embed(element, ...rest);
    if (element.id) views[element.id] = made.view;
    return made;
  },
});
"""


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


class Page:
    def __init__(self, tab):
        self.tab = tab

    def settled(self):
        self.tab.wait_for_selector("body[aria-busy=false]")
        return self.tab

    def click(self, selector):
        self.tab.locator(selector).first.click()
        self.settled()

    def rows_of(self, chart, dataset):
        return self.settled().evaluate("([c, d]) => views[c].data(d)", [chart, dataset])

    def domain(self, chart, axis="x"):
        return self.settled().evaluate("([c, a]) => views[c].scale(a).domain()", [chart, axis])

    def point(self, chart, time, height=0.5):
        """Where a time is on the screen, at this share of the chart's height from its foot."""
        self.settled().locator(f"#{chart}").scroll_into_view_if_needed()
        return self.tab.evaluate(
            """([chart, time, height]) => {
              const view = views[chart], [left, top] = view.origin();
              const box = document.querySelector(`#${chart} canvas`).getBoundingClientRect();
              return [box.x + 5 + left + view.scale("x")(time),
                      box.y + 5 + top + view.height() * (1 - height)];
            }""",
            [chart, time, height],
        )

    def tooltip(self, *where):
        self.tab.mouse.move(*self.point(*where))
        return " ".join(self.tab.inner_text("#vg-tooltip-element.visible").split())

    def drag(self, chart, since, until):
        self.tab.mouse.move(*self.point(chart, since))
        self.tab.mouse.down()
        self.tab.mouse.move(*self.point(chart, until))
        self.tab.mouse.up()

    def table(self):
        lines = self.settled().locator(".rows tbody tr").all_inner_texts()
        return [line.split("\t") for line in lines]


@pytest.fixture
def opened(browser, files):
    """Opens a result's page. The test fails if any page complains, or asks for the network."""
    complaints, tabs = [], []

    def open_page(result, width=1280, **settings):
        tab = browser.new_page(offline=True, viewport={"width": width, "height": 900}, **settings)
        tabs.append(tab)
        tab.on("console", lambda message: complaints.append(message.text))
        tab.on("pageerror", lambda error: complaints.append(error))
        tab.on("request", lambda asked: asked.url.startswith("file:") or complaints.append(asked))
        tab.add_init_script(KEEP_THE_VIEWS)
        tab.goto(result.report(files.folder / f"{len(tabs)}.html").as_uri())
        Page(tab).settled()
        return Page(tab)

    yield open_page
    for tab in tabs:
        tab.close()
    assert complaints == []


def results_of_every_kind(files):
    profile = {"type": "delay", "delay": 10}
    job = {"id": HOSTILE, "subtime": 0, "res": 1, "profile": "p"}
    workload = files.json(
        {"jobs": [job, job | {"id": HOSTILE * 2, "res": 2}], "profiles": {"p": profile}}
    )
    yield simsched.run_batch(files.cluster(1), workload)
    host = {"id": "&lt;script&gt;&quot;]"}
    yield files.tasks(files.hosts(host), [{"id": HOSTILE, "flops": "1Gf"}], watts="1:2")
    jobs = [{"id": HOSTILE, "pool": HOSTILE, "submit": 0, "maps": 3, "map_flops": "1Gf"}]
    yield simsched.run_mapreduce(files.cluster(2), jobs)
    recorded = {"submit": 0, "run_time": 5, "cpus": 1, "recorded_start": 3}
    yield simsched.run_batch(
        files.cluster(1), [recorded | {"id": HOSTILE, "account": name} for name in (HOSTILE, "b")]
    )
    yield files.batch(1, [(0, 1, 2, 1)])  # in which nothing runs
    yield simsched.reserve(ROOT / "platforms/cluster.xml", ROOT / "workloads/reservations.json")
    axes = {"score": {HOSTILE: "fastest", "b": "random"}, "workload": ["bag:3", "bag:4"]}
    yield simsched.compare(
        kind="tasks", platform=files.cluster(2), seeds=2, vary=axes, against="mean_wait"
    )
    bags = {"kind": "tasks", "platform": files.cluster(2), "workload": "bag:3", "seeds": 2}
    yield simsched.compare(bags, score="nova", vary={"noise": [0, 1], "score.memory": [1, 2]})
    yield simsched.tune(bags, tune={"score": ["fastest", "random"], "noise": [0, 1]}, trials=2)
    yield from map(simsched.load_result, sorted((ROOT / "tests/stored/format-1").iterdir()))


def test_every_kind_of_page_fits_a_phone_in_the_dark_and_keeps_text_as_text(files, opened):
    for result in results_of_every_kind(files):
        page = opened(result, width=390, color_scheme="dark")
        tab = page.tab
        if tab.locator(".rows tbody tr").count():
            page.click(".rows tbody tr")
        drawn = tab.locator(".chart > svg, .chart > canvas")
        assert drawn.count() == tab.locator("figure").count()
        assert all(each.bounding_box()["width"] <= 390 - 24 for each in drawn.all())
        assert tab.evaluate("document.documentElement.scrollWidth") == 390
        assert tab.locator("img").count() == 0 and tab.title() != "taken"


def test_a_tooltip_and_a_story_keep_text_as_text(files, opened):
    page = opened(next(results_of_every_kind(files)))
    assert HOSTILE in page.tooltip("gantt", 5)
    page.click(".rows tbody tr")
    assert HOSTILE in page.tab.inner_text(".story") and page.tab.locator("img").count() == 0


def test_the_table_sorts_and_searches_and_a_row_shows_its_job_and_its_story(files, opened):
    result = files.batch(4, JOBS)
    page = opened(result)
    assert page.table()[0] == ["2", "4", "16 min 30 s", "5 s", "10 s", "completed"]
    page.click("th button:text-is('ran')")
    assert [row[0] for row in page.table()] == ["1", "3", "2", "4"]
    page.tab.fill("input", "Rejected")
    page.click(".rows tbody tr")
    assert "rejected: needs 9 processors of 4" in page.tab.inner_text(".story")
    page.click("button:has-text('max wait')")
    story = page.tab.locator(".lines p").all_inner_texts()
    assert story == list(JobStories(result).named("2"))
    [box] = page.rows_of("gantt", "its boxes")
    assert (box["from"], box["to"], box["low"], box["high"]) == (1000, 1005, 0, 4)
    page.click("[data-show=run]")
    assert page.domain("gantt") == [990, 1005]


def test_a_click_on_a_box_tells_its_story(files, opened):
    page = opened(files.batch(4, JOBS))
    page.tab.mouse.click(*page.point("gantt", 300, 0.9))
    assert "Job 3 was submitted" in page.settled().inner_text(".story")


def test_zoom_is_on_time_only_in_all_charts_together_and_within_the_run(files, opened):
    page, charts = opened(files.batch(4, JOBS)), ("gantt", "utilization", "queue")
    page.drag("queue", 200, 400)
    for chart in charts:
        assert page.domain(chart) == pytest.approx([200, 400], abs=2)
    assert page.domain("gantt", "y") == [0, 4]
    assert len({page.point(chart, 300)[0] for chart in charts}) == 1
    while page.tab.is_enabled("[data-move=earlier]"):
        page.click("[data-move=earlier]")
    assert page.domain("gantt") == pytest.approx([0, 200], abs=3)
    while page.tab.is_enabled("[data-move=out]"):
        page.click("[data-move=out]")
    assert page.domain("gantt") == [0, 1005]


def test_the_wheel_scrolls_the_page_and_zooms_only_with_ctrl(files, opened):
    page = opened(files.batch(4, JOBS))
    page.tab.mouse.move(*page.point("gantt", 500))
    page.tab.keyboard.down("Control")
    page.tab.mouse.wheel(0, -150)
    page.tab.keyboard.up("Control")
    page.tab.wait_for_selector("[data-move=all]:enabled")
    assert (zoomed := page.domain("gantt")) == pytest.approx([250, 752], abs=3)
    page.tab.mouse.wheel(0, 200)
    page.tab.wait_for_function("scrollY > 0")
    assert page.domain("gantt") == zoomed


def test_a_long_run_keeps_its_peaks_and_draws_its_jobs_once_the_view_is_narrow(files, opened):
    result = simsched.run_batch(files.cluster(64), "batch:jobs=4000")
    page, jobs = opened(result), result.jobs
    submit, start = jobs["submission_time"], jobs["starting_time"]
    longest = max(np.sum((submit <= time) & (time < start)) for time in submit)
    assert max(row["high"] for row in page.rows_of("queue", "peaks")) == longest
    cells = page.rows_of("gantt", "boxes")
    area = sum(c["share"] * (c["to"] - c["from"]) * (c["high"] - c["low"]) for c in cells)
    work = jobs["execution_time"] @ jobs["requested_number_of_resources"]
    assert area == pytest.approx(work, rel=1e-3) and "box" not in cells[0]
    page.drag("gantt", 1e6, 1.1e6)
    assert all("box" in row for row in page.rows_of("gantt", "boxes"))
    assert page.rows_of("queue", "peaks") == []


def test_a_page_says_what_it_leaves_out(files, opened, monkeypatch):
    monkeypatch.setattr(gantt, "_MOST_BOXES_IN_A_PAGE", 2)
    monkeypatch.setattr(contents, "_MOST_ROWS", 3)
    monkeypatch.setattr(contents, "_MOST_STORIES", 2)
    page = opened(files.batch(4, JOBS))
    page.click(".rows tbody tr:has(td:text-is('1'))")
    text = page.tab.inner_text("body")
    assert "3 boxes are too many" in text and "Of 4 jobs, these are the 3" in text
    assert "stories of only the 2" in text and "simsched explain DIR 1" in text
    assert page.rows_of("gantt", "boxes")


def test_a_prediction_names_its_jobs_and_each_step_has_its_own_tooltip(files, opened):
    queue = "id,state,submit,start,cpus,walltime\nr,running,0,0,3,100\nw,queued,0,,2,100\n"
    page = opened(simsched.predict(files.cluster(4), files.write("q.csv", queue), now=0))
    assert page.table() == [["w", "100 s", "100 s", "cpus"]]
    for time, free in ((2, 1), (98, 1), (102, 2), (198, 2), (205, 4)):
        assert page.tooltip("queue0", time, 0.1).startswith(f"free CPUs {free} ")


def test_tasks_say_what_they_waited_for_and_hosts_have_totals(files, opened):
    page = opened(files.tasks(1, [10, 5, {"flops": "1Gf", "after": ["b"]}]))
    assert {row[0]: row[-2] for row in page.table()} == {
        **{"a": "its release", "b": "its host's queue", "c": "a predecessor"}
    }
    assert "n0\t1\t3\t16 s\t100%" in page.tab.inner_text("body")


def test_mapreduce_says_which_attempt_won(opened):
    inputs = ROOT / "platforms/slowing.xml", ROOT / "workloads/wordcount.conf"
    page = opened(simsched.run_mapreduce(*inputs))
    page.tab.fill("input", "map-19")
    assert [row[1:4:2] for row in page.table()] == [
        ["1", "lost to attempt 2"],
        ["2", "backup, won"],
    ]


def test_a_chart_is_saved_as_it_is_zoomed(files, opened):
    page = opened(files.batch(4, JOBS))
    page.click("[data-move=in]")
    saved = {}
    for suffix in ("png", "svg"):
        with page.tab.expect_download() as download:
            page.click(f"[data-save={suffix}]")
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    assert saved["gantt.png"].startswith(b"\x89PNG")
    texts = re.findall(r">([^<]+)</text>", saved["gantt.svg"].decode())
    assert {"Schedule", "10 min"} <= set(texts) and "0 s" not in texts


def test_the_theme_can_be_switched_and_paper_is_light_and_wide_enough(files, opened):
    page = opened(files.batch(4, JOBS))
    page.click("#theme")
    colours = "[getComputedStyle(document.body).backgroundColor, views.gantt.background()]"
    assert page.tab.evaluate(colours) == ["rgb(21, 25, 30)", "#15191e"]
    page.tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.settled().evaluate(colours) == ["rgb(255, 255, 255)", "white"]
    drawn = page.tab.locator(".chart > svg, .chart > canvas").all()
    assert all(each.bounding_box()["width"] <= 700 for each in drawn)


def test_the_page_writes_times_and_amounts_as_python_does(files, opened):
    values = [0, *(10 ** np.random.default_rng(0).uniform(-2.9, 10, 300)).tolist()]
    words = "(v) => v.map((x) => [duration(x), moment(x), amount(x, 'J'), amount(x, 'B')])"
    assert opened(files.batch(4, JOBS)).tab.evaluate(words, values) == [
        [duration_text(x), moment_text(x), amount_text(x, "J"), amount_text(x, "B")] for x in values
    ]
