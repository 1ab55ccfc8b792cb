"""Progress bars, warnings and the closing summary, on standard error."""

import io
import logging
import re
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import partial
from typing import Any, TextIO

from tqdm import tqdm

from pictolex.core.progress import display, log
from pictolex.formats.escapes import escape_controls


class _Harmless(io.TextIOBase):
    """Passes text on with its control characters written out, so that no word of a file can steer the terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        # Other libraries' progress bars, such as a model's download, begin each drawing with a carriage return.
        self._stream.write(re.sub("(?!^\r)[^\t\n]+", lambda run: escape_controls(run[0]), text))
        return len(text)

    def flush(self) -> None:
        if not self._stream.closed:
            self._stream.flush()


@contextmanager
def harmless_output() -> Iterator[TextIO]:
    """Guard standard output and error. Yields the latter as it was, for progress bars, which do move the cursor."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Windows would write a file or a pipe in its legacy code page. Not every terminal has every script.
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    terminal = sys.stderr
    with redirect_stdout(_Harmless(sys.stdout)), redirect_stderr(_Harmless(terminal)):
        yield terminal


class _Notes(logging.Handler):
    """Shows warnings at once, and keeps the rest for the summary."""

    def __init__(self, reword: Callable[[str], str], terminal: TextIO) -> None:
        super().__init__()
        self._reword, self._terminal = reword, terminal
        self.summary: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno < logging.WARNING:
            self.summary.append(self._reword(record.getMessage()))
        else:
            tqdm.write(f"pictolex: {escape_controls(self._reword(record.getMessage()))}", file=self._terminal)


def _bar(terminal: TextIO, items: Iterable[Any], label: str, total: int | None) -> Iterable[Any]:
    # A log file gets a line now and then rather than ten a second.
    delay, interval = (0.7, 0.1) if terminal.isatty() else (15, 15)
    return tqdm(
        items,
        escape_controls(label),
        total,
        file=terminal,
        leave=False,
        delay=delay,
        mininterval=interval,
        maxinterval=interval + 10,
        unit="",
    )


@contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """`kill`, and a job scheduler's time limit, act as Ctrl-C does: work is saved and partial files are removed."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


@contextmanager
def reporting(reword: Callable[[str], str], terminal: TextIO) -> Iterator[None]:
    tqdm.set_lock(threading.RLock())  # the default lock is a system semaphore
    notes, level, token = _Notes(reword, terminal), log.level, display.set(partial(_bar, terminal))
    log.addHandler(notes)
    log.setLevel(logging.INFO)
    try:
        with _stopping_cleanly():
            yield
        if notes.summary:
            print("\n  ".join(["Summary", *dict.fromkeys(notes.summary)]), file=sys.stderr)
    finally:
        log.removeHandler(notes)
        log.setLevel(level)
        display.reset(token)
