"""Writes a sensor's retraining queue to a file that can travel."""

from pathlib import Path

from trimtab.errors import UserError
from trimtab.models.lab_windows import write_queue
from trimtab.site.settings import Site
from trimtab.store.view import StoreView


def export_queue(site: Site, sensor: str, out: Path) -> int:
    """Returns how many labs were written."""
    if out.resolve().parent == site.state_dir.resolve() and out.name.startswith(("state.db", "scans.db")):
        raise UserError(f"{out} is the service's own file. Give --out another name.")
    if not out.absolute().parent.is_dir() or out.is_dir():
        raise UserError(f"{out}: give --out a file's name, in a folder that exists.")
    with StoreView(site.state_dir) as view:
        labs = view.lab_windows(sensor)
    write_queue(out, labs)
    return len(labs)
