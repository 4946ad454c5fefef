import asyncio
import logging
import signal
import tempfile
from collections.abc import Coroutine
from contextlib import suppress
from pathlib import Path

import click

from trimtab.errors import UserError
from trimtab_deploy.demo.run import run_demo
from trimtab_deploy.demo.screen import Screen


@click.command("demo")
@click.option("--days", type=click.IntRange(1, 3650), default=365, help="End after this many simulated days.")
@click.option("--speed", type=click.FloatRange(0.01), default=12, help="Simulated hours per second, at most.")
@click.option(
    "--keep",
    type=click.Path(file_okay=False, path_type=Path),
    help="A new folder in which to leave the history files, the model, the site file and the state.",
)
def command(days: int, speed: float, keep: Path | None) -> None:
    """Run the real service in fast time, with a simulated cement kiln, PLC and broker on loopback."""
    if keep and any(keep.glob("*")):
        raise UserError(f"{keep} is not empty. Give --keep a new folder.")
    logging.basicConfig(handlers=[logging.NullHandler()])  # the chart tells the story
    screen = Screen()
    screen.say("trimtab demo: a simulated cement kiln", bold=True)
    screen.say(
        "Its lab measures free lime each hour, and reports over an hour late. The real service predicts it "
        "from ten tags, over OPC UA and MQTT on this machine. No real plant is involved."
    )
    screen.say()
    with tempfile.TemporaryDirectory(prefix="trimtab-demo-") as scratch:
        asyncio.run(_until_interrupted(run_demo(keep or Path(scratch), days, speed, screen)))


async def _until_interrupted(demo: Coroutine[None, None, None]) -> None:
    task = asyncio.create_task(demo)
    for number in (signal.SIGINT, signal.SIGTERM):
        # Only the first counts: a second would cut the tidying up short.
        asyncio.get_running_loop().add_signal_handler(number, lambda: task.cancelling() or task.cancel())
    with suppress(asyncio.CancelledError):
        await task
