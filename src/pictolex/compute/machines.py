"""The GPU and the cluster that long work may use. With neither, it runs on this machine's threads."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, NamedTuple, Protocol

from pictolex.core.errors import InputError, require_extra


class Recipe[Tool]:
    """How to make something that cannot be sent, such as a loaded model. Each worker makes it once."""

    def __init__(self, make: Callable[..., Tool], *arguments: Any) -> None:
        self.parts: tuple[Any, ...] = make, *arguments
        self._made: Tool | None = None
        self._lock = threading.Lock()

    def made(self) -> Tool:
        with self._lock:
            if self._made is None:
                self._made = self.parts[0](*self.parts[1:])
            return self._made

    def __reduce__(self) -> tuple[Any, ...]:
        return Recipe, self.parts


class Cluster(Protocol):
    def thread_count(self) -> int:
        """How many tasks its workers run at once."""

    def map[Result](
        self, work: Callable[..., Result], tool: Recipe[Any], items: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        """Yield `work(tool.made(), *item)` in order. A recipe is sent once, however often it is used."""


class Machines(NamedTuple):
    device: str | None = None  # PyTorch's name for it. With a cluster it is the workers' device, not this machine's.
    cluster: Cluster | None = None


machines: ContextVar[Machines] = ContextVar("machines", default=Machines())  # noqa: B039
# A cluster's workers often share a home folder, so they keep out of the cache in it.
is_worker: ContextVar[bool] = ContextVar("is_worker", default=False)


@contextmanager
def running_on(chosen: Machines) -> Iterator[None]:
    token = machines.set(chosen)
    try:
        with _torch_device(chosen.device) if chosen.device and not chosen.cluster else nullcontext():
            yield
    finally:
        machines.reset(token)


@contextmanager
def _torch_device(name: str) -> Iterator[None]:
    require_extra("torch", f"`device={name}`", "torch")
    import torch

    device, count = torch.device(name), torch.cuda.device_count()
    if device.type == "cuda" and not (torch.cuda.is_available() and (device.index or 0) < count):
        raise InputError(
            f"`device={name}`: PyTorch {torch.__version__} finds {count} CUDA devices that it can use. "
            "Check the driver and that PyTorch was built for CUDA, or leave `device` out."
        )
    # Convolutions use TF32, with 10 bits of precision, unless told not to. These settings belong to the process, and
    # other threads may still rely on them, so they are not put back.
    torch.backends.cudnn.allow_tf32 = False
    torch.set_float32_matmul_precision("highest")
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        raise InputError(f"`device={name}` ran out of memory. Lower `max_words`, or leave `device` out.") from error
