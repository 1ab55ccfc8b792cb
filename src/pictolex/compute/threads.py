"""How many threads long work uses, and the pool that runs it."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache

from threadpoolctl import ThreadpoolController

from pictolex.compute.machines import Machines, machines
from pictolex.core.errors import require_positive
from pictolex.core.progress import display

_limit: ContextVar[int | None] = ContextVar("threads", default=None)


def thread_count() -> int:
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _limit.get() or available or 1


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Run the enclosed work on `count` threads, linear algebra included. None keeps the present number."""
    require_positive(threads=count)
    token = _limit.set(count or _limit.get())
    try:
        with _libraries().limit(limits=count, user_api="blas"):
            yield
    finally:
        _limit.reset(token)


def use_one_thread() -> None:
    """For a thread of someone else's pool: keep its nested work, and the process's linear algebra, to one thread."""
    _limit.set(1)
    _libraries().limit(limits=1, user_api="blas")


def _begin_thread(chosen: Machines) -> None:
    _limit.set(1)
    machines.set(chosen)


def create_pool(count: int) -> ThreadPoolExecutor:
    """Return a pool of `count` workers, each of which keeps its nested work to its own thread."""
    return ThreadPoolExecutor(count, initializer=_begin_thread, initargs=(machines.get(),))


def in_threads[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Yield `work(item)` in order. Few items are in flight, so memory stays flat and Ctrl-C is quick."""
    count = thread_count()
    if count == 1 or (isinstance(items, list) and len(items) < 2):
        yield from map(work, items)
        return
    pending: deque[Future[Result]] = deque()
    pool = create_pool(count)
    with _libraries().limit(limits=1, user_api="blas"):
        try:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 2 * count:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def for_each[Item](work: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Run `work` on every item for its effects."""
    deque(in_threads(work, items), maxlen=0)


def call_concurrently[First, Second](first: Callable[[], First], second: Callable[[], Second]) -> tuple[First, Second]:
    """Return the results of two calls that change no shared state. Only `first` shows its progress.

    Unlike the workers of `in_threads`, both keep all their threads, so the longer one can use every core at its end.
    """
    if thread_count() == 1:
        return first(), second()
    context = copy_context()
    context.run(display.set, None)
    # Leaving this limit restores the setting, in whatever order the two calls have left their own.
    with _libraries().limit(limits=1, user_api="blas"), ThreadPoolExecutor(1) as pool:
        future = pool.submit(context.run, second)
        return first(), future.result()


def in_background[Result](call: Callable[[], Result]) -> Future[Result]:
    """For a call that may never return: unlike a pool's thread, this one can be walked away from."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome
