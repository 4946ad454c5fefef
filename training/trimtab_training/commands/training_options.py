"""The options that say how a soft sensor is trained, for `train`, `backtest` and `compare`."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import click

from trimtab.commands.options import DURATION, parsed_with
from trimtab.engine.settings import Settings
from trimtab.errors import UserError
from trimtab.models.inputs import Running
from trimtab.models.manifest import Recipe
from trimtab.models.strategies import STRATEGIES, Strategy
from trimtab.times import parse_duration, parse_time
from trimtab_training.files.command_line import Files
from trimtab_training.options import Options
from trimtab_training.progress import showing_progress
from trimtab_training.search.space import REGULARISATIONS, Regularisation

Command = Callable[..., Any]
UNTIL_HELP = {
    "--until": "Use only what was known at this time.  [default: everything]",
    "--train-until": "Train on what was known at this time; test on the rest.  [default: the first 30% of labs]",
}


def parse_dead_time(text: str) -> tuple[str, int]:
    tag, _, duration = text.rpartition("=")
    if not tag:
        raise ValueError(f"{text!r} names no tag; write it like kiln_speed=40min")
    return tag, parse_duration(duration)


def say(note: str) -> None:
    click.echo(note, err=True)


def training_options(until: str, strategy: bool = True) -> Callable[[Command], Command]:
    """Passes `options`. It goes below `@file_options`, whose `files` it reads and passes on."""
    declared = [
        click.option(until, "until", metavar="TIME", help=UNTIL_HELP[until]),
        *[click.option("--strategy", type=click.Choice(STRATEGIES), help="How it adapts.  [default: auto]")]
        * strategy,
        click.option(
            "--as-published", is_flag=True, help="As the strategy's paper has it: no bias or dead times."
        ),
        click.option(
            "--seed", type=click.IntRange(min=0), default=0, help="The same seed gives the same result."
        ),
        click.option("--drop", metavar="TAG", multiple=True, help="Leave this tag out. Repeatable."),
        click.option(
            "--dead-time",
            "dead_times",
            type=parsed_with(parse_dead_time),
            metavar="TAG=DURATION",
            multiple=True,
            help="Fix this tag's dead time instead of finding it. Repeatable.",
        ),
        click.option(
            "--running",
            type=parsed_with(Running.parse),
            metavar="'TAG>80'",
            help="The plant runs while this holds.",
        ),
        click.option("--settle", type=DURATION, help="How long the plant needs after a stop, such as 4h."),
        click.option(
            "--block", type=click.IntRange(min=30), help="Labs between retrainings.  [default: chosen]"
        ),
        click.option(
            "--search",
            type=click.Choice(REGULARISATIONS),
            is_flag=False,
            flag_value="weight-decay",
            help="Find lags, hidden units and this regularisation by genetic search.",
        ),
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def gathered(files: Files, **arguments: Any) -> Any:
            names = (
                "until",
                "strategy",
                "as_published",
                "seed",
                "drop",
                "running",
                "settle",
                "block",
                "search",
            )
            chosen = {name: arguments.pop(name, None) for name in names}
            if not strategy:  # the command sets one for each run; this one can be run as published
                chosen["strategy"] = "recent-error"
            options = options_for(files, dead_times=dict(arguments.pop("dead_times")), **chosen)
            with showing_progress():
                return command(files=files, options=options, **arguments)

        for option in reversed(declared):
            gathered = option(gathered)
        return gathered

    return decorate


def options_for(
    files: Files,
    *,
    until: str | None = None,
    strategy: Strategy | None = None,
    as_published: bool = False,
    seed: int = 0,
    drop: Sequence[str] = (),
    dead_times: Mapping[str, int] | None = None,
    running: Running | None = None,
    settle: int | None = None,
    block: int | None = None,
    search: Regularisation | None = None,
) -> Options:
    """What is given here comes before the site file, and the site file before the defaults."""
    settings = Settings()
    if files.sensor:
        from trimtab.site.binding import engine_settings

        settings = engine_settings(files.sensor)
    strategy, as_published = (
        strategy or settings.strategy or "auto",
        as_published or bool(settings.as_published),
    )
    if settle is not None:
        if running is None:
            raise UserError(
                "--settle needs to know when the plant stops. Add --running, such as --running 'feed>80'."
            )
        running = running.model_copy(update={"settle": settle})
    try:
        end = None if until is None else parse_time(until, files.options.zone)
    except ValueError as error:
        raise UserError(f"The end of training: {error}.") from None
    recipe = Recipe(
        strategy=strategy,
        as_published=as_published,
        seed=seed,
        block=block,
        dead_times=dict(dead_times or {}),
        running=running,
    )
    retrain = files.sensor.retrain if files.sensor else True
    return Options(recipe, end, tuple(drop), files.options.on_change, settings, retrain, search)
