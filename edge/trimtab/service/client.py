"""How commands reach the running service: one line of JSON each way, over a Unix socket in its state folder.

`trimtab status` imports this, so it stays clear of NumPy, pydantic and asyncio.
"""

import json
import os
import shutil
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from trimtab.errors import BundleError, UserError
from trimtab.site.document import state_dir_of

SOCKET_NAME = "control.sock"
INCOMING = "incoming"  # where a bundle waits to be installed
MAX_BUNDLE_BYTES = 500_000_000
_MAX_ADDRESS = 100  # bytes; the kernel's limit is 108 on Linux and 104 elsewhere
_PATIENCE = {"status": 10}  # seconds
_USUAL_PATIENCE = 300


class NotRunning(UserError):
    exit_code = 3  # as `systemctl status`


@contextmanager
def socket_address(state_dir: Path) -> Iterator[str]:
    """An address for the socket, however long the folder's path is."""
    path = state_dir / SOCKET_NAME
    if len(os.fsencode(path)) <= _MAX_ADDRESS:
        yield str(path)
        return
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{folder}/{SOCKET_NAME}"
    finally:
        os.close(folder)


def ask(site_path: Path | str, request: str, /, **arguments: object) -> Any:
    state_dir = state_dir_of(Path(site_path))
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(_PATIENCE.get(request, _USUAL_PATIENCE))
        try:
            with socket_address(state_dir) as address:
                connection.connect(address)
            connection.sendall(json.dumps({"request": request, "arguments": arguments}).encode() + b"\n")
            with connection.makefile("rb") as stream:
                line = stream.readline()
        except (FileNotFoundError, ConnectionRefusedError):
            raise NotRunning(
                f"The service for {site_path} is not running (nothing answers in {state_dir}). "
                f"Start it with: trimtab run {site_path}"
            ) from None
        except PermissionError:
            raise UserError(
                f"{state_dir}: permission denied. Run this as the service's user, or with sudo."
            ) from None
        except TimeoutError:
            raise UserError(f"The service for {site_path} does not answer. See its log.") from None
        except ConnectionError:
            line = b""
    if not line.endswith(b"\n"):
        raise NotRunning(f"The service for {site_path} stopped before it answered. See its log.")
    reply = json.loads(line)
    if "error" in reply:
        raise UserError(reply["error"])
    return reply["result"]


def flush_if_running(site_path: Path | str) -> None:
    """So that what is then read from the store is up to date."""
    with suppress(UserError):
        ask(site_path, "flush")


def copy_bundle(bundle: Path, to: Path) -> None:
    """Without the files' modes, so that the service and an operator in its group can both remove the copy."""
    if not (bundle / "manifest.json").is_file():
        raise BundleError(f"{bundle}: not a bundle: it has no manifest.json. Name a folder made by --out.")
    files = [path for path in bundle.iterdir() if path.is_file()]
    if sum(path.stat().st_size for path in files) > MAX_BUNDLE_BYTES:
        raise BundleError(f"{bundle}: a bundle holds at most {MAX_BUNDLE_BYTES // 1_000_000} MB.")
    to.mkdir(parents=True)
    for path in files:
        shutil.copyfile(path, to / path.name)


def install_model(site_path: Path | str, sensor: str | None, bundle: Path, shadow: bool = False) -> Any:
    """Hands over a copy, since the service's sandbox hides home folders and /tmp from it."""
    ask(site_path, "ping")
    copy = state_dir_of(Path(site_path)) / INCOMING / os.urandom(8).hex()
    try:
        copy_bundle(bundle, copy)
        return ask(site_path, "model_install", sensor=sensor, bundle=str(copy), shadow=shadow)
    except UserError as error:
        raise type(error)(str(error).replace(str(copy), str(bundle))) from None
    finally:
        shutil.rmtree(copy, ignore_errors=True)
