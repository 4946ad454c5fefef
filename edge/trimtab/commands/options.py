"""Argument types that the commands share."""

from collections.abc import Callable
from pathlib import Path

import click

from trimtab.times import parse_duration


def parsed_with(parse: Callable[[str], object]) -> Callable[[object], object]:
    """A click type from a parser whose ValueError says what is wrong."""

    def convert(value: object) -> object:
        try:
            return parse(value) if isinstance(value, str) else value
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    convert.__name__ = parse.__name__.removeprefix("parse_")
    return convert


DURATION = parsed_with(parse_duration)
PATH = click.Path(path_type=Path)
EXISTING_PATH = click.Path(exists=True, path_type=Path)

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
