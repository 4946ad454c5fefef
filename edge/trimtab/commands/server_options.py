"""How a command reaches an OPC UA server before there is a site file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click
from pydantic import ValidationError

from trimtab.commands.options import PATH, parsed_with
from trimtab.errors import UserError
from trimtab.links.addresses import check_node
from trimtab.links.settings import OpcUaSettings, check_url, is_loopback
from trimtab.site.fields import Section

Command = TypeVar("Command", bound=Callable[..., None])
Settings = TypeVar("Settings", bound=Section)

OWN_CERTIFICATE, OWN_KEY, SERVER_CERTIFICATE = "trimtab.der", "trimtab.key", "server.der"

URL = parsed_with(check_url)
pki_option = click.option("--pki", type=PATH, default="pki", help="The folder of certificates.")
_OPTIONS = [
    click.option(
        "--security",
        type=click.Choice(["sign-and-encrypt", "none"]),
        help="By default encrypted, except to this machine when there are no certificates.",
    ),
    pki_option,
    click.option("--username", metavar="NAME", help="The login name."),
    click.option("--password-file", type=PATH, help="A file that holds the login's password."),
    click.option("--password-in-clear", is_flag=True, help="Allow a password with --security none."),
    click.option("--under", type=parsed_with(check_node), metavar="NODE", help="Look only below this node."),
]


def server_options(command: Command) -> Command:
    for option in reversed(_OPTIONS):
        command = option(command)
    return command


def validated(model: type[Settings], entry: dict[str, Any], place: str) -> Settings:
    try:
        return model.model_validate(entry)
    except ValidationError as error:
        raise UserError(f"{place}: {error.errors()[0]['msg'].removeprefix('Value error, ')}") from None


def server_settings(
    url: str,
    security: str | None,
    pki: Path,
    username: str | None,
    password_file: Path | None,
    password_in_clear: bool,
) -> OpcUaSettings:
    from urllib.parse import urlsplit

    entry: dict[str, Any] = {"url": url, "username": username, "password_in_clear": password_in_clear}
    if password_file:
        entry["password"] = {"file": password_file}
    has_certificates = (pki / SERVER_CERTIFICATE).exists()
    if security == "none" or (
        not security and not has_certificates and is_loopback(urlsplit(url).hostname or "")
    ):
        entry["security"] = "none"
    elif has_certificates:
        entry["certificate"], entry["private_key"] = pki / OWN_CERTIFICATE, {"file": pki / OWN_KEY}
        entry["server_certificate"] = pki / SERVER_CERTIFICATE
    else:
        raise UserError(
            f"{pki / SERVER_CERTIFICATE} is missing, so the link cannot be encrypted. "
            f"Run `trimtab certificate --server {url}`, or accept plain text with --security none."
        )
    return validated(OpcUaSettings, entry, url)
