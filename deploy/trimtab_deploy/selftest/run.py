"""Plays the faults in turn. One passes if the service behaves rightly and is good again afterwards."""

import asyncio
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from trimtab.errors import UserError
from trimtab.times import SECOND
from trimtab_deploy.kiln import Kiln
from trimtab_deploy.rig.parts import PATIENCE
from trimtab_deploy.selftest.bench import Bench, open_bench
from trimtab_deploy.selftest.faults import FAULTS, WrongBehaviour

SCAN = SECOND // 10


@dataclass(frozen=True)
class Finding:
    fault: str
    expected: str
    passed: bool
    seen: str


async def play_fault(bench: Bench, name: str) -> Finding:
    fault = FAULTS[name]
    expected = inspect.getdoc(fault) or ""
    try:
        await bench.until_good()
        async with asyncio.timeout(5 * PATIENCE):  # a fault has several waits of its own
            seen = await fault(bench)
        await bench.until_good()
    except (WrongBehaviour, TimeoutError, UserError) as error:
        return Finding(name, expected, False, str(error) or "No answer came in time.")
    return Finding(name, expected, True, seen)


async def run_selftest(folder: Path, tell: Callable[[Finding], None]) -> tuple[list[Finding], str]:
    """Returns the findings and the service's log."""
    findings = []
    async with open_bench(folder, Kiln(revision_every=None), SCAN) as bench:
        for name in FAULTS:
            if bench.service.process.poll() is None:
                findings.append(await play_fault(bench, name))
            else:
                findings.append(Finding(name, "", False, "Not played: the service had ended. See its log."))
            tell(findings[-1])
    return findings, bench.service.log.read_text("utf-8", errors="replace")
