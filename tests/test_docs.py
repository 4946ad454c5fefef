"""Runs the manual's commands, on the simulated kiln, a real PLC server and the real service."""

import os
import re
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from tests.support.control import write_record
from tests.support.links import write_certificate
from tests.support.plc import Plc
from tests.support.site import Gateway, trimtab
from tests.support.waiting import wait_until
from trimtab.cli import SUBCOMMANDS
from trimtab.times import DAY, MINUTE
from trimtab_deploy.history_files import write_history
from trimtab_deploy.kiln import Kiln
from trimtab_training.dynamics.electric_kiln import step_test

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
COMMISSIONING = [ROOT / "README.md", ROOT / "docs/commission.md"]
KILN = Kiln(seed=4).record(30 * DAY, 10 * MINUTE)
TAGS = dict(zip(KILN.tags.names, KILN.tags.values[-1].tolist(), strict=True))
OUTPUTS = {"FreeLime": 0.0, "FreeLimeQuality": 0.0, "FreeLimeBeat": 0.0}
# These are slow, and tests/deploy runs them.
RUN_ELSEWHERE = ("pip install", "trimtab kit", "trimtab selftest", "trimtab demo --days 32")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines()]
    return [line for line in lines if not line.startswith(RUN_ELSEWHERE)]


def shell(command, folder):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    done = subprocess.run(
        command, shell=True, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    write_history(KILN, folder)
    shell("trimtab train --tags tags.csv --labs labs.csv --out models/free_lime", folder)
    shutil.copytree(folder / "models/free_lime", folder / "free_lime")
    write_record(folder / "steps.csv", step_test(0))
    return folder


@pytest.fixture
def folder(history, tmp_path):
    return shutil.copytree(history, tmp_path / "kiln1")


def predicting(gateway):
    return wait_until(lambda: (gateway.status()["sensors"]["free_lime"]["prediction"] or {}).get("value"), 60)


def running_site(stack, folder):
    plc = stack.enter_context(Plc(TAGS | OUTPUTS))
    shell(f"trimtab init models/free_lime --opcua {plc.url} --security none", folder)
    site = yaml.safe_load((folder / "site.yaml").read_text())
    (folder / "site.yaml").write_text(yaml.safe_dump({key: site[key] for key in site if key != "page"}))
    gateway = stack.enter_context(Gateway(folder / "site.yaml"))
    value = predicting(gateway)
    gateway.ask("lab_add", sensor="free_lime", sample_time=time.time_ns() // 10**6, value=value)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if commands(page) and page not in COMMISSIONING],
    ids=lambda page: page.stem,
)
def test_the_commands_run(page, folder):
    for text in blocks(page, "yaml"):
        if named := re.match(r"# (\S+\.yaml)\n", text):
            (folder / named[1]).write_text(text)
    with ExitStack() as stack:
        if any("site.yaml" in command for command in commands(page)):
            running_site(stack, folder)
        for command in commands(page):
            shell(command, folder)


@pytest.mark.parametrize("page", COMMISSIONING, ids=lambda page: page.stem)
def test_commissioning_ends_with_a_value_in_an_encrypted_plc(page, folder):
    write_certificate(folder, "plc", host="127.0.0.1")
    secure = {
        "certificate": folder / "plc.der",
        "private_key": (folder / "plc.key").rename(folder / "plc-key.pem"),
    }
    with Plc(
        TAGS | OUTPUTS | {"KilnTemp": 1.0, "TT301": 1.0}, trusted=folder / "pki/trimtab.der", **secure
    ) as plc:
        for command in commands(page):
            if command != "trimtab run site.yaml":
                shell(command.replace("opc.tcp://plc1:4840", plc.url), folder)
        site = folder / "site.yaml"
        site.write_text(re.sub(r"(?m)^page:.*", "", site.read_text().replace("mode: shadow", "mode: active")))
        with Gateway(site) as gateway:
            value = predicting(gateway)
            wait_until(lambda: plc.get("FreeLimeBeat") and plc.get("FreeLime") == pytest.approx(value))
            assert "free_lime" in trimtab("status", site)


def test_the_python_example_runs(folder):
    (folder / "example.py").write_text("".join(blocks(ROOT / "docs/python.md", "python")))
    shell("python example.py", folder)
    assert (folder / "result/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", linked.read_text())
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def test_the_reference_lists_every_command():
    listed = re.findall(r"(?m)^\| `([a-z][\w-]*)", (ROOT / "docs/reference/commands.md").read_text())
    assert sorted(listed) == sorted(SUBCOMMANDS)
