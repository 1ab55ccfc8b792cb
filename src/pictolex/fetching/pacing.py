"""Taking turns, so that no host or service gets more requests than it asks for."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from pictolex.fetching.failures import ClosedError, FetchError

LONGEST_WAIT = 120  # seconds; a host that asks for more is left alone
MOST_FAILURES = 10  # in a row, before a host is left alone


class Pace(NamedTuple):
    at_once: int
    gap: float  # seconds between requests
    bytes_per_second: float = float("inf")
    rest_if_slow: float = 0  # seconds, after a request that took over one


class Lane:
    """The requests that share a limit."""

    def __init__(self, pace: Pace) -> None:
        self.pace = pace
        self._slots = threading.Semaphore(pace.at_once)
        self._lock = threading.Lock()
        self._ready = 0.0
        self._closed = 0.0, ""  # until when, and why
        self._failures = 0

    @contextmanager
    def turn(self, ended: threading.Event) -> Iterator[None]:
        with self._slots:
            while not ended.is_set() and (seconds := self._claim()) > 0:
                ended.wait(min(seconds, 1))
            if ended.is_set():
                raise FetchError("interrupted")
            yield

    def _claim(self) -> float:
        """Take the next start if it is due; else say how far off it is."""
        with self._lock:
            now = time.monotonic()
            if now < self._closed[0]:
                raise ClosedError(self._closed[1])
            seconds = self._ready - now
            if seconds <= 0:
                self._ready = now + self.pace.gap
            return seconds

    def pause(self, seconds: float) -> None:
        """Hold back every request for this long."""
        with self._lock:
            if seconds > LONGEST_WAIT:
                self._closed = time.monotonic() + seconds, f"it asks for a pause of {seconds / 60:,.0f} minutes or more"
                raise ClosedError(self._closed[1])
            self._ready = max(self._ready, time.monotonic() + seconds)

    def close(self) -> None:
        self._closed = float("inf"), "it has refused a request"

    def spent(self, seconds: float, size: int) -> None:
        """Account for a request that has ended."""
        # With one at a time the gap counts from the end, as the request may have started late.
        rest = max(self.pace.gap * (self.pace.at_once == 1), self.pace.rest_if_slow * (seconds > 1))
        with self._lock:
            self._ready = max(self._ready, time.monotonic() + rest) + size / self.pace.bytes_per_second

    def record(self, answered: bool) -> None:
        """A host that is down should not cost a full timeout for each of its pictures."""
        with self._lock:
            self._failures = 0 if answered else self._failures + 1
            if self._failures >= MOST_FAILURES:
                self._closed = max(self._closed, (time.monotonic() + LONGEST_WAIT, "the host keeps failing"))


def retry_after(header: str | None) -> float:
    """The seconds that a `Retry-After` header asks for, as a number or as a date. Zero if it is neither."""
    try:
        return Retry().parse_retry_after(header or "0")
    except InvalidHeader, ValueError, OverflowError:
        return 0
