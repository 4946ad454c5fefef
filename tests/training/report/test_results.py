"""A real backtest's files."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.benchmarks.verdicts import judged
from trimtab.models.manifest import Recipe
from trimtab.times import DAY, MINUTE
from trimtab_deploy.kiln import Kiln
from trimtab_training.backtest import run_backtest
from trimtab_training.options import Options
from trimtab_training.playback import Scans
from trimtab_training.record import TagTable
from trimtab_training.report import summarise, write_results
from trimtab_training.report.predictions_csv import write_predictions

OPTIONS = Options(Recipe(strategy="recent-error", block=100))


@pytest.fixture(scope="module")
def record():
    return Kiln(seed=1, revision_every=30 * DAY).record(50 * DAY, period=10 * MINUTE)


def test_the_summary_can_be_worked_out_from_predictions_csv_and_a_seed_repeats_every_file(record, tmp_path):
    for name in "ab":
        summary = write_results(run_backtest(record, OPTIONS), tmp_path / name, notes=["a note"])
    for file in ("predictions.csv", "summary.json", "report.html"):
        assert (tmp_path / "a" / file).read_bytes() == (tmp_path / "b" / file).read_bytes()
    assert json.loads((tmp_path / "a" / "summary.json").read_text()) == summary
    table = pd.read_csv(tmp_path / "a" / "predictions.csv", parse_dates=["time"], index_col="time")
    at_labs = table.asof(pd.to_datetime(record.labs.sample_times, unit="ms", utc=True))
    errors = (at_labs.value - record.labs.values).dropna()
    assert (summary["labs"]["scored"], summary["mae"]) == (len(errors), pytest.approx(errors.abs().mean()))
    inside = (at_labs.low <= record.labs.values) & (record.labs.values <= at_labs.high)
    assert summary["band_coverage"] == pytest.approx(inside.sum() / len(errors))
    assert summary["verdict"] == "deploy"


def test_the_verdict_follows_what_the_site_has_enabled(record):
    on, off = (
        summarise(run_backtest(record, replace(OPTIONS, retrain=retrain))) for retrain in (True, False)
    )
    assert on["mae"] == on["retraining"]["mae_with"] == pytest.approx(off["retraining"]["mae_with"], rel=0.02)
    assert (
        off["mae"]
        == off["retraining"]["mae_without"]
        == pytest.approx(on["retraining"]["mae_without"], rel=0.02)
    )
    assert on["mae"] != off["mae"]


def test_labs_beyond_the_end_of_the_tags_are_not_held_against_the_sensor(record):
    tags = TagTable(record.tags.names, record.tags.times[:-1440], record.tags.values[:-1440])
    labs = summarise(run_backtest(replace(record, tags=tags), OPTIONS))["labs"]
    assert labs["withheld"] == 0
    assert 118 <= labs["without_tags"] <= 120


def test_a_dropped_copy_of_the_lab_is_dropped_for_the_baselines_too(record):
    tags, labs = record.tags, record.labs
    order = np.argsort(labs.sample_times)
    copy = labs.values[order][
        np.maximum(labs.sample_times[order].searchsorted(tags.times + 10 * MINUTE) - 1, 0)
    ]
    leaky = replace(
        record, tags=TagTable((*tags.names, "lims"), tags.times, np.column_stack([tags.values, copy]))
    )
    warned = summarise(run_backtest(leaky, OPTIONS))
    assert (warned["lab_copies"], warned["verdict"] == "deploy") == (["lims"], False)
    assert summarise(run_backtest(leaky, replace(OPTIONS, drop=["lims"])))["verdict"] == "deploy"


@pytest.mark.parametrize("kind", ["shuffled", "noise", "drifting", "smooth"])
def test_the_default_strategy_is_not_deployed_on_labs_that_mean_nothing(kind):
    assert {judged(kind, seed, days=15)["verdict"] for seed in range(3)} == {"do not deploy"}


@pytest.mark.parametrize(("offset", "ending"), [(0, "Z"), (50, ".050Z")])
def test_predictions_csv(tmp_path, offset, ending):
    values = np.array([1.25, np.nan, -3e-9])
    times, qualities, members = np.array([[0, 1000, DAY], [192, 0, 64], [1, 1, 0]])
    scans = Scans(times + offset, values, values * 2, values * 4, qualities, members, ("m1", "m2"))
    write_predictions(scans, tmp_path / "p.csv")
    assert (tmp_path / "p.csv").read_text().splitlines() == [
        "time,value,low,high,quality,member",
        f"1970-01-01T00:00:00{ending},1.25,2.5,5,good,m2",
        f"1970-01-01T00:00:01{ending},,,,bad,m2",
        f"1970-01-02T00:00:00{ending},-3e-9,-6e-9,-1.2e-8,uncertain,m1",
    ]
