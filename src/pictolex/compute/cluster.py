"""Work spread over Dask distributed. Workers are sent their inputs, and write nothing of ours."""

import time
import uuid
import warnings
import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, wait
from contextlib import contextmanager
from functools import partial
from typing import Any

from distributed import Client, KilledWorker

from pictolex.compute.machines import Machines, Recipe, is_worker, running_on
from pictolex.compute.threads import in_background, use_one_thread
from pictolex.core.errors import InputError
from pictolex.core.progress import log

# In seconds: for the scheduler to answer, for a first worker, for another after the last was lost, and between counts.
CONNECT_WAIT, FIRST_WORKER_WAIT, NEW_WORKER_WAIT, COUNT_EVERY = 5, 5, 120, 1

# A search's targets are large by design. Scattered, as Dask advises, they would be lost with the worker that held them.
warnings.filterwarnings("ignore", "Sending large graph")


@contextmanager
def connected(address: str, device: str | None) -> Iterator[DaskCluster]:
    advice = "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
    if not isinstance(address, str) or not address.strip():  # Dask would pick a cluster of its own
        raise InputError(f"`cluster` has no address. {advice}")
    try:
        client = _client_of(address.strip())
    except Exception as error:  # each transport raises its own kinds
        raise InputError(
            f"`cluster={address}`: no Dask scheduler answers there ({str(error) or 'timed out'}). {advice}"
        ) from error
    with client:
        cluster = DaskCluster(client, address, device)
        cluster.check()
        yield cluster
        log.info("Ran %s tasks on the cluster at %s", f"{cluster.tasks_done:,}", address)


def _client_of(address: str) -> Client:
    """Dask's timeout does not cover a server that accepts and then says nothing, as its own dashboard does."""
    connect = partial(Client, address, timeout=CONNECT_WAIT, set_as_default=False, name="pictolex")
    return in_background(connect).result(CONNECT_WAIT + 1)


class DaskCluster:
    """When a worker is lost, the scheduler gives its tasks to another."""

    def __init__(self, client: Client, address: str, device: str | None) -> None:
        self._client, self._address, self._device = client, address, device
        self._sent: weakref.WeakKeyDictionary[Recipe[Any], Any] = weakref.WeakKeyDictionary()
        self._threads, self._counted, self.tasks_done = 0, -float("inf"), 0

    def check(self) -> None:
        """Fail now, rather than after the inputs are read."""
        with self._faults_named():
            try:
                self._client.wait_for_workers(1, timeout=FIRST_WORKER_WAIT)
            except TimeoutError:
                raise self._error(f"it has no workers. Start some with `dask worker {self._address}`") from None
            found: Any = self._client.get_versions(packages=["pictolex"])
        ours = found["client"]["packages"]["pictolex"]
        for machine, versions in {"the scheduler": found["scheduler"], **found["workers"]}.items():
            if (version := versions["packages"].get("pictolex")) != ours:
                theirs = f"pictolex {version}" if version else "no pictolex"
                raise self._error(f"{machine} has {theirs}. Install pictolex {ours} there")
        list(self.map(bool, Recipe(bool), [()]))  # a worker must find its device to run anything

    def thread_count(self) -> int:
        if time.monotonic() > self._counted + COUNT_EVERY:
            with self._faults_named():
                self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._threads

    def map[Result](
        self, work: Callable[..., Result], tool: Recipe[Any], items: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        if tool not in self._sent:
            self._sent[tool] = self._submit("recipe", partial(Recipe, *tool.parts))
        pending: deque[Any] = deque()
        for item in items:
            pending.append(self._submit(work.__name__, partial(_on_worker, self._device, work, item), self._sent[tool]))
            while len(pending) > 3 * self.thread_count():
                yield self._result(pending.popleft())
        while pending:
            yield self._result(pending.popleft())

    def _submit(self, name: str, call: Callable[..., Any], *needs: Any) -> Any:
        # Our data travels inside `call`, where Dask cannot take a tuple or a string in it for a task.
        with self._faults_named():
            if self._client.status != "running":
                raise CancelledError
            return self._client.submit(call, *needs, key=f"{name.strip('_')}-{uuid.uuid4().hex}")

    def _result(self, future: Any) -> Any:
        """A finished result can be lost with its worker, and Dask then waits for it whatever its timeout."""
        outcome, last_worker_seen = in_background(future.result), time.monotonic()
        with self._faults_named():
            while not wait([outcome], COUNT_EVERY).done:
                if self.thread_count():
                    last_worker_seen = time.monotonic()
                elif time.monotonic() > last_worker_seen + NEW_WORKER_WAIT:
                    raise self._error(f"it has had no workers for {NEW_WORKER_WAIT} s. Start some, and run this again")
            self.tasks_done += 1
            return outcome.result()

    @contextmanager
    def _faults_named(self) -> Iterator[None]:
        try:
            yield
        except KilledWorker as error:
            raise self._error("several workers died on the same task. Give them more memory") from error
        except (CancelledError, OSError) as error:
            raise self._error(f"the work was broken off ({error!r}). Check the cluster, and run this again") from error

    def _error(self, finding: str) -> InputError:
        return InputError(f"`cluster={self._address}`: {finding}.")


def _on_worker[Result](
    device: str | None, work: Callable[..., Result], item: tuple[Any, ...], tool: Recipe[Any]
) -> Result:
    use_one_thread()  # Dask runs a task on each of a worker's threads
    is_worker.set(True)
    try:
        with running_on(Machines(device)):
            return work(tool.made(), *item)
    except InputError as error:
        raise InputError(f"on a worker: {error}") from None
