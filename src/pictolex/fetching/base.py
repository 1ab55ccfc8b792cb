"""What the search services have in common."""

import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar
from urllib.parse import urlencode

from pictolex.core.errors import InputError
from pictolex.fetching.addresses import is_local, parsed
from pictolex.fetching.failures import BrokenError, ClosedError, FetchError, StatusError, StopError
from pictolex.fetching.pacing import Lane, Pace
from pictolex.fetching.web import Request, Web, resolved
from pictolex.formats.downloads import RemoteImage, make_credit

MOST_PAGES = 40
OPERATOR = re.compile(r"^[-+!<]|[:?~^|&(){}\[\]]|^(AND|OR|NOT)$|^\W+$")


class Service(ABC):
    """Searches go one at a time. A service's published pace applies on its own domains, not on a user's copy."""

    home: ClassVar[str]  # the default address, in which {language} may stand
    endpoint: ClassVar[str]  # the path, added to an address that lacks it
    domains: ClassVar[tuple[str, ...]] = ()
    needs_language: ClassVar[bool] = True
    advice: ClassVar[Mapping[int, str]] = {}  # for the statuses that end a run

    def __init__(self, web: Web, language: str, address: str | None, rate: float | None) -> None:
        self.web, self.language = web, language
        url, self.place = parsed(address or self.home.format(language=self.code_for(language)))
        path = (url.path or "").rstrip("/")
        self.address = url._replace(path=self.completed(path), query=None, fragment=None).url
        self.queue = Lane(Pace(1, 60 / rate) if rate else self.pace())
        self._stopped = ""

    def code_for(self, language: str) -> str:
        """What the service calls the language that has this lower-case tag."""
        return language

    def completed(self, path: str) -> str:
        """The endpoint's path, from an address that holds all of it, its beginning, or none."""
        parts = self.endpoint.rstrip("/").split("/")
        held = max(count for count in range(1, len(parts) + 1) if path.endswith("/".join(parts[:count])))
        return path.removesuffix("/".join(parts[:held])) + self.endpoint

    @property
    def is_official(self) -> bool:
        return self.place.is_within(*self.domains)

    @abstractmethod
    def pace(self) -> Pace: ...

    @abstractmethod
    def results(self, word: str, top: int) -> Iterator[RemoteImage]:
        """Best first. A page is asked for only when the one before is used up."""

    def search(self, word: str, top: int) -> Iterator[RemoteImage]:
        try:
            yield from self.results(word, top) if as_query(word) else ()
        except LookupError, TypeError, AttributeError, ValueError:
            raise FetchError("a reply of an unexpected shape") from None

    def secrets(self) -> dict[str, str]:
        """The headers that carry the user's key."""
        return {}

    def key(self, variable: str) -> str:
        key = os.environ.get(variable, "").strip()
        if not re.fullmatch("[!-~]*", key):
            raise InputError(f"{variable} holds spaces or other characters that no key has. Copy the key again.")
        if key and not self.address.startswith("https:") and not is_local(self.place.host):
            raise InputError(f"{variable} would travel unencrypted to {self.place}. Give an https `address`.")
        return key

    def ask(self, **parameters: object) -> Any:
        return self.send(Request(f"{self.address}?{urlencode(parameters)}", secrets=self.secrets()))

    def send(self, request: Request) -> Any:
        request = request._replace(accept="application/json", queue=self.queue)
        try:
            try:
                content = self.web.get(request)
            except BrokenError:
                content = self.web.get(request)
            return json.loads(content)
        except ValueError, RecursionError:
            raise FetchError("a reply that is not JSON") from None
        except ClosedError as error:
            raise self._stop(f"{self.place}: {error}. Run the same command later.") from None
        except StatusError as error:
            usual = {429: "Its limit is used up; run the same command later.", 404: "Check `address` and `language`."}
            if advice := {**usual, **self.advice}.get(error.status):
                raise self._stop(f"{self.place} answered {error}. {advice}") from None
            raise

    def _stop(self, reason: str) -> StopError:
        """Searches that are already waiting for their turn must not go out either."""
        self._stopped = self._stopped or reason
        self.queue.close()
        return StopError(self._stopped)

    def found(self, addresses: list[Any], page: Any, author: Any = "", licence: Any = "") -> Iterator[RemoteImage]:
        """One result, unless it has no picture. Its `addresses` are tried in order."""
        if usable := [resolved(self.address, given) for given in addresses if given and isinstance(given, str)]:
            pages = [resolved(self.address, page)] if page and isinstance(page, str) else []
            origin = next((link for link in pages + usable if re.match("https?://", link)), "")
            yield RemoteImage(tuple(dict.fromkeys(usable)), make_credit(origin, author, licence))


def as_query(word: str) -> str:
    """A word as search engines take it literally: `-ito` would exclude, and `!Kung` would pick an engine."""
    parts = re.sub(r'["“”\\*_]', " ", word).split()
    return " ".join(f'"{part}"' if OPERATOR.search(part) else part for part in parts)
