"""The list of a fleet's sensors. A sensor's keys are the options of `trimtab backtest`."""

import hashlib
from contextlib import chdir
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
from pydantic import TypeAdapter, ValidationError

from trimtab import __version__
from trimtab.commands.options import PATH
from trimtab.errors import UserError
from trimtab.models.package import MANIFEST
from trimtab.site.document import Document
from trimtab.site.fields import Name, did_you_mean
from trimtab_training.commands.judging import judging_options
from trimtab_training.commands.training_options import training_options
from trimtab_training.files.command_line import Files, file_options
from trimtab_training.limit import Limit
from trimtab_training.options import Options

EXAMPLE = "sensors: {kiln1: {tags: kiln1/tags.csv, labs: kiln1/labs.csv}}"


@dataclass(frozen=True)
class Order:
    files: Files
    options: Options
    limit: Limit | None
    bundle: Path | None  # retrain this one, instead of training anew


@click.command()
@click.option("--bundle", type=PATH)
@file_options
@training_options("--train-until")
@judging_options
def _order(
    files: Files, options: Options, limit: Limit | None, bundle: Path | None, into: list[Order]
) -> None:
    tags, labs = (tuple(path.absolute() for path in paths) for paths in (files.tags, files.labs))
    into.append(Order(replace(files, tags=tags, labs=labs), options, limit, bundle and bundle.absolute()))


@dataclass(frozen=True)
class Entry:
    name: str
    arguments: tuple[str, ...]
    folder: Path  # that its paths are relative to

    def order(self) -> Order:
        """Raises UserError, which concerns this sensor alone."""
        orders: list[Order] = []
        try:
            with chdir(self.folder), _order.make_context("fleet", list(self.arguments)) as context:
                context.params["into"] = orders
                _order.invoke(context)
        except click.ClickException as error:
            raise UserError(error.format_message()) from None
        return orders[0]

    def fingerprint(self, order: Order) -> str:
        """Changes with anything that the result depends on."""
        digest = hashlib.sha256(
            repr((__version__, self.arguments, order.files.options, order.options)).encode()
        )
        for path in (
            *order.files.tags,
            *order.files.labs,
            *([order.bundle / MANIFEST] if order.bundle else []),
        ):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return digest.hexdigest()


def read_listing(path: Path) -> list[Entry]:
    document = Document(path, "fleet list", f"`{EXAMPLE}`")
    listing = document.read()
    for key in listing.keys() - {"defaults", "sensors"}:
        raise UserError(
            document.describe((key,), f"unknown key. {did_you_mean(key, ['defaults', 'sensors'])}")
        )
    sensors = listing.get("sensors")
    if not sensors or not isinstance(sensors, dict):
        raise UserError(document.describe(("sensors",), f"name at least one sensor, like {EXAMPLE}"))
    defaults = _keys(document, ("defaults",), listing.get("defaults") or {})
    entries = []
    for name, own in sensors.items():
        try:
            TypeAdapter(Name).validate_python(name)
        except ValidationError as error:
            raise UserError(
                document.describe(("sensors", name), str(error.errors()[0]["ctx"]["error"]))
            ) from None
        keys = defaults | _keys(document, ("sensors", name), own)
        arguments = tuple(argument for key, value in keys.items() for argument in _arguments(key, value))
        entries.append(Entry(name, arguments, path.absolute().parent))
    return entries


def _keys(document: Document, place: tuple[str, ...], block: Any) -> dict[str, Any]:
    if not isinstance(block, dict):
        raise UserError(document.describe(place, f"must hold keys, like {EXAMPLE}"))
    known = [option[2:].replace("-", "_") for parameter in _order.params for option in parameter.opts]
    for key in block:
        if key.replace("-", "_") not in known:
            raise UserError(document.describe((*place, key), f"unknown key. {did_you_mean(key, known)}"))
    keys = {key.replace("_", "-"): value for key, value in block.items()}
    for option in _order.params:
        if getattr(option, "is_flag", False) and isinstance(keys.get(key := option.opts[0][2:]), str):
            try:
                keys[key] = click.BOOL(keys[key])
            except click.BadParameter:
                raise UserError(
                    document.describe(place, f"{key} is true or false, not {keys[key]!r}")
                ) from None
    return keys


def _arguments(key: str, value: Any) -> list[str]:
    if value is None or isinstance(value, bool):
        return [f"--{key}"] if value else []
    if isinstance(value, dict):
        value = [f"{name}={item}" for name, item in value.items()]
    return [f"--{key}={item}" for item in (value if isinstance(value, list) else [value])]
