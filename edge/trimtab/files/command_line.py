"""Command-line options for the file formats. Their help is the formats' own descriptions."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import click
from pydantic import ValidationError

from trimtab.errors import UserError
from trimtab.files.formats import LabFormat, TableFormat
from trimtab.files.notes import quoted

Command = Callable[..., Any]
Form = TypeVar("Form", bound=TableFormat)

_METAVARS = {
    "timezone": "ZONE",
    "clock_change": "earlier|later|skip",
    "date_order": "dmy|mdy|ymd",
    "decimal": "point|comma",
    "where": "COLUMN=VALUE",
    "delay": "DURATION",
    "window": "DURATION",
    "thin": "DURATION",
    "censored": "limit|half|skip",
    "repeats": "last|mean",
    "position_tag": "TAG",
    "distance": "NUMBER",
}


def with_options(
    command: Command, form: type[TableFormat], prefix: str, skip: tuple[str, ...] = ()
) -> Command:
    """Adds an option for each of a format's keys; `taken_settings` gathers them again."""
    for key, field in form.model_fields.items():
        if key not in skip:
            alone = form is LabFormat and key in TableFormat.model_fields
            command = click.option(
                form.option(key),
                prefix + key,
                is_flag=field.default is False or None,
                default=None,
                multiple=field.default in ((), {}),
                metavar=None if field.default is False else _METAVARS.get(key, "NAME"),
                help=f"As {TableFormat.option(key)}, for the labs alone." if alone else field.description,
            )(command)
            # Few users need these, so help lists them after the command's own. Click keeps options last first.
            options = vars(command)["__click_params__"]
            options.insert(0, options.pop())
    return command


def taken_settings(arguments: dict[str, Any], prefix: str) -> dict[str, Any]:
    taken = {
        name.removeprefix(prefix): arguments.pop(name) for name in list(arguments) if name.startswith(prefix)
    }
    settings = {key: value for key, value in taken.items() if value not in (None, ())}
    if "where" in settings:
        where: dict[str, list[str]] = {}
        for condition in settings["where"]:
            column, equals, value = condition.partition("=")
            if not equals:
                raise UserError(f"--lab-where {quoted(condition)}: write it as COLUMN=VALUE.")
            where.setdefault(column, []).append(value)
        settings["where"] = where
    return settings


def checked(form: Form, settings: Mapping[str, Any]) -> Form:
    try:
        return form.overridden(settings)
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        raise UserError(f"{form.option(str(fault['loc'][0]))} {fault['input']}: {reason}.") from None


def lab_format_options(command: Command) -> Command:
    """Passes `lab_settings`, the keys of LabFormat that were given on the command line."""

    @functools.wraps(command)
    def gathered(*positional: Any, **arguments: Any) -> Any:
        shared = taken_settings(arguments, "file__")
        checked(TableFormat(), shared)
        settings = shared | taken_settings(arguments, "lab__")
        checked(LabFormat(), settings)
        return command(*positional, lab_settings=settings, **arguments)

    return with_options(with_options(gathered, TableFormat, "file__"), LabFormat, "lab__")
