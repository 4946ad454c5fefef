import json
import re
import signal
import subprocess
import sys
import urllib.request
from pathlib import Path

import psutil

TRIMTAB = Path(sys.executable).with_name("trimtab")
CHART_LINE = re.compile(r" +\d+ \d\d:00 +\d\.\d\d +\d\.\d\d +m\d+ ")


def test_the_prediction_follows_the_labs_and_an_old_member_returns_after_the_revision(run, tmp_path):
    output = run(TRIMTAB, "demo", "--days", "32", "--speed", "1000", "--keep", tmp_path)
    before, after = output.split("Revision: ")
    assert "simulated" in before.splitlines()[0]
    assert "retrained from the queue" in before
    assert "Old member" in after
    error, last_lab = map(float, re.findall(r"\d\.\d\d", output.partition("Mean error")[2]))
    assert error < 0.7 * last_lab
    assert {"tags.csv", "labs.csv", "site.yaml"} <= {file.name for file in tmp_path.iterdir()}
    assert "not empty" in run(TRIMTAB, "demo", "--keep", tmp_path, code=1)


def test_it_can_be_looked_at_while_it_runs_and_ctrl_c_leaves_nothing_behind(run):
    with psutil.Popen([TRIMTAB, "demo"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as demo:
        try:
            opening = ""
            while len(CHART_LINE.findall(opening)) < 4:
                line = demo.stdout.readline()
                assert line, demo.stderr.read()
                opening += line
            site = Path(re.search(r"trimtab status (.+)", opening)[1])
            status = json.loads(run(TRIMTAB, "status", site, "--json"))
            assert status["problems"] == []
            assert status["sensors"]["free_lime"]["strategy"] == "recent-error"
            assert status["sensors"]["free_lime"]["missed_scans"] == 0
            assert status["sensors"]["free_lime"]["writes"]["ok"]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with direct.open(re.search(r"http://\S+", opening)[0], timeout=60) as page:
                assert b"free_lime" in page.read()
            assert {connection.laddr.ip for connection in demo.net_connections()} == {"127.0.0.1"}
            demo.send_signal(signal.SIGINT)
            ending, errors = demo.communicate(timeout=60)
        finally:
            if demo.poll() is None:
                demo.kill()
    assert (demo.returncode, errors) == (0, "")
    assert "Mean error" in ending
    assert not site.parent.exists()
