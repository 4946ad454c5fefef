"""Runs independent jobs on the local cores or on an existing Dask cluster, with the same results."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar

import click

from trimtab.cli import missing_extra
from trimtab.errors import UserError

if TYPE_CHECKING:
    from distributed import Client

Job = TypeVar("Job")
Result = TypeVar("Result")
CONNECT_SECONDS = 15


@dataclass(frozen=True)
class Workers:
    """A job and its result must pickle, and a job must name no file: a cluster shares no folder with us."""

    cores: int | None = None  # None: all of them
    client: "Client | None" = None

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        results = dict(self.as_completed(work, jobs))
        return [results[index] for index in range(len(jobs))]

    def as_completed(
        self, work: Callable[[Job], Result], jobs: Sequence[Job]
    ) -> Iterator[tuple[int, Result]]:
        """Each job's index and result, as soon as it is done."""
        if self.client is not None:
            from distributed import as_completed

            # Not scattered: the scheduler keeps each job's input, so it can run it again if a worker dies.
            futures = [self.client.submit(_numbered, work, *job, pure=False) for job in enumerate(jobs)]  # type: ignore[no-untyped-call]
            yield from (future.result() for future in as_completed(futures))  # type: ignore[no-untyped-call]
        elif self.cores == 1 or len(jobs) <= 1:
            yield from ((index, work(job)) for index, job in enumerate(jobs))
        else:
            from joblib import Parallel, delayed

            pool = Parallel(self.cores or -1, return_as="generator_unordered", max_nbytes=None)
            yield from pool(delayed(_numbered)(work, *job) for job in enumerate(jobs))


def _numbered(work: Callable[[Job], Result], index: int, job: Job) -> tuple[int, Result]:
    with one_thread():
        return index, work(job)


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums split over threads round differently, and a seed must give the same result on any machine size."""
    import scipy.linalg  # noqa: F401  # its own BLAS must be loaded to be limited
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield


@contextmanager
def workers(cores: int | None = None, cluster: str | None = None) -> Iterator[Workers]:
    if cluster is None:
        yield Workers(cores)
        return
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise missing_extra("--cluster", "cluster", error) from None
    try:
        client = Client(cluster, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise UserError(
            f"--cluster {cluster}: no Dask scheduler answers ({error}). Check the address."
        ) from None
    with client:
        if not client.scheduler_info()["workers"]:
            print(f"Waiting for a worker to join {cluster}.", file=sys.stderr)
        yield Workers(client=client)


def worker_options(command: Callable[..., Result]) -> Callable[..., Result]:
    """Adds --jobs and --cluster to a command, which gets `workers`."""

    @click.option("--jobs", type=click.IntRange(min=1), help="Cores to use.  [default: all]")
    @click.option("--cluster", metavar="ADDRESS", help="Use this Dask scheduler, such as tcp://host:8786.")
    @wraps(command)
    def with_workers(*args: Any, jobs: int | None, cluster: str | None, **kwargs: Any) -> Result:
        with workers(jobs, cluster) as pool:
            return command(*args, workers=pool, **kwargs)

    return with_workers
