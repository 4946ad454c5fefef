"""A real Mosquitto on a free loopback port."""

import getpass
import os
import shutil
import subprocess
from pathlib import Path

from tests.support.peer import Peer
from tests.support.waiting import free_port, is_listening, wait_until


def program(name):
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/usr/local/sbin")
    assert path, f"the tests need {name}; on Debian: apt-get install mosquitto"
    return path


def write_passwords(path, users):
    path.write_text("".join(f"{name}:{password}\n" for name, password in users.items()))
    path.chmod(0o600)
    subprocess.run([program("mosquitto_passwd"), "-U", path], check=True, timeout=30)


class Mosquitto(Peer):
    """`users` maps names to passwords, `acl` is an access file's text, and `tls` is (ca, certificate, key)."""

    def __init__(self, folder, users=None, acl=None, tls=None, extra=""):
        self.port = free_port()
        self.folder = Path(folder) / f"mosquitto-{self.port}"
        self.folder.mkdir(parents=True)
        self.configuration = self.folder / "mosquitto.conf"
        lines = [
            f"user {getpass.getuser()}",
            f"listener {self.port} 127.0.0.1",
            f"allow_anonymous {'false' if users else 'true'}",
            "set_tcp_nodelay true",
            "persistence true",
            f"persistence_location {self.folder}/",
            extra,
        ]
        if users:
            write_passwords(self.folder / "passwords", users)
            lines.append(f"password_file {self.folder / 'passwords'}")
        if acl:
            (self.folder / "acl").write_text(acl)
            lines.append(f"acl_file {self.folder / 'acl'}")
        if tls:
            lines += [
                f"{key} {path}" for key, path in zip(("cafile", "certfile", "keyfile"), tls, strict=True)
            ]
        self.configuration.write_text("\n".join(lines) + "\n")

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def start(self):
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([program("mosquitto"), "-c", self.configuration], stderr=log)
        wait_until(lambda: self.process.poll() is not None or is_listening(self.port))
        assert self.process.poll() is None, self.log

    def stop(self, gently=True):
        """Stopped gently, it saves its sessions and retained messages."""
        super().stop(gently)
