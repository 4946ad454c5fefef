"""The options that size a genetic search."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from trimtab_training.search.genetic import Effort


def effort_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --population and --generations to a command, which gets `effort`."""

    @click.option(
        "--population",
        type=click.IntRange(4, 1000),
        default=Effort.population,
        help="Designs in a generation.",
    )
    @click.option(
        "--generations", type=click.IntRange(1, 1000), default=Effort.generations, help="Of each search."
    )
    @wraps(command)
    def with_effort(*args: Any, population: int, generations: int, **kwargs: Any) -> None:
        command(*args, effort=Effort(population, generations), **kwargs)

    return with_effort
