import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from tests.support.records import mill, with_labs
from tests.support.site import trimtab
from tests.support.waiting import free_port, wait_until
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab_deploy.history_files import write_history
from trimtab_training.fleet.listing import read_listing
from trimtab_training.fleet.run import run_fleet
from trimtab_training.parallel import Workers, workers

LISTING = """
defaults: {strategy: recent-error, block: 100}
sensors:
  sound: {tags: sound/tags.csv, labs: sound/labs.csv, drop: [spare], dead_time: {feed: 6min}}
  shuffled: {tags: shuffled/tags.csv, labs: shuffled/labs.csv}
  misnamed: {tags: sound/tags.csv, labs: sound/labs.csv, drop: nothing}
  missing: {tags: nowhere.csv, labs: sound/labs.csv}
"""


@pytest.fixture(scope="module")
def listing(tmp_path_factory):
    folder, record = tmp_path_factory.mktemp("fleet"), mill(labs=300)
    write_history(record, folder / "sound")
    write_history(
        with_labs(record, np.random.default_rng(0).permutation(record.labs.values)), folder / "shuffled"
    )
    (folder / "fleet.yaml").write_text(LISTING)
    return folder / "fleet.yaml"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A real scheduler and two workers, each in an empty folder of its own."""
    address = f"tcp://127.0.0.1:{(port := free_port())}"
    commands = [
        ["scheduler", "--port", str(port)],
        *[["worker", address, "--nthreads", "1", "--no-nanny"]] * 2,
    ]
    with ExitStack() as stack:
        for command in commands:
            local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            process = subprocess.Popen(
                [Path(sys.executable).with_name("dask"), *command, *local],
                cwd=tmp_path_factory.mktemp("node"),
                stderr=subprocess.DEVNULL,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
        yield address


def files_in(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_failures_rank_first_and_a_rerun_skips_finished_work(listing, tmp_path):
    assert "2 of 4 sensors failed" in trimtab("fleet", listing, "--out", tmp_path, exit_code=1)
    rows = json.loads((tmp_path / "summary.json").read_text())
    assert [(row["sensor"], row["verdict"]) for row in rows] == [
        ("misnamed", "failed"),
        ("missing", "failed"),
        ("shuffled", "do not deploy"),
        ("sound", "deploy"),
    ]
    assert "nowhere.csv" in rows[1]["remarks"][0]
    assert Bundle.load(tmp_path / "sound" / "bundle").manifest.tag_names == ("feed", "speed", "temp")
    (tmp_path / "shuffled" / "report.html").unlink()
    again = run_fleet(read_listing(listing), tmp_path, Workers(1))
    assert [row["skipped"] for row in again] == [False, False, False, True]


def test_changed_data_is_done_again_and_a_named_bundle_is_retrained(tmp_path):
    listing = tmp_path / "fleet.yaml"
    listing.write_text("sensors: {a: {tags: tags.csv, labs: labs.csv, strategy: recent-error}}")
    write_history(mill(labs=200), tmp_path)
    run_fleet(read_listing(listing), tmp_path / "old", Workers(1))
    old = Bundle.load(tmp_path / "old/a/bundle").manifest.id
    listing.write_text(
        "sensors: {a: {tags: tags.csv, labs: labs.csv, strategy: recent-error, bundle: old/a/bundle}}"
    )
    for labs in (260, 320):
        write_history(mill(labs=labs), tmp_path)
        assert not run_fleet(read_listing(listing), tmp_path / "new", Workers(1))[0]["skipped"]
        assert Bundle.load(tmp_path / "new/a/bundle").manifest.parent == old


@pytest.mark.parametrize(("word", "expected"), [("True", True), ("yes", True), ("NO", False)])
def test_a_switch_may_be_spelt_as_yaml_allows(tmp_path, word, expected):
    (tmp_path / "fleet.yaml").write_text(f"sensors: {{a: {{tags: t.csv, labs: l.csv, on_change: {word}}}}}")
    assert read_listing(tmp_path / "fleet.yaml")[0].order().options.on_change == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sensors:\n  a:\n    tgs: x.csv", "line 3.*Did you mean 'tags'"),
        ("sensors:\n  ../a: {tags: x.csv}", "cannot be a name"),
        ("sensors: []", "at least one sensor"),
        ("sensors:\n  a: {on_change: maybe}", "line 2.*on-change is true or false"),
        ("", "a fleet list holds keys"),
    ],
)
def test_a_faulty_list_names_its_line(tmp_path, text, message):
    (tmp_path / "fleet.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        read_listing(tmp_path / "fleet.yaml")


def test_a_cluster_gives_what_local_cores_give_although_a_worker_is_killed(listing, cluster, tmp_path):
    local = run_fleet(read_listing(listing), tmp_path / "local", Workers(1))
    with workers(cluster=cluster) as pool:
        wait_until(lambda: len(pool.client.nthreads()) == 2, 120)
        victim = next(iter(pool.client.nthreads()))

        def die_on_first_job(dask_worker):
            dask_worker.execute = lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL)

        pool.client.run(die_on_first_job, workers=[victim])
        remote = run_fleet(read_listing(listing), tmp_path / "remote", pool)
        assert victim not in pool.client.nthreads()
    assert remote == local
    assert files_in(tmp_path / "remote") == files_in(tmp_path / "local")


@pytest.mark.parametrize(
    "command",
    [
        ("train", "--search", "--strategy", "frozen"),
        ("compare", "--strategy", "frozen", "--strategy", "replay"),
    ],
)
def test_the_search_and_compare_run_on_a_cluster(listing, cluster, tmp_path, command):
    files = "--tags", listing.parent / "sound/tags.csv", "--labs", listing.parent / "sound/labs.csv"
    trimtab(*command, *files, "--out", tmp_path / "local", "--jobs", 1)
    trimtab(*command, *files, "--out", tmp_path / "remote", "--cluster", cluster)
    assert files_in(tmp_path / "remote") == files_in(tmp_path / "local") != {}


def test_a_local_worker_that_dies_costs_only_the_job_that_kills_it(tmp_path):
    def work(job):
        if job == "fatal" or (job == "unlucky" and not (tmp_path / "once").exists()):
            (tmp_path / "once").touch() if job == "unlucky" else None
            os.kill(os.getpid(), signal.SIGKILL)
        return job.upper()

    pool = Workers(2)
    assert pool.map(work, ["a", "unlucky", "b"]) == ["A", "UNLUCKY", "B"]
    assert dict(pool.as_completed(work, ["a", "fatal", "b"], lost="lost")) == {0: "A", 1: "lost", 2: "B"}
