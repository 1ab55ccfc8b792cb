"""One download: paced, retried, redirected with care, and limited in time and size."""

import http.client
import socket
import ssl
import string
import threading
import time
from collections.abc import Collection, Mapping
from contextlib import nullcontext, suppress
from typing import NamedTuple
from urllib.parse import quote, urlencode, urljoin

import urllib3
from urllib3.util import Url

from pictolex.core.version import __version__
from pictolex.fetching.addresses import Place, parsed
from pictolex.fetching.connections import Connection, Connections, Deadline
from pictolex.fetching.failures import BrokenError, FetchError, StatusError, UnusableError
from pictolex.fetching.pacing import Lane, Pace, retry_after

LARGEST_REPLY = 20_000_000  # bytes, after decompression
MOST_REDIRECTS = 5
BACKOFF = (1.0, 2.0, 4.0)  # seconds before each retry, unless the host asks for more
REDIRECTS = (301, 302, 303, 307, 308)
BUSY = (429, 503)
GATEWAY = (500, 502, 504)

HOST_PACE = Pace(2, 0.05)
# Each of these limits covers all the domain's hosts together.
DOMAIN_PACES = {"wikimedia.org": Pace(2, 0.1, bytes_per_second=25e6 / 8), "openverse.org": Pace(2, 0.4)}


class Request(NamedTuple):
    address: str
    accept: str = "image/*"
    secrets: Mapping[str, str] = {}  # headers for this address alone
    form: Mapping[str, str] | None = None  # to post; as secret as those
    queue: Lane | None = None  # a service's own limit, on top of its host's


class Reply(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class Web:
    def __init__(self, named: Collection[Place], contact: str, timeout: float) -> None:
        self.contact, self.timeout = contact, timeout
        self.agent = f"pictolex/{__version__} ({contact or 'picture dictionary tool'})"
        self.connections = Connections(named)
        self.ended = threading.Event()  # set it, and every wait ends
        self._lanes: dict[Place | str, Lane] = {}

    def get(self, request: Request) -> bytes:
        """The body of a reply with status 200. Waiting for a turn does not count towards the timeout."""
        seconds = self.timeout
        for _ in range(MOST_REDIRECTS + 1):
            reply, seconds = self._with_retries(request, seconds)
            if reply.status == 200:
                return reply.content
            if reply.status not in REDIRECTS or "Location" not in reply.headers or request.form:
                raise StatusError(reply.status)
            location = quote(reply.headers["Location"], string.punctuation, "latin-1")  # its bytes, as they came
            request = request._replace(address=resolved(request.address, location), secrets={})
        raise UnusableError("too many redirects")

    def _with_retries(self, request: Request, seconds: float) -> tuple[Reply, float]:
        """The reply, and the seconds that remain. A failed picture has stand-ins, so only a search insists."""
        url, place = parsed(request.address)
        lane, pauses = self._lane(place), list(BACKOFF)
        while True:
            with request.queue.turn(self.ended) if request.queue else nullcontext(), lane.turn(self.ended):
                start, reply = time.monotonic(), Reply(0, {}, b"")
                try:
                    reply = self._exchange(request, url, place, Deadline(seconds, self.ended))
                except BrokenError:
                    lane.record(answered=False)
                    raise
                finally:
                    took = time.monotonic() - start
                    for limit in filter(None, (lane, request.queue)):
                        limit.spent(took, len(reply.content))
                seconds -= took
                failed = reply.status in (*BUSY, *GATEWAY)
                again = bool(pauses) and (reply.status in BUSY or (failed and request.queue is not None))
                if failed:  # before the turn ends, so that no other request slips through
                    lane.pause(_pause(reply, pauses.pop(0) if again else 0))
                if not again:
                    lane.record(answered=not failed)
                    return reply, seconds

    def _lane(self, place: Place) -> Lane:
        domain = next((domain for domain in DOMAIN_PACES if place.is_within(domain)), "")
        return self._lanes.setdefault(domain or place, Lane(DOMAIN_PACES.get(domain, HOST_PACE)))

    def _exchange(self, request: Request, url: Url, place: Place, deadline: Deadline) -> Reply:
        try:
            if connection := self.connections.reuse(str(url.scheme), place):
                with suppress(ConnectionError, ssl.SSLError):  # the host has hung up since
                    return self._send(connection, request, url, deadline)
            return self._send(self.connections.open(str(url.scheme), place, deadline), request, url, deadline)
        except TimeoutError, urllib3.exceptions.TimeoutError:
            raise BrokenError(f"not done in {self.timeout:g} seconds") from None
        except socket.gaierror:
            raise BrokenError("unknown host") from None
        except ssl.SSLCertVerificationError:
            raise FetchError("a certificate that cannot be verified") from None
        except OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError:
            raise BrokenError("a broken reply") from None

    def _send(self, connection: Connection, request: Request, url: Url, deadline: Deadline) -> Reply:
        headers = {"User-Agent": self.agent, "Accept": request.accept, "Accept-Encoding": "gzip", **request.secrets}
        method, body, whole = "GET", None, False
        if request.form:
            method, body = "POST", urlencode(request.form)
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        try:
            connection.opened.deadline, connection.timeout = deadline, deadline.left()
            connection.request(method, url.request_uri, body, headers, preload_content=False)
            with connection.getresponse() as response:
                content = _body(response, deadline) if response.status == 200 else b""
                whole = response.status == 200
                return Reply(response.status, response.headers, content)
        finally:
            if whole:
                self.connections.keep(connection)
            else:
                connection.close()


def _pause(reply: Reply, backoff: float) -> float:
    asked = retry_after(reply.headers.get("Retry-After"))
    return 5 * backoff if reply.status == 429 and "Retry-After" not in reply.headers else max(asked, backoff)


def _body(response: urllib3.HTTPResponse, deadline: Deadline) -> bytes:
    content, announced = bytearray(), response.length_remaining or 0
    while max(announced, len(content)) <= LARGEST_REPLY:
        if not (piece := response.read(1 << 16)):
            return bytes(content)
        content += piece
        deadline.left()
    raise UnusableError(f"over the limit of {LARGEST_REPLY:,} bytes")


def resolved(base: str, address: str) -> str:
    """An address that may be relative. A malformed one is left for the download to refuse."""
    try:
        return urljoin(base, address)
    except ValueError:
        return address
