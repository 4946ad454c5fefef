import json
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import click

from trimtab.commands.options import json_option
from trimtab_deploy.rig.parts import run_until_interrupted
from trimtab_deploy.selftest.faults import FAULTS
from trimtab_deploy.selftest.report import headline, render
from trimtab_deploy.selftest.run import Finding, run_selftest


@click.command("selftest")
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default="selftest.html", help="The report."
)
@json_option
def command(out: Path, as_json: bool) -> None:
    """Run faults against a simulated plant, and write a report for the sign-off.

    It starts a service, a PLC and a broker of its own on loopback, and touches no real site.
    The exit code is 1 if a check fails.
    """

    def tell(finding: Finding) -> None:
        result = click.style("passed", fg="green") if finding.passed else click.style("FAILED", fg="red")
        click.echo(f"{result}  {finding.fault:<{max(map(len, FAULTS))}}  {finding.seen}", err=as_json)

    out.parent.mkdir(parents=True, exist_ok=True)
    click.echo("Playing faults against a simulated kiln, on loopback. This takes a minute or two.", err=True)
    with tempfile.TemporaryDirectory(prefix="trimtab-selftest-") as folder:
        result = run_until_interrupted(run_selftest(Path(folder), tell))
    if result is None:
        raise click.Abort
    findings, log = result
    out.write_text(render(findings, log), "utf-8")
    passed = all(finding.passed for finding in findings)
    if as_json:
        click.echo(json.dumps({"passed": passed, "report": str(out), "checks": list(map(asdict, findings))}))
    else:
        click.echo(f"{headline(findings)} Report: {out}")
    sys.exit(0 if passed else 1)
