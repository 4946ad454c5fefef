"""The self-test's report, to print and sign."""

import os
import platform
from importlib.metadata import version

from trimtab import __version__
from trimtab.page import markup
from trimtab.service.clock import Clock
from trimtab.times import SECOND, format_duration, format_time
from trimtab_deploy.selftest.run import SCAN, Finding

SCOPE = (
    "The real service ran on this machine against a simulated kiln, an embedded OPC UA server and an "
    "embedded MQTT broker, unencrypted, on loopback. This says nothing of the plant's own PLC, broker, "
    "network or site file, of the systemd units, or of a model's accuracy. Times are reported, not judged."
)


def headline(findings: list[Finding]) -> str:
    failed = sum(not finding.passed for finding in findings)
    return f"{failed} of {len(findings)} checks failed." if failed else f"All {len(findings)} checks passed."


def render(findings: list[Finding], log: str) -> str:
    machine = {
        "Time": format_time(Clock().now() // SECOND * SECOND),
        "Host": platform.node(),
        "System": f"{platform.platform()}, {os.cpu_count()} cores",
        "trimtab": __version__,
        "Python": platform.python_version(),
        **{library: version(library) for library in ("onnxruntime", "asyncua", "paho-mqtt")},
        "Scan": format_duration(SCAN),
    }
    rows = [
        (each.fault, each.expected, each.seen, "passed" if each.passed else "FAILED") for each in findings
    ]
    passed = all(finding.passed for finding in findings)
    return markup.document(
        "trimtab self-test",
        markup.tag("h1", "trimtab self-test"),
        markup.banner(headline(findings), SCOPE, level="ok" if passed else "alarm"),
        markup.facts(machine),
        markup.section("Checks", markup.table(("Fault", "Right behaviour", "Seen", "Result"), rows)),
        markup.section("Sign-off", markup.facts(dict.fromkeys(("Name", "Date", "Signature"), "_" * 24))),
        markup.section("The service's log", markup.tag("pre", log, style="white-space: pre-wrap")),
    )
