#!/usr/bin/env python3
"""Installs, upgrades or rolls back trimtab from this kit, with no network. Run it as root."""

# It is copied into each kit as install.py and runs before anything is installed: standard library only.
# It stays readable to an older Python, which must get as far as being told that it is too old.
# ruff: noqa: UP017

from __future__ import annotations

import argparse
import fcntl
import hashlib
import json
import os
import platform
import shutil
import subprocess
import sys
import tarfile
from datetime import datetime, timezone
from pathlib import Path

CHECKSUMS = "SHA256SUMS"
DESCRIPTION = "kit.json"
BACKUPS_KEPT = 3
SERVICE, TIMER, RETRAINING = "trimtab.service", "trimtab-retrain.timer", "trimtab-retrain.service"


class InstallError(Exception):
    """Its message says what to do."""


def digest(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


def run(*command: str | Path) -> None:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise InstallError(f"`{' '.join(map(str, command))}` failed:\n{(done.stderr or done.stdout).strip()}")


class Kit:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.wheels = []
        for line in (folder / CHECKSUMS).read_text().splitlines():
            expected, name = line.split(maxsplit=1)
            if not (folder / name).is_file() or digest(folder / name) != expected:
                raise InstallError(f"{folder / name} is missing or damaged. Copy and unpack the kit again.")
            if name.endswith(".whl"):
                self.wheels.append(folder / name)
        description = json.loads((folder / DESCRIPTION).read_text())
        self.release = f"{description['version']}-{digest(folder / CHECKSUMS)[:8]}"
        machine, python = platform.machine(), "{}.{}".format(*sys.version_info)
        if (machine, python) != (description["machine"], description["python"]):
            raise InstallError(
                f"this kit is for Python {description['python']} on {description['machine']}, but this is "
                f"Python {python} on {machine}. Build one: trimtab kit --arch {machine} --python {python}"
            )

    def build(self, release: Path) -> None:
        """pip runs from its own wheel, since many gateways have none."""
        shutil.rmtree(release, ignore_errors=True)
        run(sys.executable, "-m", "venv", "--without-pip", release)
        pip = next(wheel for wheel in self.wheels if wheel.name.startswith("pip-")) / "pip"
        python = release / "bin/python"
        run(python, "-I", pip, "--isolated", "install", "--no-index", "--no-deps", *self.wheels)
        run(python, "-I", "-c", "import trimtab.service.service")
        shutil.copy(self.folder / DESCRIPTION, release)


class Gateway:
    """The places on disk, and the services. Under a scratch root, systemd is left alone."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.has_systemd = root == Path("/")
        self.home = root / "opt/trimtab"
        self.current, self.previous = self.home / "current", self.home / "previous"
        self.state, self.backups = root / "var/lib/trimtab", root / "var/backups/trimtab"
        self.site = root / "etc/trimtab/site.yaml"

    def install(self, kit: Kit) -> None:
        release = self.home / "releases" / kit.release
        old = self.current.resolve() if self.current.exists() else None
        if release == old:
            self._connect(release)
            print(f"trimtab {kit.release} is already installed.")
            return
        print(f"Installing trimtab {kit.release} ...")
        if release != self.previous.resolve():
            kit.build(release)
        was_running = self._stop()
        try:
            backup = self._back_up(f"left-by-{old.name if old else 'earlier'}")
        except OSError:
            self._start(was_running)
            raise
        self._switch(release, old)
        try:
            self._start(was_running)
        except InstallError as error:
            self._stop()
            self.roll_back()
            if backup:
                self.restore_state()
            self._start(was_running)
            raise InstallError(f"the new release did not start, so the old one is back.\n{error}") from None
        self._tidy()
        if not self.site.exists():
            print(f"Next: put the site file at {self.site}, then run `systemctl enable --now trimtab`.")

    def roll_back(self) -> None:
        """The state stays, so that no lab since the upgrade is lost."""
        if not self.previous.exists():
            raise InstallError(f"there is no earlier release in {self.home} to go back to.")
        was_running = self._stop()
        self._switch(self.previous.resolve(), self.current.resolve())
        try:
            self._start(was_running)
        except InstallError as error:
            hint = "If it refuses the state as too new, run this installer with --restore-state."
            raise InstallError(f"{error}\n{hint}") from None

    def restore_state(self) -> None:
        """Bring back the state as the current release last left it, after a backup of the present one."""
        backups = sorted(self.backups.glob(f"*-left-by-{self.current.resolve().name}.tar"))
        if not backups:
            raise InstallError(f"{self.backups} has no backup from the current release.")
        was_running = self._stop()
        self._back_up("replaced")
        for entry in self.state.glob("*"):
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            else:
                entry.unlink()
        run("tar", "--extract", "--preserve-permissions", "--file", backups[-1], "-C", self.state)
        print(f"State restored from {backups[-1]}")
        self._start(was_running)

    def _back_up(self, label: str) -> Path | None:
        if not any(self.state.glob("*")):
            return None
        self.backups.mkdir(mode=0o700, parents=True, exist_ok=True)
        backup = self.backups / f"{datetime.now(timezone.utc):%Y%m%dT%H%M%S.%fZ}-{label}.tar"
        partial = self.backups / "partial"
        try:
            with partial.open("wb") as file:
                with tarfile.open(fileobj=file, mode="w") as archive:
                    archive.add(self.state.resolve(), ".")
                file.flush()
                os.fsync(file.fileno())
            partial.replace(backup)
        finally:
            partial.unlink(missing_ok=True)
        print(f"State backed up to {backup}")
        return backup

    def _switch(self, release: Path, old: Path | None) -> None:
        if old and old != release:
            _link(self.previous, old)
        _link(self.current, release)
        self._connect(release)
        print(f"trimtab {release.name} is now current.")

    def _connect(self, release: Path) -> None:
        """Give the system this release's command, units, user and folders."""
        _link(self.root / "usr/local/bin/trimtab", self.current / "bin/trimtab")
        places = {name: f"etc/systemd/system/{name}" for name in (SERVICE, TIMER, RETRAINING)}
        places |= {f"trimtab.{kind}": f"etc/{kind}.d/trimtab.conf" for kind in ("sysusers", "tmpfiles")}
        for name, place in places.items():
            (self.root / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(release / "share/trimtab/systemd" / name, self.root / place)
        if self.has_systemd:
            run("systemd-sysusers", "trimtab.conf")
            run("systemd-tmpfiles", "--create", "trimtab.conf")
            run("systemctl", "daemon-reload")
            can_train = json.loads((release / DESCRIPTION).read_text())["extra"] is not None
            run("systemctl", "enable" if can_train else "disable", "--now", TIMER)

    def _stop(self) -> bool:
        """Returns whether the service was running, or trying to."""
        if not self.has_systemd or not (self.root / "etc/systemd/system" / SERVICE).exists():
            return False
        state = subprocess.run(["systemctl", "is-active", SERVICE], capture_output=True, text=True).stdout
        run("systemctl", "stop", RETRAINING, SERVICE)
        return state.strip() not in ("inactive", "failed")

    def _start(self, wanted: bool) -> None:
        if wanted:
            run("systemctl", "start", SERVICE)
            print("The service is running again.")
        elif self.site.exists():
            print("The service is not running. Start it with `systemctl start trimtab`.")

    def _tidy(self) -> None:
        for release in (self.home / "releases").iterdir():
            if release not in (self.current.resolve(), self.previous.resolve()):
                shutil.rmtree(release)
        for backup in sorted(self.backups.glob("*-left-by-*.tar"))[:-BACKUPS_KEPT]:
            backup.unlink()


def _link(link: Path, target: Path) -> None:
    """In one step, so that a power cut leaves either the old target or the new."""
    link.parent.mkdir(parents=True, exist_ok=True)
    new = link.with_name(f"{link.name}.new")
    new.unlink(missing_ok=True)
    new.symlink_to(target)
    new.replace(link)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--rollback", action="store_true", help="go back to the previous release")
    action.add_argument(
        "--restore-state", action="store_true", help="after a rollback, bring back the state from the upgrade"
    )
    parser.add_argument("--root", type=Path, default="/", help="install under this folder, without systemd")
    options = parser.parse_args()
    os.umask(0o022)
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    gateway = Gateway(options.root.resolve())
    try:
        gateway.home.mkdir(parents=True, exist_ok=True)
        fcntl.flock(os.open(gateway.home, os.O_RDONLY), fcntl.LOCK_EX)  # one installer at a time
        if options.rollback:
            gateway.roll_back()
        elif options.restore_state:
            gateway.restore_state()
        else:
            gateway.install(Kit(Path(__file__).resolve().parent))
    except PermissionError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}. Run the installer as root.")
    except (InstallError, OSError) as error:
        sys.exit(f"Error: {error}")


if __name__ == "__main__":
    main()
