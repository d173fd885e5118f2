"""Running tasks on an existing Dask cluster."""

import logging
import time
import uuid
import warnings
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

import mlcli
from mlcli.errors import InputError, MlcliError
from mlcli.experiment.training import Workload
from mlcli.parallel import cores, stop_if_cancelled

_CONNECT_SECONDS = 3
_WORKERLESS_SECONDS = 20


class _Holder(WorkerPlugin):
    """Carries the data. The scheduler hands it to each worker once, late and restarted ones too."""

    def __init__(self, workload: Workload) -> None:
        self.workload, self.version = workload, mlcli.__version__


def _run_task(holder_name: str, job: Callable[[Workload, Any], Any], task: Any) -> Any:
    holder: Any = get_worker().plugins[holder_name]
    if holder.version != mlcli.__version__:
        raise MlcliError(
            f"A worker has mlcli {mlcli.__version__}, not {holder.version}. Install the same on all."
        )
    with cores(1):  # Dask gives each task one thread
        return job(holder.workload, task)


@dataclass(frozen=True)
class Cluster:
    client: Any
    holder_name: str

    def run(
        self, job: Callable[[Workload, Any], Any], tasks: Sequence[Any], done: Callable[[int, Any], None]
    ) -> None:
        submit = self.client.submit
        futures = {
            submit(_run_task, self.holder_name, job, task, pure=False): at for at, task in enumerate(tasks)
        }
        last_seen = time.monotonic()
        while futures:
            stop_if_cancelled()
            for future in [future for future in futures if future.done()]:
                done(futures.pop(future), future.result())
            if time.monotonic() - last_seen > 1 and self.client.nthreads():
                last_seen = time.monotonic()
            if time.monotonic() - last_seen > _WORKERLESS_SECONDS:
                raise MlcliError("The Dask cluster has lost all its workers. Start some, and run this again.")
            time.sleep(0.01)


@contextmanager
def connect(workload: Workload, address: str) -> Iterator[Cluster]:
    logging.getLogger("distributed").setLevel(
        logging.CRITICAL
    )  # it logs tracebacks of errors that we explain
    warnings.filterwarnings("ignore", "Sending large graph")
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler` and give its address, "
            "such as tcp://127.0.0.1:8786, or leave --scheduler out."
        ) from error
    holder_name = f"mlcli-{uuid.uuid4().hex}"
    try:
        try:
            client.wait_for_workers(1, timeout=2 * _CONNECT_SECONDS)
        except TimeoutError:
            raise MlcliError(
                f"The scheduler has no workers. Start some with `dask worker {address}`."
            ) from None
        client.register_plugin(_Holder(workload), name=holder_name)
        yield Cluster(client, holder_name)
    except ImportError as error:
        raise MlcliError(f"The cluster cannot run mlcli ({error}). Install it on every worker.") from error
    except (OSError, CancelledError, KilledWorker) as error:
        raise MlcliError(
            f"The Dask cluster at {address} failed: {error}. Mend it, and run this again."
        ) from error
    finally:
        with suppress(Exception):
            client.unregister_worker_plugin(holder_name)
        with suppress(Exception):
            client.close(timeout=1)
