"""The options of the commands that judge a sensor."""

import functools
import math
from collections.abc import Callable
from typing import Any

import click

from trimtab.commands.options import parsed_with
from trimtab_training.limit import Limit, Tolerance, parse_tolerance


def judging_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --threshold and --tolerance, and passes them on as `limit`."""

    @click.option(
        "--threshold", type=float, help="Also judge how well labs at or above this value are called."
    )
    @click.option(
        "--tolerance",
        type=parsed_with(parse_tolerance),
        help="With --threshold: accept a call this early or late, in labs (1) or in time (2h).",
    )
    @functools.wraps(command)
    def with_limit(*args: Any, threshold: float | None, tolerance: Tolerance | None, **others: Any) -> None:
        if threshold is None and tolerance:
            raise click.UsageError("--tolerance needs --threshold, the value whose crossings it applies to.")
        if threshold is not None and not math.isfinite(threshold):
            raise click.BadParameter(f"{threshold} is not a lab value", param_hint="--threshold")
        command(*args, limit=None if threshold is None else Limit(threshold, tolerance), **others)

    return with_limit
