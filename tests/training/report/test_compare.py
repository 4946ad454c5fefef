import json
import subprocess
import sys

import pytest

from trimtab.times import DAY, MINUTE
from trimtab_deploy.history_files import write_history
from trimtab_deploy.kiln import Kiln


@pytest.fixture(scope="module")
def trimtab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compare")
    tags, labs = write_history(Kiln(seed=2).record(40 * DAY, period=10 * MINUTE), folder)

    def run(command, *arguments):
        line = [
            sys.executable,
            "-c",
            "from trimtab.cli import main; main()",
            command,
            "--tags",
            tags,
            "--labs",
            labs,
        ]
        return subprocess.run([*line, *arguments], cwd=folder, capture_output=True, text=True, timeout=280)

    run.folder = folder
    return run


def test_compare_gives_the_backtests_scores_on_one_core_or_several(trimtab):
    chosen = [
        "--strategy",
        "frozen,sliding-window",
        "--as-published",
        "--against",
        "frozen",
        "--threshold",
        "2",
    ]
    alone, shared = (trimtab("compare", *chosen, "--json", "--jobs", jobs) for jobs in "12")
    assert alone.returncode == 0, alone.stderr
    assert alone.stdout == shared.stdout
    methods = {method["name"]: method for method in json.loads(alone.stdout)["methods"]}
    assert set(methods) == {"frozen", "sliding-window", "last_lab", "smoothed_labs", "linear_with_bias"}
    backtest = trimtab("backtest", "--strategy", "frozen", "--as-published", "--out", "b", "--json")
    assert methods["frozen"]["mae"] == json.loads(backtest.stdout)["mae"]
    last = methods["last_lab"]
    assert last["gain"]["value"] == pytest.approx(1 - last["mae"] / methods["frozen"]["mae"])
    assert last["t"] == pytest.approx(last["cohens_d"] * json.loads(alone.stdout)["labs"] ** 0.5)
    assert "<svg" in (trimtab.folder / "comparison" / "report.html").read_text(encoding="utf-8")


def test_compare_prints_one_table(trimtab):
    lines = trimtab("compare", "--strategy", "frozen").stdout.splitlines()
    assert lines[0].split("  ")[0] == "Method"
    assert {line.split("  ")[0] for line in lines[1:5]} >= {"frozen", "Last lab"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--strategy", "frozen,magic"], "'magic' is not one of"),
        (["--tolerance", "1"], "needs --threshold"),
        (["--strategy", "frozen", "--train-until", "2030-01-01"], "earlier --train-until"),
    ],
)
def test_mistakes_get_a_message(trimtab, arguments, message):
    done = trimtab("compare", *arguments)
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
