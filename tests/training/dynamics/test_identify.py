import json
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner

from tests.support.browser import open_page
from tests.support.control import Lag, stepped, write_record
from trimtab.control.bundle import ControlBundle
from trimtab.control.law import Law
from trimtab.errors import UserError
from trimtab_training.commands.identify import command
from trimtab_training.dynamics.table3 import PAPER
from trimtab_training.dynamics.table3_command import table3

SMALL = ["--population", "6", "--generations", "2", "--jobs", "1", "--json"]


def run(folder, series, *options, test=None):
    folder.mkdir(exist_ok=True)
    arguments = [write_record(folder / "record.csv", series), "--out", folder / "bundle", *SMALL, *options]
    arguments += ["--test", write_record(folder / "test.csv", test)] if test else []
    return json.loads(CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False).stdout)


@pytest.mark.parametrize("plant", [{}, {"gain": -1}, {"dead_time": 8}], ids=["plain", "reverse", "dead time"])
def test_the_bundle_beats_a_linear_model_and_controls_a_plant_that_has_changed(tmp_path, plant):
    summary = run(tmp_path, stepped(Lag(**plant)), test=stepped(Lag(**plant), seed=1))
    assert summary["free_run"]["test"]["rmse"] < 0.5 * summary["free_run"]["test"]["arx_rmse"]
    assert summary["warnings"] == []

    bundle = ControlBundle.load(tmp_path / "bundle")
    changed = Lag(**{**plant, "dead_time": plant.get("dead_time", 0) + 1})
    setpoint = np.array([changed.output + 1])
    law = Law(bundle.models, "imc", np.array([changed.output]), np.array([0.5]), bundle.manifest.filter)
    errors = []
    for _ in range(250):
        move = law.move(setpoint).clip(0, 1)
        law.advance(move, np.array([changed.advance(0.5 + 1.3 * (move[0] - 0.5), load=-1)]))
        errors.append(abs(changed.output - setpoint[0]))
    assert max(errors[-30:]) < 0.1


def test_the_user_can_fix_the_horizon_and_is_shown_the_gain(tmp_path):
    summary = run(tmp_path, stepped(Lag(gain=-2, curve=0), 300), "--horizon", "7s")
    assert (summary["horizon"], summary["gain"]) == ("7s", pytest.approx(-20, rel=0.05))


def test_multi_step_training_runs_free_better_than_one_step_on_a_noisy_record(tmp_path):
    record, test = stepped(Lag(), noise=0.4), stepped(Lag(), noise=0, seed=1)
    multi, one = (
        run(tmp_path, record, "--training", training, test=test)["free_run"]["test"]["rmse"]
        for training in ("multi-step", "one-step")
    )
    assert multi < one


def test_the_models_depend_on_the_seed_but_not_on_the_workers_or_the_test_record(tmp_path):
    record, options = stepped(Lag(), 200), ["--regularisation", "early-stopping"]
    model = run(tmp_path, record, *options)["model"]
    assert run(tmp_path, record, *options, "--jobs", 2, test=stepped(Lag(gain=3), 200))["model"] == model
    assert run(tmp_path, record, *options, "--seed", 1)["model"] != model


def test_an_output_that_does_not_follow_the_input_is_called_out_in_the_report(tmp_path):
    name = "<img src=x onerror=alert(1)>"
    record = replace(stepped(Lag(), 300), outputs=stepped(Lag(), 300, seed=1).outputs, output_name=name)
    assert "poorly" in run(tmp_path, record, "--output", name)["warnings"][0]
    with open_page((tmp_path / "bundle" / "report.html").as_uri()) as page:
        assert name in page.inner_text("h1")
        assert "Not ready for control" in page.inner_text("body")
        assert (page.locator("img").count(), page.locator("figure").count()) == (0, 5)


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({}, ["--input", "U"], "record.csv.*--input.*Did you mean 'u'"),
        ({}, ["--input", "y"], "both 'y'"),
        ({}, ["--dead-time", "1h"], "at most 1min"),
        ({}, ["--dead-time", "5s", "--horizon", "3s"], "Choose from 6s"),
        ({}, ["--period", "0s"], "at least 1ms"),
        ({"inputs": np.full(600, 0.3)}, [], "'u' stays at 0.3"),
    ],
)
def test_what_cannot_work_is_refused_and_nothing_is_written(tmp_path, changes, options, words):
    with pytest.raises(UserError, match=words):
        run(tmp_path, replace(stepped(Lag()), **changes), *options)
    assert not (tmp_path / "bundle").exists()


def test_a_small_table_3():
    result = json.loads(CliRunner().invoke(table3, ["--seeds", "1", *SMALL], catch_exceptions=False).stdout)
    rows = {name: trials[0] for name, trials in result["trials"].items()}
    assert set(rows) > {*PAPER, "PI"}
    assert all(0.2 < row["tracking"] < 5 for row in rows.values())
    assert rows["PI"]["offset"] < 0.3
    for procedure in "early stopping", "weight decay", "identify's defaults":
        assert rows[f"IMC, {procedure}"]["offset"] < 0.5 * rows[f"DIC, {procedure}"]["offset"]
