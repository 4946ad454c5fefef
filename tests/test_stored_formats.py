"""What users stored with any release opens whole in this one."""

import json
import shutil

import numpy as np
import pytest

from tests.support.mosquitto import Mosquitto
from tests.support.records import mill
from tests.support.site import serving, write_site
from tests.support.stored_formats import FIXTURES, LABS, LEARNERS, QUEUED, predictions
from trimtab.models.bundle import VERSION, Bundle
from trimtab.models.lab_windows import QUEUE_VERSION, read_queue
from trimtab.store.database import FORMAT
from trimtab_training.train import retrain

each_bundle_version = pytest.mark.parametrize("version", range(1, VERSION + 1))
each_learner = pytest.mark.parametrize("strategy", LEARNERS)


@each_bundle_version
@each_learner
def test_a_bundle_predicts_as_it_did_and_learns_on(version, strategy):
    expected = json.loads((FIXTURES / f"sensor-{version}/expected.json").read_text())[strategy]
    values = predictions(Bundle.load(FIXTURES / f"sensor-{version}" / strategy), 60)
    assert values[: len(expected)] == pytest.approx(expected, abs=1e-6)
    assert np.isfinite(values).all()


@each_bundle_version
@each_learner
@pytest.mark.parametrize("queue_version", range(1, QUEUE_VERSION + 1))
def test_a_bundle_retrains_from_a_queue_export(version, strategy, queue_version):
    bundle = Bundle.load(FIXTURES / f"sensor-{version}" / strategy)
    queue = read_queue(FIXTURES / f"queue-{queue_version}.npz")
    assert queue.values == pytest.approx(mill().labs.values[LABS : LABS + QUEUED])
    assert retrain(bundle, queue).manifest.known_until == queue.result_times[-1]


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
async def test_a_gateway_runs_on_from_its_state(tmp_path, version):
    shutil.copytree(FIXTURES / f"state-{version}", tmp_path / "state")
    expected = json.loads((tmp_path / "state" / "expected.json").read_text())
    (tmp_path / "seed").mkdir()  # empty: only the installed bundle can serve
    with Mosquitto(tmp_path) as broker:
        async with serving(write_site(tmp_path, broker.port), expected["time"]) as rig:
            assert rig.status()["bias"] == pytest.approx(expected["bias"], abs=1e-9) != 0
            assert rig.status()["queue"]["size"] == expected["queue"]
            assert (await rig.play(15))[-1]["quality"] == "good"
            assert rig.status()["queue"]["size"] > expected["queue"]
            assert "withdrawn" in [lab.status for lab in await rig.stored("labs")]
