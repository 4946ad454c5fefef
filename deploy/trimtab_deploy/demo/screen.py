"""What the demo prints: a strip chart that runs down the terminal, with notes between its lines."""

import shutil
import sys
import textwrap
from typing import Any

import click

from trimtab.times import DAY, HOUR

SCALE = (0.5, 3.5)  # % free lime
_HEADING_EVERY = 40  # lines
_COLUMNS = f"{'day':>4} {'time':5} {'predicted':>9} {'lab':>5}  {'member':6}  {'slag':>4}  "
_QUALITY_COLOURS = {"good": "cyan", "uncertain": "yellow", "bad": "red"}


class Screen:
    def __init__(self) -> None:
        self._width = min(max(shutil.get_terminal_size().columns, 70), 110) - 1
        self._cells = self._width - len(_COLUMNS)
        self._lines = 0
        plain = "utf" not in sys.stdout.encoding.lower()
        self._prediction, self._lab, self._band, self._note = "*o->" if plain else "●○─▸"

    def say(self, text: str = "", **style: Any) -> None:
        click.secho(textwrap.fill(text, self._width), **style)

    def address(self, label: str, address: str) -> None:
        click.echo(f"  {label:<12} {address}")

    def note(self, text: str, colour: str | None = None) -> None:
        wrapped = textwrap.fill(text, self._width, initial_indent=f"{self._note} ", subsequent_indent="  ")
        click.secho(wrapped, fg=colour, bold=colour is not None)

    def legend(self) -> None:
        prediction, lab = click.style(self._prediction, fg="cyan"), click.style(self._lab, fg="magenta")
        click.echo(
            f"{prediction} prediction   {self._band * 3} its 90% band   {lab} the lab, which came later"
        )

    def line(self, elapsed: int, prediction: dict[str, Any], lab: float | None, slag: float) -> None:
        if self._lines % _HEADING_EVERY == 0:
            left, right = map(str, SCALE)
            click.secho(f"{_COLUMNS}{left}{'free lime, %':^{self._cells - 6}}{right}", bold=True)
        self._lines += 1
        strip = [" "] * self._cells
        value = prediction["value"]
        if value is not None:
            for cell in range(self._cell(prediction["low"]), self._cell(prediction["high"]) + 1):
                strip[cell] = self._band
        if lab is not None:
            strip[self._cell(lab)] = click.style(self._lab, fg="magenta")
        if value is not None:
            strip[self._cell(value)] = click.style(
                self._prediction, fg=_QUALITY_COLOURS[prediction["quality"]]
            )
        click.echo(
            f"{elapsed // DAY + 1:>4} {elapsed % DAY // HOUR:02}:00 {_figure(value):>9} {_figure(lab):>5}  "
            f"{prediction['member'] or '':6}  {slag:>4.0%}  {''.join(strip).rstrip()}"
        )

    def _cell(self, value: float) -> int:
        share = (value - SCALE[0]) / (SCALE[1] - SCALE[0])
        return round(min(max(share, 0.0), 1.0) * (self._cells - 1))


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"
