"""Runs independent jobs on the local cores or on an existing Dask cluster, with the same results."""

import sys
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import AbstractContextManager, contextmanager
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
AHEAD = 2  # jobs handed out for each worker, so that none waits for its next


@dataclass(frozen=True)
class Workers:
    """A job and its result must pickle, and a job must name no file: a cluster shares no folder with us."""

    cores: int | None = None  # None: all of them
    client: "Client | None" = None

    def map(self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> list[Result]:
        results = dict(self.as_completed(work, jobs))
        return [results[index] for index in range(len(jobs))]

    def as_completed(
        self, work: Callable[[Job], Result], jobs: Sequence[Job], lost: Result | None = None
    ) -> Iterator[tuple[int, Result]]:
        """Each job's index and result, as soon as it is done. A job is fetched from `jobs` only when it is next.

        If a worker dies, its jobs are run again, one at a time. A job that kills its worker then too gives
        `lost`, or else an error.
        """
        if self.client is None and (self.cores == 1 or len(jobs) <= 1):
            yield from ((index, work(jobs[index])) for index in range(len(jobs)))
            return
        waiting, suspects = deque(range(len(jobs))), set[int]()
        running: dict[Future[Result], int] = {}
        while waiting or running:
            room = 1 if suspects else AHEAD * self._count()
            while waiting and len(running) < room:
                index = waiting.popleft()
                running[self._submit(work, jobs[index])] = index
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index = running.pop(future)
                if not _worker_died(future.exception()):
                    yield index, future.result()
                elif index not in suspects:
                    suspects.add(index)
                    waiting.appendleft(index)
                    continue
                elif lost is None:
                    raise UserError(
                        "A worker died twice on one job, most likely for lack of memory. Try --jobs 1."
                    )
                else:
                    yield index, lost
                suspects.discard(index)

    def _count(self) -> int:
        if self.client is not None:
            return max(sum(self.client.nthreads().values()), 1)  # type: ignore[no-untyped-call]
        from joblib import cpu_count

        return int(self.cores or cpu_count())

    def _submit(self, work: Callable[[Job], Result], job: Job) -> Future[Result]:
        from joblib.externals.loky import get_reusable_executor

        executor: Executor = (
            get_reusable_executor(self._count())  # a new one, if a worker has died
            if self.client is None
            else self.client.get_executor(pure=False)  # type: ignore[no-untyped-call]
        )
        with warnings.catch_warnings():
            # Dask would have large jobs scattered, but only a job that its scheduler holds outlives a worker.
            warnings.filterwarnings("ignore", "Sending large graph")
            return executor.submit(_on_worker, work, job)


def _worker_died(error: BaseException | None) -> bool:
    return isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"


def _on_worker(work: Callable[[Job], Result], job: Job) -> Result:
    one_thread()  # and not undone: other jobs may be running in this process
    return work(job)


def one_thread() -> AbstractContextManager[object]:
    """Sums split over threads round differently, and a seed must give the same result on any machine size.

    Takes effect at once; as a context manager, it is undone at the end.
    """
    import scipy.linalg  # noqa: F401  # its own BLAS must be loaded to be limited
    from threadpoolctl import threadpool_limits

    limits: AbstractContextManager[object] = threadpool_limits(1)
    return limits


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
