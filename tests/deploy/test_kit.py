"""Building a kit needs a package index; installing one must not."""

import platform
import shutil
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.kits import later_release, unpack
from trimtab import __version__

TRIMTAB = Path(sys.executable).with_name("trimtab")
PYTHON = "{}.{}".format(*sys.version_info)


@pytest.fixture(scope="module")
def build(tmp_path_factory, run, wheel):
    def build(machine):
        folder = tmp_path_factory.mktemp("kit")
        run(TRIMTAB, "kit", "--arch", machine, "--python", PYTHON, "--source", wheel, "--out", folder)
        return unpack(next(folder.glob("*.tar")), folder)

    return build


@pytest.fixture(scope="module")
def kit(build):
    return build(platform.machine())


@pytest.fixture
def install(run, tmp_path):
    # -S: with none of the packages that the tests have.
    return lambda kit, *options, code=0: run(
        sys.executable, "-S", kit / "install.py", "--root", tmp_path / "root", *options, code=code
    )


def test_install_upgrade_and_roll_back(kit, install, run, tmp_path):
    root = tmp_path / "root"
    current, labs = root / "opt/trimtab/current", root / "var/lib/trimtab/labs"
    install(kit)
    first = current.resolve()
    assert __version__ in run(root / "usr/local/bin/trimtab", "--version")
    assert "Type=notify" in (root / "etc/systemd/system/trimtab.service").read_text()
    assert "already installed" in install(kit)
    assert "no earlier release" in install(kit, "--rollback", code=1)

    labs.parent.mkdir(parents=True)
    labs.write_text("before the upgrade")
    install(later_release(kit, tmp_path / "later", "99.0"))
    assert current.resolve().name.startswith("99.0-")
    labs.write_text("after the upgrade")

    install(kit, "--rollback")
    assert current.resolve() == first
    assert labs.read_text() == "after the upgrade"

    install(kit, "--restore-state")
    assert labs.read_text() == "before the upgrade"
    with tarfile.open(next((root / "var/backups/trimtab").glob("*-replaced.tar"))) as replaced:
        assert replaced.extractfile("./labs").read() == b"after the upgrade"


def test_a_damaged_kit_changes_nothing(kit, install, tmp_path):
    damaged = shutil.copytree(kit, tmp_path / "damaged")
    wheel = next(damaged.glob("wheels/numpy-*"))
    wheel.write_bytes(wheel.read_bytes()[:-1])
    assert f"{wheel} is missing or damaged" in install(damaged, code=1)
    assert not any((tmp_path / "root/opt/trimtab").iterdir())


def test_a_kit_for_the_other_processor_has_its_wheels_and_is_refused_here(build, kit, install):
    other = "aarch64" if platform.machine() == "x86_64" else "x86_64"
    foreign = build(other)
    wheels = [wheel.name for wheel in foreign.glob("wheels/*")]
    assert len(wheels) == len(list(kit.glob("wheels/*")))
    assert all(other in name or name.endswith("-any.whl") for name in wheels)
    assert f"--arch {platform.machine()}" in install(foreign, code=1)


def test_a_source_that_is_not_there_is_named(run):
    assert "nowhere" in run(TRIMTAB, "kit", "--source", "nowhere", code=1)
