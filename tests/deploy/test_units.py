import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from trimtab.errors import EXIT_CONFIGURATION

UNITS = Path(__file__).parents[2] / "systemd"


def analyze(*arguments):
    assert shutil.which("systemd-analyze"), "These tests need systemd-analyze: install the systemd package"
    return subprocess.run(["systemd-analyze", *arguments], capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("unit", sorted(UNITS.glob("*.service")), ids=lambda unit: unit.name)
def test_exposure_is_at_most_two(unit):
    done = analyze("security", "--offline=true", "--threshold=20", unit)
    assert done.returncode == 0, done.stdout + done.stderr


def test_systemd_understands_every_line(tmp_path):
    for unit in [*UNITS.glob("*.service"), *UNITS.glob("*.timer")]:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/trimtab/current", sys.prefix))
    done = analyze("verify", *tmp_path.iterdir())
    assert done.returncode == 0
    assert "trimtab" not in done.stderr


def test_a_faulty_site_file_is_not_restarted():
    assert f"\nRestartPreventExitStatus={EXIT_CONFIGURATION}\n" in (UNITS / "trimtab.service").read_text()
