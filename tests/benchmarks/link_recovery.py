"""Seconds from a link's fault until its sensor is bad, and from the fault's end until it is good again."""

import statistics
import tempfile
import time
from pathlib import Path

from tests.support.wired_site import SCAN, SENSORS, WiredSite, at_once, outage

LENGTHS = (10.0, 11.1, 12.2)  # seconds; they end at different points in the link's cycle of attempts


def main():
    with tempfile.TemporaryDirectory() as folder, WiredSite(Path(folder)) as site:
        site.start_peers()
        print(f"scan {SCAN} s, timeout 3 s; median (worst) of {len(LENGTHS)} runs")
        for fault in ("restart", "freeze", "cut"):
            runs = {name: [] for name in SENSORS}
            for length in LENGTHS:
                site.wait_for("good")
                begin, end = outage(site, fault, SENSORS)
                begin()
                failed = at_once(lambda name: site.wait_for("bad", [name]), SENSORS)
                time.sleep(max(0, length - max(failed)))
                end()
                resumed = at_once(lambda name: site.wait_for("good", [name]), SENSORS)
                for name, pair in zip(SENSORS, zip(failed, resumed, strict=True), strict=True):
                    runs[name].append(pair)
            for name, pairs in runs.items():
                bad, good = (f"{statistics.median(s):.1f} ({max(s):.1f})" for s in zip(*pairs, strict=True))
                print(f"{fault:8}{name:11} bad after {bad}, good after {good}")


if __name__ == "__main__":
    main()
