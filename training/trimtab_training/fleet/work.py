"""One sensor's share of a fleet: data in, files out, so that it can run where our folders are not."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

from trimtab.errors import UserError
from trimtab.files import Notes
from trimtab.models.bundle import Bundle, LabsInMemory
from trimtab_training.backtest import run_backtest
from trimtab_training.fleet.listing import Order
from trimtab_training.limit import Limit
from trimtab_training.options import Options
from trimtab_training.record import Record
from trimtab_training.report import write_results
from trimtab_training.train import retrain_on, train


@dataclass(frozen=True)
class Job:
    record: Record
    options: Options
    limit: Limit | None
    bundle: Bundle | None
    notes: list[str]


@dataclass(frozen=True)
class Result:
    files: dict[str, bytes] = field(default_factory=dict)  # by their paths in the sensor's folder
    error: str | None = None


def failure(error: Exception) -> Result:
    if isinstance(error, OSError):
        return Result(error=f"{error.filename}: {error.strerror}")
    return Result(error=str(error) if isinstance(error, UserError) else f"A fault in trimtab: {error!r}")


def pack(order: Order) -> Job | Result:
    try:
        notes = Notes()
        record, bundle = order.files.read(notes), None
        if order.bundle:
            bundle = Bundle.load(order.bundle)
            bundle = replace(bundle, read_labs=LabsInMemory(bundle.read_labs()))
        return Job(record, order.options, order.limit, bundle, notes.lines())
    except Exception as error:  # one sensor's failure must not stop the rest
        return failure(error)


def work(job: Job | Result) -> Result:
    if isinstance(job, Result):
        return job
    try:
        with tempfile.TemporaryDirectory() as name:
            folder, notes = Path(name), list(job.notes)
            write_results(run_backtest(job.record, job.options, notes.append), folder, job.limit, notes)
            everything = replace(job.options, until=None)
            bundle = (
                retrain_on(job.bundle, job.record, everything)
                if job.bundle
                else train(job.record, everything)
            )
            bundle.save(folder / "bundle")
            paths = sorted(path for path in folder.rglob("*") if path.is_file())
            return Result({path.relative_to(folder).as_posix(): path.read_bytes() for path in paths})
    except Exception as error:  # one sensor's failure must not stop the rest
        return failure(error)
