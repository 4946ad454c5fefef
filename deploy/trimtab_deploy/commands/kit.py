from pathlib import Path

import click

from trimtab.commands.options import PATH
from trimtab_deploy.kit import Target, build_kit, installed_source

MACHINES = {"x86_64": "x86_64", "x86-64": "x86_64", "aarch64": "aarch64", "arm64": "aarch64"}


@click.command("kit")
@click.option(
    "--arch",
    type=click.Choice(list(MACHINES), case_sensitive=False),
    default="x86_64",
    help="The gateway's processor (`uname -m`).",
)
@click.option("--python", default="3.11", metavar="3.N", help="The gateway's Python (`python3 --version`).")
@click.option(
    "--extra",
    type=click.Choice(["training", "demo"]),
    help="With training, the gateway retrains by itself; demo adds `trimtab selftest` to that.",
)
@click.option("--source", help="trimtab's folder, wheel or git URL.  [default: where it was installed from]")
@click.option("--out", type=PATH, default=".", help="The folder to write the kit into.")
def command(arch: str, python: str, extra: str | None, source: str | None, out: Path) -> None:
    """Build an installer for a Linux gateway with no network. Building it needs one."""
    target = Target(MACHINES[arch], ".".join(python.split(".")[:2]), extra)
    if source and "://" not in source:  # pip would take a bare name for a published package's
        source = Path(source).resolve(strict=True).as_uri()
    click.echo(f"Collecting wheels for Python {target.python} on {target.machine} ...", err=True)
    archive = build_kit(source or installed_source(), target, out)
    click.echo(f"Wrote {archive} ({archive.stat().st_size / 1e6:.0f} MB). Copy it to the gateway, and there:")
    click.echo(f"  tar xf {archive.name}\n  sudo python3 {archive.stem}/install.py")
