"""Installs a kit in a Debian container with no network, and tries the units under its real systemd.

sudo python -m tests.benchmarks.under_systemd [--debian FOLDER]

It needs root, debootstrap and systemd-nspawn (Debian's systemd-container), and takes about five minutes.
"""

import argparse
import asyncio
import ctypes
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import psutil
import yaml

from tests.support.kits import later_release, unpack
from tests.support.waiting import eventually, wait_until
from trimtab_deploy.kiln import Kiln
from trimtab_deploy.kit import Target, build_kit
from trimtab_deploy.rig.parts import run_until_interrupted
from trimtab_deploy.selftest.bench import ServiceProcess, open_bench

CHECKOUT = Path(__file__).parents[2]
SITE = "/etc/trimtab/site.yaml"
WATCHDOG = 30  # seconds, as in the unit


class Container:
    def __init__(self, root, init):
        self.root, self.init = root, init

    def call(self, script, user="root"):
        command = ["nsenter", f"--target={self.init}", "--all", "runuser", "--login", user, "-c", script]
        return subprocess.run(command, capture_output=True, text=True, timeout=600)

    async def shell(self, script, user="root", fails=False):
        done = await asyncio.to_thread(self.call, script, user)
        if bool(done.returncode) != fails:
            journal = self.call("journalctl --no-pager -n 40").stdout
            raise AssertionError(f"{script}\n{done.stdout}{done.stderr}\n{journal}")
        return (done.stderr if fails else done.stdout).strip()

    async def show(self, name):
        return await self.shell(f"systemctl show trimtab --value --property {name}")

    async def sensor(self):
        status = json.loads(await self.shell(f"trimtab status {SITE} --json", "engineer"))
        return status["sensors"]["free_lime"]

    def service(self, site):
        return UnitService(self, site)


class UnitService(ServiceProcess):
    """Starts the bench's site through systemd, with the broker's password as a credential."""

    def __init__(self, container, site):
        super().__init__(site)
        self.container = container

    async def start(self):
        settings = yaml.safe_load(self.site.read_text())
        settings["mqtt"] |= {
            "username": "kiln",
            "password": {"credential": "mqtt"},
            "password_in_clear": True,
        }
        self.site.write_text(yaml.safe_dump(settings))
        await self.container.shell(
            "mkdir -pm 700 /etc/credstore /etc/systemd/system/trimtab.service.d && "
            "echo simulated > /etc/credstore/mqtt && "
            "printf '[Service]\\nLoadCredential=mqtt:/etc/credstore/mqtt\\n' "
            "> /etc/systemd/system/trimtab.service.d/secrets.conf && "
            "systemctl daemon-reload && systemctl enable --now trimtab"
        )

    async def stop(self):
        await self.container.shell("systemctl stop trimtab")


@contextmanager
def booted(root):
    options = ["--register=no", "--keep-unit", "--private-network", "--console=passive", "--quiet", "--boot"]
    with psutil.Popen(
        ["systemd-nspawn", *options, "--directory", root], stdout=subprocess.DEVNULL, stderr=subprocess.STDOUT
    ) as spawner:
        try:
            (init,) = wait_until(lambda: [each for each in spawner.children() if each.name() == "systemd"])
            container = Container(root, init.pid)
            wait_until(lambda: container.call("systemctl is-system-running --wait").returncode == 0, 120)
            # The simulated PLC and broker must be on the container's loopback.
            assert ctypes.CDLL(None).setns(os.open(f"/proc/{init.pid}/ns/net", os.O_RDONLY), 0) == 0
            yield container
        finally:
            spawner.terminate()


def passed(text):
    print(f"passed  {text}", flush=True)


async def try_operators(box):
    await box.shell("useradd -m -G trimtab engineer && useradd -m visitor && chmod 700 /home/engineer")
    assert (await box.sensor())["scans"] > 0
    assert "ermission denied" in await box.shell(f"trimtab status {SITE}", "visitor", fails=True)
    before = (await box.sensor())["model"]
    await box.shell(
        f"trimtab queue export {SITE} --out queue && trimtab retrain {before['path']} --queue queue --out new && "
        f"trimtab model install {SITE} new",
        "engineer",
    )
    assert (await box.sensor())["model"]["id"] != before["id"]
    await box.shell(f"trimtab model rollback {SITE}", "engineer")
    await box.shell("systemctl reload trimtab")
    passed("A member of the group sees the status and installs a model from their home; others are refused.")


async def try_watchdog(box, bench):
    before, began = await box.show("MainPID"), time.monotonic()
    await box.shell(f"kill -STOP {before}")

    async def replaced():
        return await box.show("MainPID") not in (before, "0")

    await eventually(replaced, timeout=5 * WATCHDOG)
    await bench.until_good()
    assert "Watchdog timeout" in await box.shell("journalctl --no-pager -u trimtab")
    passed(f"The watchdog killed a hung service; good again {time.monotonic() - began:.0f} s after the hang.")


async def try_retraining(box):
    while not (await box.sensor())["retrain"]["due"]:
        await asyncio.sleep(10)
    await box.shell("systemctl is-active trimtab-retrain.timer && systemctl start trimtab-retrain")
    assert (await box.sensor())["candidate"]
    passed("The timer is active, and its unit retrained the sensor and installed a candidate.")


async def try_failing_upgrade(box, bench):
    obstacle = box.root / "etc/systemd/system/trimtab.service.d/obstacle.conf"
    obstacle.write_text("[Service]\nExecStartPre=/bin/sh -c '! readlink /opt/trimtab/current | grep 99.0'\n")
    assert "the old one is back" in await box.shell("python3 /srv/later/install.py", fails=True)
    await bench.until_good()
    obstacle.unlink()
    passed("An upgrade that did not start was undone by itself.")


async def try_upgrade(box, bench):
    await box.shell("python3 /srv/later/install.py && readlink /opt/trimtab/current | grep 99.0")
    await bench.until_good()
    await box.shell(
        "python3 /srv/later/install.py --rollback && python3 /srv/later/install.py --restore-state"
    )
    await bench.until_good()
    passed("Upgrade, rollback and restoring the state each left the service running.")


async def try_stopped_service(box, bench):
    await box.shell("systemctl stop trimtab")
    assert bench.plc.read("quality") == 0
    await box.shell(f"trimtab queue export {SITE} --out later-queue && trimtab lab list {SITE}", "engineer")
    await box.shell("systemctl start trimtab")
    await bench.until_good()
    await box.shell(f"trimtab lab add {SITE} --sample-time $(date -Iseconds) --value 1.5", "engineer")
    passed("Stopping wrote quality 0. An operator read the stopped service's state, and it started again.")


async def try_bad_site_file(box):
    await box.shell(f"echo 'sensros: {{}}' >> {SITE}")
    await box.shell("systemctl restart trimtab", fails=True)
    attempt = await box.show("InvocationID")
    await asyncio.sleep(10)
    seen = [await box.show(name) for name in ("ActiveState", "ExecMainStatus", "InvocationID")]
    assert seen == ["failed", "78", attempt], seen
    assert "sensros" in await box.shell("journalctl --no-pager -u trimtab")
    passed("A bad site file ended it with code 78, named in the journal, and it was not restarted.")


async def try_all(box, kit):
    print((await box.shell("systemctl --version")).splitlines()[0])
    await box.shell(f"python3 /srv/{kit.name}/install.py")
    passed("The kit installed with no network, pip or ensurepip.")
    async with open_bench(box.root / "etc/trimtab", Kiln(), 50, box.service) as bench:
        await bench.until_good()
        await asyncio.sleep(1.5 * WATCHDOG)
        assert (await box.show("ActiveState"), await box.show("NRestarts")) == ("active", "0")
        passed("The hardened unit started with its credential, wrote good values, and fed the watchdog.")
        await try_operators(box)
        await try_watchdog(box, bench)
        await asyncio.wait_for(try_retraining(box), 900)
        await try_failing_upgrade(box, bench)
        await try_upgrade(box, bench)
        await try_stopped_service(box, bench)
        await try_bad_site_file(box)
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--debian", type=Path, help="a Debian 12 tree to copy, made as this script would")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch) / "root"
        if options.debian:
            subprocess.run(["cp", "-a", options.debian, root], check=True)
        else:
            packages = "--include=systemd,dbus,python3"
            subprocess.run(["debootstrap", "--variant=minbase", packages, "bookworm", root], check=True)
        archive = build_kit(CHECKOUT.as_uri(), Target(platform.machine(), "3.11", "demo"), Path(scratch))
        kit = unpack(archive, root / "srv")
        later_release(kit, root / "srv/later", "99.0")
        with booted(root) as container:
            if not run_until_interrupted(try_all(container, kit)):
                sys.exit("Interrupted.")


if __name__ == "__main__":
    main()
