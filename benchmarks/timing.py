"""Timing shared by the benchmarks. Run them on idle cores, with no OPENBLAS variable set."""

import os
import subprocess
import sys
import time
from typing import NamedTuple

import numpy as np

PICTOLEX = [sys.executable, "-m", "pictolex"]


class Run(NamedTuple):
    seconds: float
    megabytes: int
    output: str

    def __str__(self):
        return f"{self.seconds:.1f} s, {self.megabytes:,} MB"


def command(*arguments, **options):
    """Run a whole command, which must succeed."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, arguments)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{arguments} failed:\n{output}")
    return Run(time.perf_counter() - start, usage.ru_maxrss // 1024, output)


def timed(work, repeats=1):
    """The least time that `work()` takes, and its result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def report(name, theirs, ours, note=""):
    print(
        f"{name}: {theirs:.2f} s against our {ours:.2f} s, so we are {theirs / ours:.1f}x as fast. {note}", flush=True
    )


def bare_product(queries, targets, side=10_000):
    """Only NumPy's multiplications, block by block into one buffer."""
    out = np.empty((side, side), np.float32)
    for rows in np.split(queries, range(side, len(queries), side)):
        for columns in np.split(targets, range(side, len(targets), side)):
            np.matmul(rows, columns.T, out=out[: len(rows), : len(columns)])
