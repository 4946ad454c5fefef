"""A running site's stored predictions and labs, as evidence for a report."""

from collections.abc import Sequence

import numpy as np

from trimtab.arrays import Floats
from trimtab.errors import UserError
from trimtab.models.bundle import Bundle
from trimtab.models.lab_windows import LabWindows
from trimtab.site.settings import Site
from trimtab.store.ledger import WITHDRAWN, LabRecord
from trimtab.store.models import live_bundle_path
from trimtab.store.view import StoreView
from trimtab_training.playback import Scans
from trimtab_training.record import LabTable
from trimtab_training.report.evidence import Evidence, LabHistory, inputs_of

_MOST_EVENTS = 1_000_000


def _scans(view: StoreView, sensor: str, start: int | None, end: int | None) -> Scans:
    rows = view.predictions(sensor, start, end)
    numbers: dict[str, int] = {}
    members = np.array([numbers.setdefault(member, len(numbers)) for member in rows["member"]], np.int64)
    times, values, lows, highs = (
        np.ascontiguousarray(rows[name]) for name in ("time", "value", "low", "high")
    )
    return Scans(times, values, lows, highs, rows["quality"].astype(np.int64), members, tuple(numbers))


def _standing_labs(stored: Sequence[LabRecord], trained_on: LabWindows, start: int) -> list[LabRecord]:
    """The bundle's own labs join the site's, so that the baselines have the history that the sensor had."""
    at_site = {lab.sample_time for lab in stored}
    earlier = [
        LabRecord(lab.id, lab.sample_time, lab.result_time, lab.value, "accepted", "bundle")
        for lab in trained_on
        if lab.result_time <= start and lab.sample_time not in at_site
    ]
    standing = [lab for lab in (*earlier, *stored) if lab.status != WITHDRAWN]
    return sorted(standing, key=lambda lab: (lab.result_time, lab.sample_time))


def _tags_at(view: StoreView, sensor: str, labs: Sequence[LabRecord], windows: LabWindows) -> Floats:
    """From a lab's stored window, or else from the scan at its sample time."""
    present = dict(zip(windows.sample_times.tolist(), windows.windows[:, 0], strict=True))
    tags = np.full((len(labs), len(windows.layout.tags)), np.nan)
    for row, lab in enumerate(labs):
        if lab.sample_time in present:
            tags[row] = present[lab.sample_time]
        elif lab.quality is not None and (scan := view.trace(sensor, lab.sample_time)):
            tags[row] = [scan["inputs"].get(name) for name in windows.layout.tags]
    return tags


def site_evidence(site: Site, sensor: str, start: int | None, end: int | None) -> Evidence:
    """Labs are judged against what was really published at their sample times."""
    settings = site.sensor(sensor)
    with StoreView(site.state_dir) as view:
        scans = _scans(view, sensor, start, end)
        if not len(scans.times):
            raise UserError(
                f"{site.state_dir} holds no prediction of {sensor} in that period. Check --from and --to."
            )
        bundle = Bundle.load(live_bundle_path(site, sensor))
        begin, manifest, trained_on = int(scans.times[0]) - 1, bundle.manifest, bundle.read_labs()
        labs = _standing_labs(view.labs(sensor, None, end), trained_on, begin)
        tags = _tags_at(view, sensor, labs, trained_on.joined(view.lab_windows(sensor)))
        events = [event.kind for event in reversed(view.events(sensor, start, end, _MOST_EVENTS))]

    def column(name: str, kind: type) -> np.ndarray:
        return np.array([getattr(lab, name) for lab in labs], kind)

    table = LabTable(
        column("id", str), column("sample_time", int), column("result_time", int), column("value", float)
    )
    strategy = settings.strategy or manifest.strategy
    return Evidence(
        target=sensor,
        strategy=strategy,
        model=manifest.id,
        history=LabHistory(table, manifest.tag_names, tags, begin, np.isfinite(column("quality", float))),
        predicted=column("predicted", float),
        low=column("low", float),
        high=column("high", float),
        quarantined=np.isin(column("status", str), ("quarantined", "rejected")),
        scans=scans,
        inputs=inputs_of(manifest),
        events=events,
        setting={
            "Site": site.name,
            "Mode now": settings.mode,
            "Strategy now": strategy,
            "Model now": manifest.id,
        },
    )
