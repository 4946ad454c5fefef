import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trimtab.commands.options import PATH
from trimtab.commands.server_options import URL, server_options, server_settings, validated
from trimtab.commands.site_options import echo_table
from trimtab.errors import UserError
from trimtab.links.settings import MqttSettings, OpcUaSettings

if TYPE_CHECKING:
    from trimtab.commission.template import Draft
    from trimtab.links.opcua.catalogue import Variable

LIMITS_MARGIN = 0.25  # of the span of the training labs


@click.command()
@click.argument("bundle_path", metavar="BUNDLE", type=PATH)
@click.option("--opcua", "url", type=URL, metavar="URL", help="The PLC, such as opc.tcp://plc1:4840.")
@click.option("--mqtt", metavar="HOST[:PORT]", help="The broker. With no --opcua, the tags come through it.")
@click.option("--out", type=PATH, default="site.yaml", help="The file to write. It must not exist.")
@click.option("--name", help="The site's name; by default that of the file's folder.")
@click.option("--sensor", metavar="NAME", help="The sensor's name; by default that of the bundle's folder.")
@server_options
def command(
    bundle_path: Path,
    url: str | None,
    mqtt: str | None,
    out: Path,
    name: str | None,
    sensor: str | None,
    under: str | None,
    **login: Any,
) -> None:
    """Write a commented site file for a bundle, proposing a node for each input. The PLC is only read."""
    import asyncio

    from trimtab.commission.proposals import Matcher
    from trimtab.commission.template import Draft, render
    from trimtab.models.bundle import Bundle

    if not url and not mqtt:
        raise click.UsageError("Say where the tags are: --opcua opc.tcp://plc1:4840, or --mqtt HOST.")
    if out.exists():
        raise UserError(f"{out} exists, and is left alone. Name another file with --out.")
    bundle = Bundle.load(bundle_path)
    server = server_settings(url, **login) if url else None
    broker = _broker(mqtt, login["security"]) if mqtt else None
    sensor = _plain(sensor or bundle_path.resolve().name)
    ranges = {tag.name: tag.range for tag in bundle.manifest.tags}
    matcher = Matcher(asyncio.run(_variables(server, under)) if server else ())
    inputs = matcher.inputs(ranges)
    outputs = matcher.outputs([sensor, bundle.manifest.target], inputs.values())
    labs = bundle.checks["lab_values"]
    limits = _limits(float(labs.min()), float(labs.max()))
    site = _plain(name or out.resolve().parent.name)
    draft = Draft(out.parent, site, sensor, bundle_path, ranges, limits, server, broker, inputs, outputs)
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(render(draft), encoding="utf-8")
    _summarise(draft, out)


def _plain(name: str) -> str:
    return re.sub(r"[^\w.-]+", "_", name).lstrip(".-")[:64] or "site"


def _broker(address: str, security: str | None) -> MqttSettings:
    host, _, port = address.partition(":")
    entry = {"host": host, "port": port or None, "security": "none" if security == "none" else None}
    return validated(MqttSettings, entry, "--mqtt")


def _limits(lowest: float, highest: float) -> tuple[float, float]:
    """Round numbers around the labs. A quantity that was never negative stays so."""
    import math

    margin = LIMITS_MARGIN * (highest - lowest) or 1.0
    digits = -math.floor(math.log10(margin))
    low, high = round(lowest - margin, digits), round(highest + margin, digits)
    return max(low, 0) if lowest >= 0 else low, high


async def _variables(server: OpcUaSettings, under: str | None) -> "list[Variable]":
    from trimtab.links.opcua.catalogue import describe, find_variables
    from trimtab.links.opcua.link import one_session

    async with one_session(server) as session:
        paths = await find_variables(session, under)
        return await describe(session, list(paths), list(paths.values()))


def _summarise(draft: "Draft", out: Path) -> None:
    from trimtab.commission.template import UNCHOSEN

    steps = []
    if draft.server:
        rows: list[tuple[object, ...]] = []
        for name, (chosen, is_exact, _) in draft.inputs.items():
            usual = "{:.4g} to {:.4g}".format(*draft.ranges[name])
            match = "same name" if is_exact else "a guess" if chosen else "none"
            rows.append((name, chosen and chosen.node, match, chosen and chosen.value, usual))
        rows += [
            (f"(write {role})", v and v.node, "same name" if v else "none", None, None)
            for role, v in draft.outputs.items()
        ]
        echo_table(("tag", "node", "match", "now", "usual"), rows)
        click.echo()
        if not all(proposal.chosen for proposal in draft.inputs.values()):
            steps.append(
                f"Replace each {UNCHOSEN} with a node; `trimtab browse {draft.server.url}` lists them."
            )
        fill_in = "" if all(draft.outputs.values()) else "fill in `write` and "
        steps.append(f"To write to the PLC, {fill_in}set `mode`.")
    else:
        steps.append("Put in each tag's real topic.")
    click.echo(f"Wrote {out}.")
    for step in [*steps, f"Then run: trimtab check {out}"]:
        click.echo(f"  {step}")
