import os
from pathlib import Path

import click

from trimtab.commands.server_options import OWN_CERTIFICATE, OWN_KEY, SERVER_CERTIFICATE, URL, pki_option
from trimtab.commands.site_options import cell
from trimtab.errors import UserError
from trimtab.times import format_time


@click.command()
@click.option("--server", "url", type=URL, metavar="URL", help="Also fetch this server's certificate.")
@click.option(
    "--thumbprint", metavar="HEX", help="Accept the server's certificate only with this thumbprint."
)
@pki_option
@click.option(
    "--days", type=click.IntRange(1, 36_500), default=1825, help="How long a new certificate lasts."
)
@click.option("--renew", is_flag=True, help="Replace this gateway's certificate; the old files end in .old.")
def command(url: str | None, thumbprint: str | None, pki: Path, days: int, renew: bool) -> None:
    """Make this gateway's OPC UA certificate, and fetch the server's. What exists is kept."""
    if thumbprint and not url:
        raise click.UsageError("--thumbprint goes with --server.")
    pki.mkdir(parents=True, exist_ok=True)
    own, key = pki / OWN_CERTIFICATE, pki / OWN_KEY
    is_new = renew or not (own.exists() and key.exists())
    if is_new:
        _make(own, key, days)
    _show("Made" if is_new else "Kept", own)
    click.echo("  Add it to the server's trusted clients.")
    if url:
        _fetch(url, pki / SERVER_CERTIFICATE, thumbprint)
        click.echo(
            "\n`trimtab browse` and `trimtab init` use these. In a site file, the server's entry takes:\n"
            f"  certificate: {own}\n  private_key: {{file: {key}}}\n  server_certificate: {pki / SERVER_CERTIFICATE}"
        )


def _replace(path: Path, content: bytes, mode: int = 0o644) -> None:
    if path.exists():
        path.replace(path.with_name(f"{path.name}.old"))
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
        file.write(content)


def _make(own: Path, key: Path, days: int) -> None:
    from trimtab.links.certificates import make_certificate

    certificate, private_key = make_certificate("trimtab", days)
    _replace(key, private_key, mode=0o600)
    _replace(own, certificate)


def _show(action: str, path: Path) -> None:
    from trimtab.links.certificates import expiry, read_certificate, thumbprint

    certificate = read_certificate(path)
    click.echo(f"{action} {path}: {cell(certificate.subject.rfc4514_string())}")
    click.echo(f"  Thumbprint {thumbprint(certificate)}, valid until {format_time(expiry(certificate))}.")


def _fetch(url: str, path: Path, expected: str | None) -> None:
    import asyncio

    from cryptography.hazmat.primitives.serialization import Encoding

    from trimtab.links.certificates import read_certificate, thumbprint
    from trimtab.links.opcua.endpoints import fetch_server_certificate

    shown = asyncio.run(fetch_server_certificate(url))
    if expected and "".join(filter(str.isalnum, expected.upper())) != thumbprint(shown).replace(":", ""):
        raise UserError(f"{url} shows a certificate with thumbprint {thumbprint(shown)}, not {expected}.")
    if path.exists() and read_certificate(path) == shown:
        _show("Kept", path)
        return
    if path.exists() and not expected:
        raise UserError(
            f"{url} shows another certificate than {path}, with thumbprint {thumbprint(shown)}. "
            "If the PLC's own tool shows the same, give it with --thumbprint. For a second server, use --pki."
        )
    _replace(path, shown.public_bytes(Encoding.DER))
    _show("Fetched", path)
    if not expected:
        click.echo(
            "  Compare this thumbprint with the one that the PLC's own tool shows, before you rely on it."
        )
