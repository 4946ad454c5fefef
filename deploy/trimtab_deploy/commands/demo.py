import tempfile
from pathlib import Path

import amqtt  # noqa: F401  (so that a missing extra is reported before anything starts)
import click

from trimtab.errors import UserError
from trimtab_deploy.demo.screen import Screen
from trimtab_deploy.rig.parts import run_until_interrupted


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
    screen = Screen()
    screen.say("trimtab demo: a simulated cement kiln", bold=True)
    screen.say(
        "Its lab measures free lime each hour, and reports over an hour late. The real service predicts it "
        "from ten tags, over OPC UA and MQTT on this machine. No real plant is involved."
    )
    screen.say()
    from trimtab_deploy.demo.run import run_demo

    with tempfile.TemporaryDirectory(prefix="trimtab-demo-") as scratch:
        run_until_interrupted(run_demo(keep or Path(scratch), days, speed, screen))
