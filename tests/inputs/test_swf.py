import gzip
import re

import pytest

import simsched
from support import ROOT, cli

TAIL = "-1 1 1 1 -1 -1 -1 -1 -1"
FOUR = [(100, 10, 1, 50), (120, 10, 1, 50), (140, 10, 1, 50), (160, 10, 1, 50)]


def test_fields_fall_back_and_unusable_rows_are_counted(files):
    lines = [
        "; a comment",
        f"1 5 0 10 2 -1 -1 -1 -1 {TAIL}",
        f"2 0 0 10 2 -1 -1 3 20 {TAIL}",
        f"3 0 0 0 2 -1 -1 3 20 {TAIL}",
        f"4 0 0 10 -1 -1 -1 0 20 {TAIL}",
        f"5 -1 0 10 2 -1 -1 3 20 {TAIL}",
    ]
    trace = files.write("t.swf.gz", gzip.compress("\n".join(lines).encode()))
    result = simsched.run_batch(files.cluster(8), trace)
    assert result.jobs["job_id"].tolist() == ["2", "1"]
    assert result.jobs["requested_number_of_resources"].tolist() == [3, 2]
    assert result.jobs["requested_time"].tolist() == [20, 10]
    assert result.skipped == {"no run time": 1, "no size": 1, "a negative submit time": 1}


@pytest.mark.parametrize(
    ("options", "column", "expected"),
    [
        ({"max_jobs": 3}, "submission_time", [100, 120, 140]),
        ({"window": "2/2"}, "submission_time", [140, 160]),
        ({"load_factor": 2}, "submission_time", [100, 110, 120, 130]),
        ({"estimates": "exact"}, "requested_time", [10] * 4),
        ({"estimates": "factor:1.5"}, "requested_time", [15] * 4),
    ],
)
def test_options_reshape_the_trace(files, options, column, expected):
    result = files.batch(1, FOUR, **options)
    assert result.jobs[column].tolist() == expected
    assert len(expected) + sum(result.skipped.values()) == 4


def test_windows_cover_every_job_once(files):
    parts = [files.batch(1, FOUR, window=(i, 3)).jobs["job_id"].tolist() for i in (1, 2, 3)]
    assert parts == [["1"], ["2"], ["3", "4"]]


def test_generated_samples_are_what_their_headers_say():
    texts = [path.read_text() for path in (ROOT / "workloads").iterdir()]
    made = {m[1]: text for text in texts if (m := re.search(r'simsched (generate [^"\n]*)', text))}
    assert len(made) > 1
    assert {command: cli(*command.split()).stdout for command in made} == made


def test_a_generated_trace_has_the_load_asked_for(files):
    platform = files.cluster(32)
    result = simsched.run_batch(platform, "batch:jobs=1500,processors=32,load=0.5", seed=3)
    assert result.metrics["utilization"] == pytest.approx(0.5, abs=0.03)
    assert 0 < result.metrics["killed_jobs"] < 75
    other = simsched.run_batch(platform, "batch:jobs=1500,processors=32,load=0.5", seed=4)
    assert other.metrics != result.metrics
