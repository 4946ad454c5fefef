from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trimtab.commands.options import json_option
from trimtab.commands.server_options import URL, server_options, server_settings
from trimtab.commands.site_options import echo_json, echo_table
from trimtab.errors import UserError
from trimtab.links.settings import OpcUaSettings
from trimtab.site.fields import did_you_mean

if TYPE_CHECKING:
    from trimtab.links.opcua.catalogue import Variable


@click.command()
@click.argument("source", metavar="URL|SITE")
@click.argument("words", nargs=-1)
@click.option("--server", metavar="NAME", help="Which of the site's servers, if it has several.")
@server_options
@click.option("--limit", type=click.IntRange(1), default=500, help="Show at most so many.")
@json_option
def command(
    source: str,
    words: tuple[str, ...],
    server: str | None,
    under: str | None,
    limit: int,
    as_json: bool,
    **login: Any,
) -> None:
    """List an OPC UA server's tags, with their types, access and values.

    With WORDS, only tags that have them all in their path or node id, in any case. * stands for anything.
    """
    import asyncio

    settings = (
        server_settings(str(URL(source)), **login) if "://" in source else _of_site(Path(source), server)
    )
    variables, matches = asyncio.run(_search(settings, words, under, limit))
    if as_json:
        echo_json({"matches": matches, "tags": [variable._asdict() for variable in variables]})
        return
    if not variables:
        click.echo("No tag matches." if words else "The server shows no tags.")
        return
    rows = [
        (v.path, v.type, "write" if v.writable else "read", v.fault or v.value, v.node) for v in variables
    ]
    echo_table(("tag", "type", "access", "value", "node"), rows)
    if matches > limit:
        click.echo(f"... and {matches - limit} more. Add words to search for, or raise --limit.")


def _of_site(path: Path, name: str | None) -> OpcUaSettings:
    from trimtab.site.load import load_site

    if not path.exists():
        raise UserError(f"{path} is neither a site file nor an address such as opc.tcp://plc1:4840.")
    servers = load_site(path).opcua
    if name is None and len(servers) == 1:
        return next(iter(servers.values()))
    if name not in servers:
        raise UserError(f"{path}: name one of its servers with --server. {did_you_mean(name or '', servers)}")
    return servers[name]


async def _search(
    settings: OpcUaSettings, words: tuple[str, ...], under: str | None, limit: int
) -> "tuple[list[Variable], int]":
    from trimtab.links.opcua.catalogue import describe, find_variables
    from trimtab.links.opcua.link import one_session

    patterns = [f"*{word.lower().replace('[', '[[]')}*" for word in words]  # [ is part of arrays' names
    async with one_session(settings) as session:
        paths = await find_variables(session, under)
        nodes = [
            node
            for node, path in paths.items()
            if all(fnmatchcase(f"{path} {node}".lower(), pattern) for pattern in patterns)
        ]
        shown = nodes[:limit]
        return await describe(session, shown, [paths[node] for node in shown]), len(nodes)
