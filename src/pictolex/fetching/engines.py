"""Openverse, SearXNG and Brave."""

import threading
import time
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from pictolex.core.errors import InputError
from pictolex.core.tags import get_script, get_subtags
from pictolex.fetching.base import MOST_PAGES, Service, as_query
from pictolex.fetching.failures import FetchError
from pictolex.fetching.pacing import Pace
from pictolex.fetching.web import Request, resolved
from pictolex.formats.downloads import RemoteImage


class Openverse(Service):
    home = "https://api.openverse.org"
    endpoint = "/v1/images/"
    domains = ("openverse.org",)
    needs_language = False
    advice: ClassVar[Mapping[int, str]] = dict.fromkeys(
        (401, 403), "Check OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET."
    )
    PAGE_SIZE, LAST_PAGE = 20, 12  # it refuses to go beyond these

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        self._token, self._expiry, self._renewing = "", 0.0, threading.Lock()
        self._client()

    def _client(self) -> dict[str, str]:
        client = {name: self.key(f"OPENVERSE_{name.upper()}") for name in ("client_id", "client_secret")}
        if any(client.values()) != all(client.values()):
            raise InputError("Set both OPENVERSE_CLIENT_ID and OPENVERSE_CLIENT_SECRET, or neither.")
        return client if all(client.values()) else {}

    def pace(self) -> Pace:
        return Pace(1, 60 / (100 if self._client() else 20) if self.is_official else 0)

    def secrets(self) -> dict[str, str]:
        if not (client := self._client()):
            return {}
        with self._renewing:
            if time.monotonic() >= self._expiry:
                form = client | {"grant_type": "client_credentials"}
                reply = self.send(Request(resolved(self.address, "../auth_tokens/token/"), form=form))
                self._token, self._expiry = reply["access_token"], time.monotonic() + 0.9 * reply["expires_in"]
        return {"Authorization": f"Bearer {self._token}"}

    def results(self, word: str, top: int) -> Iterator[RemoteImage]:
        for page in range(1, self.LAST_PAGE + 1):
            reply = self.ask(q=as_query(word), page=page, page_size=self.PAGE_SIZE)
            for result in reply["results"]:
                copies = [result.get("url"), result.get("thumbnail")]
                yield from self.found(
                    copies, result.get("foreign_landing_url"), result.get("creator"), _licence(result)
                )
            if not reply["results"] or page >= reply["page_count"]:
                return


def _licence(result: dict[str, Any]) -> str:
    code = result.get("license") or ""
    name = {"": "", "cc0": "CC0", "pdm": "Public Domain Mark"}.get(code, f"CC {code.upper()}")
    return f"{name} {result.get('license_version') or ''}"


class SearXNG(Service):
    home = ""
    endpoint = "/search"
    advice: ClassVar[Mapping[int, str]] = {
        400: "Check `language`, which must look like es or pt-BR.",
        403: "Add json to search.formats in the instance's settings.yml.",
    }

    def pace(self) -> Pace:
        return Pace(1, 1)  # it passes each search on to engines that block bursts

    def code_for(self, language: str) -> str:
        """It takes a language and a country, but no script and no wider region, such as 419."""
        code, script, region, _ = get_subtags(language)
        country = region if region.isalpha() else {"Hans": "CN", "Hant": "TW"}.get(script)
        return f"{code}-{country}" if country else code

    def results(self, word: str, top: int) -> Iterator[RemoteImage]:
        language = self.code_for(self.language)
        seen: set[Any] = set()
        for page in range(1, MOST_PAGES + 1):
            reply = self.ask(
                q=as_query(word), categories="images", format="json", language=language, safesearch=1, pageno=page
            )
            # No reply says that it is the last, and some engines repeat theirs.
            if not (fresh := [result for result in reply["results"] if result.get("img_src") not in seen]):
                if reply.get("unresponsive_engines"):
                    raise FetchError("the instance's engines did not answer")
                return
            for result in fresh:
                seen.add(result.get("img_src"))
                copies = [result.get("img_src"), result.get("thumbnail_src")]
                yield from self.found(copies, result.get("url"), result.get("author"))


class Brave(Service):
    home = "https://api.search.brave.com"
    endpoint = "/res/v1/images/search"
    domains = ("brave.com",)
    advice: ClassVar[Mapping[int, str]] = {
        **dict.fromkeys((401, 402, 403), "Check BRAVE_API_KEY and its plan."),
        422: "Check BRAVE_API_KEY, and that Brave offers this `language`.",
    }
    CODES: ClassVar[Mapping[str, str]] = {"ja": "jp", "no": "nb", "pt": "pt-br"}
    MOST_RESULTS = 200

    def __init__(self, *settings: Any) -> None:
        super().__init__(*settings)
        if not self.key("BRAVE_API_KEY"):
            raise InputError("Brave needs a key. Put it in the environment variable BRAVE_API_KEY.")

    def pace(self) -> Pace:
        return Pace(1, 1 if self.is_official else 0)

    def code_for(self, language: str) -> str:
        code, _, region, _ = get_subtags(language)
        if code == "zh":
            return f"zh-{get_script(language)}".lower()
        return (
            f"{code}-{region}".lower() if (code, region) in (("en", "GB"), ("pt", "PT")) else self.CODES.get(code, code)
        )

    def secrets(self) -> dict[str, str]:
        return {"X-Subscription-Token": self.key("BRAVE_API_KEY")}

    def results(self, word: str, top: int) -> Iterator[RemoteImage]:
        """There is no second page, so the first has spares."""
        reply = self.ask(
            q=as_query(word),
            search_lang=self.code_for(self.language),
            country="ALL",
            count=min(2 * top + 10, self.MOST_RESULTS),
            spellcheck="false",
        )
        for result in reply["results"]:
            copies = [(result.get("thumbnail") or {}).get("src"), (result.get("properties") or {}).get("url")]
            yield from self.found(copies, result.get("url"))
