"""Wikimedia Commons and Wikipedia, through MediaWiki's action API."""

import re
from collections.abc import Iterator, Mapping
from html.parser import HTMLParser
from typing import Any, ClassVar

from pictolex.core.progress import log
from pictolex.core.tags import get_language_code
from pictolex.fetching.base import MOST_PAGES, Service, as_query
from pictolex.fetching.failures import FetchError
from pictolex.fetching.pacing import Pace
from pictolex.fetching.web import BACKOFF
from pictolex.formats.downloads import RemoteImage

Page = dict[str, Any]

MOST_FILES = 50  # that MediaWiki makes thumbnails of in one request
SMALLEST_SIDE = 100  # of an article's picture; smaller ones are icons
PASSING_ERRORS = ("ratelimited", "maxlag", "cirrussearch-too-busy-error", "cirrussearch-backend-error")
# Wikipedias whose host is not the language's shortest code: see meta.wikimedia.org/wiki/Special_language_codes.
RENAMED_HOSTS = {"nb": "no", "gsw": "als", "bho": "bh", "nrf": "nrm", "egl": "eml", "cbk": "cbk-zam", "sgs": "bat-smg"}
RENAMED_HOSTS |= {"vro": "fiu-vro", "rup": "roa-rup", "lzh": "zh-classical", "nan": "zh-min-nan", "yue": "zh-yue"}
COMPOUND_HOSTS = {*RENAMED_HOSTS.values(), "simple", "be-tarask", "be-x-old", "map-bms", "nds-nl", "roa-tara"}
MEMBER_HOSTS = {"fat", "knc"}  # `code_of` would give their macrolanguage
FILE_FIELDS = {
    "prop": "imageinfo",
    "iiprop": "url|size|mime|extmetadata",
    "iiurlwidth": 330,  # one of the few widths that Wikimedia serves
    "iiextmetadatafilter": "Artist|Attribution|LicenseShortName|NonFree",
}


class _MediaWiki(Service):
    endpoint = "/w/api.php"
    domains = ("wikimedia.org", "wikipedia.org")
    advice: ClassVar[Mapping[int, str]] = {403: "Say who you are with `contact`, an e-mail or web address."}

    def completed(self, path: str) -> str:
        return path if path.endswith(".php") else super().completed(path)

    def pace(self) -> Pace:
        if not self.is_official:
            return Pace(1, 0)
        if not self.web.contact:
            log.warning("Wikimedia allows 10 searches a minute, or 200 if you add `contact=YOUR_EMAIL`.")
        return Pace(1, 60 / (200 if self.web.contact else 10), rest_if_slow=5)

    def query(self, **parameters: object) -> Page:
        """Errors come with status 200."""
        pauses = list(BACKOFF)
        while "error" in (reply := self.ask(action="query", format="json", formatversion=2, **parameters)):
            code = reply["error"]["code"]
            if code not in PASSING_ERRORS or not pauses:
                raise FetchError(f"the wiki's error {code[:60]!a}")
            self.queue.pause(5 * pauses.pop(0))
        if "query" not in reply and "batchcomplete" not in reply and "continue" not in reply:
            raise FetchError("a reply that is not MediaWiki's")
        return reply

    def files(self, **parameters: object) -> Iterator[list[Page]]:
        """A generator's files, a batch at a time."""
        onward: Page = {}
        for _ in range(MOST_PAGES):
            reply = self.query(**FILE_FIELDS, uselang=self.language, **parameters, **onward)
            yield [page for page in _pages(reply) if page.get("imageinfo")]
            # For a lone file, `iistart` leads to its older versions.
            if reply.get("continue", onward) == onward or "iistart" in (onward := reply["continue"]):
                return

    def picture(self, file: Page) -> Iterator[RemoteImage]:
        info = file["imageinfo"][0]
        yield from self.found(
            [info.get("thumburl") or info.get("url")],
            info.get("descriptionurl"),
            _field(info, "Attribution") or _field(info, "Artist"),  # the first is how the author asks to be named
            _field(info, "LicenseShortName"),
        )


class Commons(_MediaWiki):
    home = "https://commons.wikimedia.org"

    def results(self, word: str, top: int) -> Iterator[RemoteImage]:
        search = f"filetype:bitmap {as_query(word)}"
        for batch in self.files(
            generator="search", gsrnamespace=6, gsrsearch=search, gsrlimit=min(top + 5, MOST_FILES)
        ):
            for file in sorted(batch, key=lambda file: file.get("index", 0)):
                yield from self.picture(file)


class Wikipedia(_MediaWiki):
    home = "https://{language}.wikipedia.org"

    def code_for(self, language: str) -> str:
        """One Wikipedia serves all of a language's regions and scripts."""
        if language in COMPOUND_HOSTS:
            return language
        first = language.split("-")[0]
        is_host = len(first) == 2 or len(get_language_code(first)) > 2 or first in MEMBER_HOSTS
        code = first if is_host else get_language_code(first)
        return RENAMED_HOSTS.get(code, code)

    def results(self, word: str, top: int) -> Iterator[RemoteImage]:
        """The lead picture of the word's article, then its others."""
        if re.search(r"[#<>\[\]|{}]", word):  # no title has these, and `C#` would be taken for `C`
            return
        # Chinese, Serbian and others keep an article under one script's title, and convert the word only if asked.
        reply = self.query(
            titles=word,
            converttitles=1,
            redirects=1,
            prop="pageimages|pageprops",
            piprop="name",
            ppprop="disambiguation",
        )
        article = next((page for page in _pages(reply) if page.get("ns") == 0 and "missing" not in page), None)
        is_section = any(step.get("tofragment") for step in reply.get("query", {}).get("redirects", ()))
        if not article or is_section or "disambiguation" in article.get("pageprops", ()):
            return
        lead, later = article.get("pageimage", "").replace("_", " "), []
        for batch in self.files(titles=article["title"], generator="images", gimlimit=MOST_FILES):
            for file in batch:
                if file["title"].partition(":")[2] == lead:
                    lead = ""
                    yield from self.picture(file)
                elif _is_illustration(file["imageinfo"][0]):
                    later.append(file)
            while later and not lead:
                yield from self.picture(later.pop(0))
        for file in later:
            yield from self.picture(file)


def _pages(reply: Page) -> list[Page]:
    """`query` is absent when nothing matches."""
    pages = reply.get("query", {}).get("pages", [])
    return list(pages.values() if isinstance(pages, dict) else pages)


def _is_illustration(info: Page) -> bool:
    """Not a sound, a film or an icon (nearly all of which are SVG), nor a picture that only Wikipedia may show."""
    is_bitmap = info["mime"].startswith("image/") and "svg" not in info["mime"]
    is_free = _field(info, "NonFree").lower() in ("", "false", "0")
    return is_bitmap and is_free and min(info["width"], info["height"]) >= SMALLEST_SIDE


class _Text(HTMLParser):
    """What a browser would show. Templates repeat a name in hidden elements."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden: list[str] = []

    def handle_starttag(self, tag: str, attributes: list[tuple[str, str | None]]) -> None:
        style = (dict(attributes).get("style") or "").replace(" ", "")
        hides = tag in ("style", "script") or ("display:none" in style and tag not in ("img", "br", "hr"))
        if tag in self._hidden or (hides and not self._hidden):
            self._hidden.append(tag)
        elif tag in ("br", "p", "div", "li", "td", "th", "dd", "dt"):
            self.pieces.append(" ")

    def handle_endtag(self, tag: str) -> None:
        if tag in self._hidden:
            self._hidden.pop()

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.pieces.append(data)


def _field(info: Page, name: str) -> str:
    """One of a file's `extmetadata`, which are HTML. PHP writes an empty set of them as a list."""
    text = _Text()
    text.feed(str((info.get("extmetadata") or {}).get(name, {}).get("value", ""))[:10_000].replace("<![", "&lt;!["))
    text.close()
    return "".join(text.pieces).strip()
