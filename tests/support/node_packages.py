"""The npm packages in tests/support/node, installed on first use."""

import fcntl
import json
import shutil
import subprocess
from pathlib import Path

FOLDER = Path(__file__).with_name("node")


def install_packages(folder):
    assert shutil.which("node") and shutil.which("npm"), "the tests need Node.js 20 or later, and npm"
    with (folder / "package.json").open() as manifest:
        fcntl.flock(manifest, fcntl.LOCK_EX)  # test runs may overlap
        if not all((folder / "node_modules" / name).exists() for name in json.load(manifest)["dependencies"]):
            options = ["--no-package-lock", "--ignore-scripts", "--no-audit", "--no-fund"]
            subprocess.run(["npm", "install", *options], cwd=folder, check=True, timeout=280)


def node_command(script):
    install_packages(FOLDER)
    return ["node", str(FOLDER / script)]
