from pathlib import Path
from typing import Any

import click

from trimtab.commands.options import json_option
from trimtab.commands.site_options import cell, echo_json, echo_table, site_argument
from trimtab.service.client import ask

DETAILED_UP_TO = 5  # sensors; more get a line each


@click.command()
@site_argument
@click.option("--sensor", metavar="NAME", help="Show only this sensor, in full.")
@json_option
def command(site: Path, sensor: str | None, as_json: bool) -> None:
    """Say what each sensor is doing, and why. Exits with 3 if the service is not running."""
    status = ask(site, "status", sensor=sensor)
    if as_json:
        echo_json(status)
        return
    click.echo(f"{status['site']}: online since {status['started']}, trimtab {status['version']}")
    for problem in status["problems"]:
        click.echo(f"  ! {cell(problem)}")
    for name, link in status["links"].items():
        dropped = "".join(f"; dropped {count} ({cause})" for cause, count in link["dropped"].items())
        click.echo(f"  link {name}: {link['state']}, {link['address']}{dropped}")
    if len(status["sensors"]) > DETAILED_UP_TO:
        _overview(status["sensors"])
    else:
        for name, details in status["sensors"].items():
            _sensor(name, details)
    for name, controller in status["controllers"].items():
        click.echo(f"\n{name}: controller")
        for key, value in controller.items():
            click.echo(f"  {key}: {cell(value)}")


def _overview(sensors: dict[str, Any]) -> None:
    rows = []
    for name, sensor in sensors.items():
        latest = sensor["prediction"] or {"value": None, "quality": None, "reasons": []}
        due = "due" if sensor["retrain"]["due"] else None
        rows.append(
            (name, sensor["mode"], latest["value"], latest["quality"], due, ", ".join(latest["reasons"]))
        )
    click.echo()
    echo_table(("sensor", "mode", "value", "quality", "retraining", "reasons"), rows)


def _sensor(name: str, sensor: dict[str, Any]) -> None:
    click.echo(f"\n{name}: {_prediction(sensor['prediction'])}")
    for label, text in _facts(sensor).items():
        if text:
            click.echo(f"  {label:<11}{cell(text)}")
    rows = [(t["name"], t["value"], t["low"], t["high"], t["fault"] or t["state"]) for t in sensor["inputs"]]
    echo_table(("input", "value", "low", "high", "state"), rows, indent="  ")


def _prediction(latest: dict[str, Any] | None) -> str:
    if latest is None:
        return "no scan yet"
    reasons = f" ({cell(', '.join(latest['reasons']))})" if latest["reasons"] else ""
    if latest["value"] is None:
        return f"{latest['quality']}{reasons} at {latest['time']}"
    band = f"{cell(latest['low'])} to {cell(latest['high'])}"
    return f"{cell(latest['value'])} [{band}], {latest['quality']}{reasons} at {latest['time']}"


def _facts(sensor: dict[str, Any]) -> dict[str, str | None]:
    model, candidate, queue = sensor["model"], sensor["candidate"], sensor["queue"]
    lab, writes, retrain = sensor["labs"]["last"], sensor["writes"], sensor["retrain"]
    member = (sensor["prediction"] or {}).get("member")
    return {
        "mode": f"{sensor['mode']}, scan {sensor['scan']}; {sensor['scans']} made, {sensor['missed_scans']} missed",
        "writes": writes and f"{writes['error'] or 'accepted'}; {writes['failed']} failed so far",
        "model": f"{model['id']}, {sensor['strategy']}; member {cell(member)}, bias {cell(sensor['bias'])}",
        "flagged": model["flagged"],
        "candidate": candidate
        and (
            f"{candidate['id']}: {cell(candidate['value'])}; error {cell(candidate['error'])} against the live "
            f"model's {cell(candidate['live_error'])}, on {candidate['labs']} labs"
        ),
        "last lab": f"{cell(lab['value'])}, sampled {lab['sample_time']}, {lab['status']}"
        if lab
        else "none yet",
        "queue": f"{queue['size']} of {queue['capacity']} labs, {queue['dropped']} dropped",
        "retraining": f"due: {retrain['reason']}" if retrain["due"] else "not due",
    }
