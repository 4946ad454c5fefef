"""The `trimtab` command. A subcommand's module is imported only when it is called, so help is instant."""

import gc
import importlib
import os
import sys
from typing import NamedTuple

import click

from trimtab import __version__
from trimtab.errors import UserError


class Subcommand(NamedTuple):
    summary: str
    extra: str | None = None  # None: it lives in trimtab.commands; otherwise it comes from an entry point


SECTIONS = {
    "Try it": {"demo": Subcommand("Run a simulated kiln, PLC and broker with the real service.", "demo")},
    "Train and judge": {
        "inspect": Subcommand("Show what was understood of tag and lab files.", "training"),
        "train": Subcommand("Train a soft sensor and write its bundle.", "training"),
        "backtest": Subcommand("Play history through the engine, and give a verdict.", "training"),
        "compare": Subcommand("Backtest several strategies side by side.", "training"),
        "retrain": Subcommand("Make a new bundle from an old one and new labs.", "training"),
        "fleet": Subcommand("Train and backtest a list of sensors.", "training"),
        "identify": Subcommand("Make forward and inverse models for a controller.", "training"),
        "reproduce": Subcommand("Repeat the experiments of the papers behind the methods.", "training"),
    },
    "Commission": {
        "browse": Subcommand("List and search an OPC UA server's tags."),
        "init": Subcommand("Write a site file for a bundle."),
        "schema": Subcommand("Print the site file's JSON Schema, for editors."),
        "certificate": Subcommand("Make an OPC UA client certificate."),
        "check": Subcommand("Test a site without writing anything."),
        "selftest": Subcommand("Run faults against a simulated plant, for the sign-off.", "demo"),
        "kit": Subcommand("Build an installer for a gateway with no network.", "kit"),
    },
    "Operate": {
        "run": Subcommand("Run the service."),
        "status": Subcommand("Say what each sensor is doing, and why."),
        "reload": Subcommand("Apply an edited site file."),
        "lab": Subcommand("Add, import, withdraw or list labs."),
        "tag": Subcommand("Mark an instrument as out, back in, or replaced."),
        "model": Subcommand("Install, promote, roll back or list models."),
        "queue": Subcommand("Export the retraining data."),
        "retrain-due": Subcommand("Retrain the sensors that are due; install candidates.", "training"),
        "audit": Subcommand("List changes, or trace a past prediction."),
        "report": Subcommand("Show how the running sensors did against the labs.", "training"),
    },
}
SUBCOMMANDS = {name: subcommand for section in SECTIONS.values() for name, subcommand in section.items()}


def missing_extra(what: str, extra: str, error: ModuleNotFoundError) -> UserError:
    return UserError(
        f"{what} needs the {extra!r} extra ({error.name} is not installed). "
        f"In trimtab's source folder, run: pip install '.[{extra}]'"
    )


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in SUBCOMMANDS:
            return None
        if extra := SUBCOMMANDS[cmd_name].extra:
            from importlib.metadata import entry_points

            gc.disable()  # the numerical libraries take a fifth longer to load if they are searched for cycles
            try:
                command = entry_points(group="trimtab.commands")[cmd_name].load()
            except ModuleNotFoundError as error:
                raise missing_extra(f"`trimtab {cmd_name}`", extra, error) from None
            finally:
                gc.freeze()
                gc.enable()
        else:
            command = importlib.import_module(f"trimtab.commands.{cmd_name}").command
        assert isinstance(command, click.Command)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(name, subcommand.summary) for name, subcommand in section.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(__version__)
def trimtab() -> None:
    """A soft sensor: predicts a slow lab value from fast process tags."""


def main() -> None:
    # These matrices are small: more threads make them slower, and results would depend on the core count.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        trimtab(prog_name="trimtab")
    except UserError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        click.echo(f"Error: {place}{error.strerror or error}", err=True)
        sys.exit(1)
