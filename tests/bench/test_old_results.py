"""What version 0.1.0 stored opens whole, makes a report and resumes."""

import json
import shutil
from pathlib import Path

import pytest

import maxent_cvx as mx
from maxent_cvx.bench import tables


def stored(directory):
    return [json.loads(line) for line in (directory / "results.jsonl").read_text().splitlines()]


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(Path(__file__).with_name("stored-0.1.0"), tmp_path / "old")


def test_every_field_opens_as_it_was_written(old):
    results = mx.bench.read(old)
    assert (results.name, results.planned, len(results.frame())) == ("an old suite", 6, 6)
    for row, written in zip(results.rows, stored(old), strict=True):
        assert row | {"speedup": None} == written | {"speedup": None}


def test_the_report_compares_the_solves(old):
    page = mx.bench.report(old).read_text()
    assert "6 runs, 2 solved" in page and "eps=0.01" in page and (old / "profile.pdf").exists()
    newton, _, clarabel = (row["times"]["solve"] for row in stored(old)[:3])
    summary = tables.summary(mx.bench.read(old))
    line = dict(zip(summary.columns, summary.rows[2], strict=True))
    assert (line["mean time (s)"], line["speed-up"]) == pytest.approx((clarabel, newton / clarabel))


def test_resuming_measures_with_this_version_and_keeps_the_old_rows(old):
    before = stored(old)
    results = mx.bench.run(old / "suite.toml", old)
    verdicts = [[(row["instance"], row["method"], row["status"]) for row in rows] for rows in (results.rows, before)]
    assert verdicts[0] == verdicts[1]
    assert stored(old)[:6] == before and len(stored(old)) == 12
    assert mx.bench.run(old / "suite.toml", old) == results
