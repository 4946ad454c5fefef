import logging
import sys
from collections import Counter
from pathlib import Path

import click

from trimtab.commands.options import DURATION, json_option
from trimtab.commands.site_options import cell, echo_json, site_argument

ALL_SHOWN_UP_TO = 60  # findings; past that, only what needs attention
COLOURS = {"ok": None, "warning": "yellow", "fault": "red"}


@click.command()
@site_argument
@click.option(
    "--wait", type=DURATION, default="10s", help="The longest wait for a message from each MQTT tag."
)
@click.option(
    "--ask-births", is_flag=True, help="Ask Sparkplug nodes for their values. This sends a command."
)
@json_option
def command(site: Path, wait: int, ask_births: bool, as_json: bool) -> None:
    """Test a site without writing: its file, bundles, links, tags, types, write access and clocks.

    Each live value is compared with its training range. Exits with 1 if there is a fault.
    """
    from trimtab.commission.preflight import preflight
    from trimtab.site.load import load_site

    logging.getLogger("trimtab.links").setLevel(logging.ERROR)  # the findings say it all
    findings = preflight(load_site(site), wait, ask_births)
    counts = Counter(finding.level for finding in findings)
    if as_json:
        echo_json({"passed": not counts["fault"], "findings": [finding._asdict() for finding in findings]})
    else:
        for level, subject, text in findings:
            if level != "ok" or len(findings) <= ALL_SHOWN_UP_TO:
                click.secho(f"{level:<8}{cell(subject)}: {cell(text)}", fg=COLOURS[level])
        verdict = "Not ready" if counts["fault"] else "Ready"
        click.echo(
            f"\n{verdict}. Faults: {counts['fault']}, warnings: {counts['warning']}, ok: {counts['ok']}."
        )
    sys.exit(1 if counts["fault"] else 0)
