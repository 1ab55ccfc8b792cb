"""Starting and configuring a process that runs only pictolex: the command line, or a worker."""

import atexit
import gc
import os
import subprocess
import sys
from contextlib import suppress
from typing import Any


def start_module(name: str, *arguments: str, **streams: int) -> subprocess.Popen[bytes]:
    """Run the module `name` with this process's import path. Ctrl-C does not reach it, so the caller must stop it."""
    # -P keeps a file such as random.py in the current directory from being imported.
    command = [sys.executable, "-P", "-m", name, *arguments]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
    options: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, **streams}
    return subprocess.Popen(command, env=environment, start_new_session=True, **options)


def stop_process(process: subprocess.Popen[bytes]) -> None:
    with suppress(OSError), process:  # leaving it closes the pipes, of which one may be broken
        process.kill()


def configure_process(threads: int | None) -> None:
    """Call this before NumPy and Polars are imported, since they read the environment once."""
    gc.set_threshold(100_000)  # by default, collecting takes a fifth of the time of imports and of long word lists
    atexit.register(_skip_last_collection)
    # OpenBLAS's idle threads spin for a long while, and so take the cores from ours. This limits that to 2¹⁶ cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    if threads and threads > 0:
        os.environ["POLARS_MAX_THREADS"] = str(threads)


def _skip_last_collection() -> None:
    """It takes a tenth of a second. But without it, Triton, which comes with PyTorch, prints a list of leaks."""
    if "torch" not in sys.modules:
        gc.freeze()
