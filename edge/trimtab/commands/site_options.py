"""Arguments and output that the commands for a running site share."""

import json
from collections.abc import Iterable, Sequence

import click

from trimtab.columns import aligned
from trimtab.commands.options import PATH, parsed_with
from trimtab.times import parse_time


def parse_zoned_time(text: str) -> int:
    # A sample time that is an hour off pairs with the wrong tags, so a zone is never guessed.
    return parse_time(text, zone=None)


SAMPLE_TIME = parsed_with(parse_zoned_time)
TIME = parsed_with(parse_time)

site_argument = click.argument("site", type=PATH)
sensor_option = click.option("--sensor", metavar="NAME", help="May be left out if the site has only one.")
from_option = click.option("--from", "start", type=TIME, metavar="TIME", help="Leave out what is earlier.")
to_option = click.option("--to", "end", type=TIME, metavar="TIME", help="Leave out what is later.")
limit_option = click.option("--limit", type=click.IntRange(1), default=50, help="Show the latest so many.")


def echo_json(content: object) -> None:
    click.echo(json.dumps(content, indent=1))


def cell(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return f"{value:.5g}"
    return "".join(c if c.isprintable() else " " for c in str(value))  # ids and tags come from outside


def echo_table(headers: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    for line in aligned([headers, *([cell(value) for value in row] for row in rows)]):
        click.echo(indent + line)
