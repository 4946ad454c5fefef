"""Retrains a running sensor from its own queue."""

import tempfile
from pathlib import Path

from trimtab.models.bundle import Bundle
from trimtab.models.lab_windows import read_queue
from trimtab.service.client import ask, install_model
from trimtab.site.load import load_site
from trimtab.store.export import export_queue
from trimtab_training.train import retrain


def retrain_sensor(site: Path, sensor: str, shadow: bool) -> Bundle:
    """What `queue export`, `retrain` and `model install` do. With `shadow`, the result is the candidate."""
    live = Bundle.load(Path(ask(site, "status")["sensors"][sensor]["model"]["path"]))
    with tempfile.TemporaryDirectory(prefix="trimtab-retraining-") as scratch:
        queue, folder = Path(scratch, "queue"), Path(scratch, "bundle")
        export_queue(load_site(site), sensor, queue)
        bundle = retrain(live, read_queue(queue))
        bundle.save(folder)
        install_model(site, sensor, folder, shadow)
    return bundle
