"""Trains and backtests a fleet, skips what is already done, and ranks the sensors by need of attention."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trimtab.errors import UserError
from trimtab.models.package import write_durably
from trimtab_training.fleet.listing import Entry, Order
from trimtab_training.fleet.work import Job, Result, failure, pack, work
from trimtab_training.parallel import Workers
from trimtab_training.progress import progress

Row = dict[str, Any]
FINISHED = "fingerprint.txt"  # written last, so a folder that has it is whole
URGENCY = ("failed", "do not deploy", "shadow first", "deploy")
LOST = Result(error="Its worker died twice, most likely for lack of memory.")


@dataclass(frozen=True)
class _Jobs(Sequence[Job | Result]):
    """Reads a sensor's files only when its turn comes: a fleet's records need not fit in memory together."""

    orders: list[Order]

    def __len__(self) -> int:
        return len(self.orders)

    def __getitem__(self, index: Any) -> Any:
        return pack(self.orders[index])


def run_fleet(entries: Sequence[Entry], out: Path, workers: Workers) -> list[Row]:
    rows, pending = [], []
    for entry in entries:
        try:
            order = entry.order()
            fingerprint = entry.fingerprint(order)
        except (UserError, OSError) as error:
            rows.append(_failed(entry.name, failure(error)))
            continue
        if _is_finished(out / entry.name, fingerprint):
            rows.append(_row(entry.name, out, skipped=True))
        else:
            pending.append((entry.name, order, fingerprint))
    results = workers.as_completed(work, _Jobs([order for _, order, _ in pending]), LOST)
    for index, result in progress(results, "Fleet", "sensor", len(pending)):
        name, _, fingerprint = pending[index]
        if result.error is None:
            _store(out / name, result.files, fingerprint)
        rows.append(_row(name, out, skipped=False) if result.error is None else _failed(name, result))
    return sorted(
        rows, key=lambda row: (URGENCY.index(row["verdict"]), row["least_gain"] or 0, row["sensor"])
    )


def _is_finished(folder: Path, fingerprint: str) -> bool:
    if not (folder / FINISHED).is_file():
        return False
    found, *names = (folder / FINISHED).read_text().splitlines()
    return found == fingerprint and all((folder / name).is_file() for name in names)


def _store(folder: Path, files: dict[str, bytes], fingerprint: str) -> None:
    (folder / FINISHED).unlink(missing_ok=True)
    for name, data in {**files, FINISHED: "\n".join([fingerprint, *files]).encode()}.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        write_durably(folder / name, data)


def _row(name: str, out: Path, skipped: bool) -> Row:
    summary = json.loads((out / name / "summary.json").read_bytes())
    return {
        "sensor": name,
        "verdict": summary["verdict"],
        "mae": summary["mae"],
        "gain": summary["gain"]["value"],
        "least_gain": summary["gain"]["low"],
        "remarks": summary["warnings"] + (summary["reasons"] if summary["verdict"] != "deploy" else []),
        "skipped": skipped,
    }


def _failed(name: str, result: Result) -> Row:
    unknown = dict.fromkeys(("mae", "gain", "least_gain"))
    return {"sensor": name, "verdict": "failed", **unknown, "remarks": [result.error], "skipped": False}
