import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from tests.support.records import mill, until
from tests.support.site import trimtab as trimtab_process
from trimtab.cli import SUBCOMMANDS, trimtab
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab.times import format_time
from trimtab_deploy.history_files import write_history

CUT = format_time(until(mill(), 200))


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    tags, labs = write_history(mill(), tmp_path_factory.mktemp("mill"))
    return "--tags", tags, "--labs", labs


def run(*arguments, exit_code=0):
    result = CliRunner().invoke(trimtab, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == exit_code, result.output
    return result


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_every_listed_command_has_help(name):
    assert f"Usage: trimtab {name}" in run(name, "--help").output


def test_train_then_retrain_from_files(files, tmp_path):
    shown = run(
        "train", *files, "--until", CUT, "--running", "feed>80", "--settle", "4h", "--out", tmp_path / "a"
    )
    assert "Dead time" in shown.stdout
    old = Bundle.load(tmp_path / "a").manifest
    assert (format_time(old.known_until), old.recipe.running.settle) == (CUT, 4 * 3600_000)
    new = json.loads(run("retrain", tmp_path / "a", *files, "--out", tmp_path / "b", "--json").stdout)
    assert (new["parent"], new["labs"]) == (old.id, pytest.approx(400, abs=3))
    assert set(new["members"]) - {member.id for member in old.members}


def test_a_backtest_writes_its_three_files_and_a_seed_repeats_them(files, tmp_path):
    for out in ("a", "b"):
        run("backtest", *files, "--train-until", CUT, "--seed", 3, "--out", tmp_path / out)
    for name in ("predictions.csv", "summary.json", "report.html"):
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    table = pd.read_csv(tmp_path / "a" / "predictions.csv")
    assert list(table) == ["time", "value", "low", "high", "quality", "member"]
    assert len(table) == (mill().tags.times > until(mill(), 200)).sum()
    assert json.loads((tmp_path / "a" / "summary.json").read_text())["verdict"] == "deploy"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--train-until", "yesterday"), "'yesterday' is not an ISO 8601 time"),
        (("--train-until", "2099-01-01"), "Give an earlier --train-until"),
        (("--train-until", "1999-01-01"), "Only 0 labs"),
        (("--settle", "4h"), "Add --running"),
        (("--running", "fed>80"), "Did you mean 'feed'"),
        (("--running", "feed>8000"), "never > 8000"),
        (("--as-published",), "auto has no paper"),
    ],
)
def test_a_bad_option_names_its_remedy(files, tmp_path, arguments, message):
    with pytest.raises(UserError, match=message):
        run("backtest", *files, *arguments, "--out", tmp_path)


def test_a_fault_reaches_the_user_without_a_traceback(files, tmp_path):
    shown = trimtab_process("retrain", tmp_path, *files, "--out", tmp_path / "new", exit_code=1)
    assert "not a bundle" in shown
    assert "Traceback" not in shown


def test_a_small_table_1_comes_out_in_the_papers_order():
    rows = json.loads(run("reproduce", "adaptation", "--trials", 1, "--jobs", 1, "--json").stdout)
    ratios = {(row["set"], row["strategy"]): row["ratio"] for row in rows}
    assert ratios[1, "recent-error"] < 0.78
    assert ratios[2, "sliding-window"] < ratios[2, "accumulate"] < 0.78
    assert np.isfinite(list(ratios.values())).all()
