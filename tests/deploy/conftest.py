import os
import shutil
import subprocess
from pathlib import Path

import pytest
from uv import find_uv_bin

CHECKOUT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs a program outside the checkout, with nothing of it on the path."""
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    environment = {
        name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")
    }

    def run(*command, code=0):
        done = subprocess.run(
            command, cwd=elsewhere, env=environment, capture_output=True, text=True, timeout=280
        )
        output = done.stdout + done.stderr
        assert done.returncode == code and "Traceback" not in output, output
        return output

    return run


@pytest.fixture(scope="session")
def repository(tmp_path_factory, run):
    """A git repository of the files as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    for name in ("edge", "training", "deploy", "systemd"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".gitignore"):
        shutil.copy(CHECKOUT / name, folder)
    git = ("git", "-C", folder, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for step in (("init",), ("add", "."), ("commit", "--no-gpg-sign", "-m", "Everything")):
        run(*git, *step)
    return folder


@pytest.fixture(scope="session")
def wheel(tmp_path_factory, run, repository):
    folder = tmp_path_factory.mktemp("wheel")
    run(find_uv_bin(), "build", "--system-certs", "--wheel", "--out-dir", folder, repository)
    return next(folder.glob("*.whl"))
