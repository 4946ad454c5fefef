import json
import sys
from pathlib import Path

from trimtab_deploy.kiln import Kiln
from trimtab_deploy.selftest.bench import open_bench
from trimtab_deploy.selftest.faults import FAULTS
from trimtab_deploy.selftest.report import render
from trimtab_deploy.selftest.run import SCAN, play_fault

TRIMTAB = Path(sys.executable).with_name("trimtab")


def test_every_check_passes_and_is_in_the_report(run, tmp_path):
    report = tmp_path / "new/sign-off.html"
    result = json.loads(run(TRIMTAB, "selftest", "--json", "--out", report).splitlines()[0])
    assert [check["fault"] for check in result["checks"] if check["passed"]] == list(FAULTS)
    assert f"All {len(FAULTS)} checks passed" in report.read_text()


async def test_a_check_fails_when_the_right_behaviour_is_not_seen(tmp_path):
    async def goes_on_accepting(accept):
        pass

    async with open_bench(tmp_path, Kiln(), SCAN) as bench:
        bench.plc.accept_values = goes_on_accepting
        finding = await play_fault(bench, "The PLC refuses writes")
    assert (finding.passed, finding.seen) == (False, "The heartbeat went on.")
    page = render([finding], "<script>")
    assert "1 of 1 checks failed" in page
    assert "<script>" not in page
