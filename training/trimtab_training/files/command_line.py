"""The options that name and describe tag and lab files, for every command that reads them."""

import functools
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from trimtab.commands.options import PATH
from trimtab.errors import UserError
from trimtab.files import LabFormat, Notes
from trimtab.files.command_line import Command, checked, taken_settings, with_options
from trimtab_training.files.options import FileOptions
from trimtab_training.files.records import read_record, read_tags
from trimtab_training.record import Record, TagTable

if TYPE_CHECKING:
    from trimtab.site.settings import SensorSettings, Site


@dataclass(frozen=True)
class Files:
    tags: tuple[Path, ...]
    labs: tuple[Path, ...]
    options: FileOptions
    site: "Site | None" = None
    sensor: "SensorSettings | None" = None
    sensor_name: str | None = None

    def read(self, notes: Notes | None = None) -> Record:
        """With a lab column named and no labs file, the labs are in the tag files."""
        labs = self.labs or (self.tags if self.options.labs.column else ())
        return read_record(self.tags, labs, self.options, notes)

    def read_tags(self, notes: Notes | None = None) -> TagTable:
        return read_tags(self.tags, self.options, notes)


def _gathering(command: Command) -> Command:
    @functools.wraps(command)
    def gathered(*positional: Any, **arguments: Any) -> Any:
        paths = taken_settings(arguments, "files__")
        options = checked(FileOptions(), taken_settings(arguments, "file__"))
        site = sensor = name = None
        if "site" in paths:
            from trimtab.site.load import load_site

            site = load_site(paths["site"])
            name = site.sensor_name(paths.get("sensor"))
            sensor = site.sensor(name)
        elif "sensor" in paths:
            raise UserError("--sensor names a sensor in a site file. Add --site FILE.")
        labs = checked(sensor.labs.format if sensor else LabFormat(), taken_settings(arguments, "lab__"))
        options = options.model_copy(update={"labs": labs})
        files = Files(paths.get("tags", ()), paths.get("labs", ()), options, site, sensor, name)
        return command(*positional, files=files, **arguments)

    return gathered


def _files_option(what: str, text: str) -> Any:
    return click.option(f"--{what}", f"files__{what}", type=PATH, metavar="FILE", multiple=True, help=text)


_TAGS = _files_option("tags", "Tag history: CSV, workbook or Parquet. Repeat it for several files.")
_LABS = _files_option("labs", "Lab results. Repeat it for several files.")


def tag_file_options(command: Command) -> Command:
    """Adds `--tags` and the options that describe it, and passes them as `files`."""
    decorated: Command = _TAGS(with_options(_gathering(command), FileOptions, "file__", skip=("labs",)))
    return decorated


def file_options(command: Command) -> Command:
    """Adds `--tags`, `--labs`, `--site`, `--sensor` and the options that describe files, and passes `files`."""
    decorated = with_options(_gathering(command), FileOptions, "file__", skip=("labs",))
    decorated = with_options(decorated, LabFormat, "lab__")
    for option in (
        click.option("--sensor", "files__sensor", metavar="NAME", help="The sensor in the site file."),
        click.option("--site", "files__site", type=PATH, help="Use a sensor's settings from this site file."),
        _LABS,
        _TAGS,
    ):
        decorated = option(decorated)
    return decorated
