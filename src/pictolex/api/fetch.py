"""The `fetch` verb."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from pictolex.core.errors import InputError, require_choice, require_positive
from pictolex.core.progress import format_list, log, track
from pictolex.core.tags import get_language_code, parse_tag
from pictolex.fetching.addresses import named_places
from pictolex.fetching.base import Service
from pictolex.fetching.download import Outcome, fill
from pictolex.fetching.engines import Brave, Openverse, SearXNG
from pictolex.fetching.mediawiki import Commons, Wikipedia
from pictolex.fetching.web import Web
from pictolex.formats.downloads import PROGRESS_FILE, RemoteImage, WordDirectory, read_image_table, read_progress
from pictolex.formats.files import PathLike, check_output, list_visible_entries
from pictolex.formats.images import parse_word_label
from pictolex.pipeline.arguments import WordsLike, is_path, load_words

SERVICES: dict[str, type[Service]] = {
    "commons": Commons,
    "wikipedia": Wikipedia,
    "openverse": Openverse,
    "searxng": SearXNG,
    "brave": Brave,
}
WORDS_AT_ONCE = 8
MOST_FAILED_WORDS = 10  # in a row
HIGHEST_TOP = 500
LONGEST_WORD = 200


@dataclass
class Fetched:
    """What a run did. Printing it gives the summary."""

    folder: Path
    pictures: dict[str, int]  # how many each word now has
    saved: int = 0  # by this run
    finished_before: int = 0
    unfinished: list[str] = field(default_factory=list)  # the same call tries these again
    skipped: Counter[str] = field(default_factory=Counter)  # pictures, by reason
    failed_searches: Counter[str] = field(default_factory=Counter)
    stopped: str = ""  # why the run ended early

    @property
    def succeeded(self) -> bool:
        """False if the run ended early, no word has a picture, or there was work to do and it brought nothing."""
        return not self.stopped and any(self.pictures.values()) and bool(self.saved or not self.unfinished)

    def __str__(self) -> str:
        unfinished = set(self.unfinished)
        bare = [word for word, count in self.pictures.items() if not count and word not in unfinished]
        details = {
            f"Pictures saved in {self.folder}": f"{self.saved:,}",
            "Words with pictures": f"{sum(map(bool, self.pictures.values())):,} of {len(self.pictures):,}",
            "Words finished before": f"{self.finished_before:,}" if self.finished_before else "",
            "Nothing found for": format_list(bare),
            "Pictures skipped": _tally(self.skipped),
            "Searches failed": _tally(self.failed_searches),
            "Unfinished, to be tried again by the same command": format_list(self.unfinished),
            "Stopped early": self.stopped,
        }
        return "\n".join(f"{label}: {text}" for label, text in details.items() if text)


def _tally(reasons: Counter[str]) -> str:
    return format_list([f"{count:,} × {reason}" for reason, count in reasons.most_common()])


class _Source(NamedTuple):
    words: list[str]
    search: Callable[[str, int], Iterable[RemoteImage]]
    identity: Callable[[str], str]  # of a word's search; when it changes, the word is no longer finished
    patience: float = MOST_FAILED_WORDS


def fetch(
    words: WordsLike,
    *,
    output: PathLike,
    language: str | None = None,
    source: str = "commons",
    top: int = 20,
    address: str | None = None,
    allow: str | Sequence[str] = (),
    contact: str | None = None,
    rate: float | None = None,
    timeout: float = 30,
    encoding: str = "utf-8",
) -> Fetched:
    """Download each word's `top` pictures, with their credits, into a folder that `induce(images=...)` reads.

    Words that an earlier call finished are not asked for again. A failure of the network raises nothing: see the
    result's `succeeded`.

    Args:
        words: a word list or its path. With `source="table"`, the path of a table of words and addresses.
        output: the folder, which gets a folder for each word.
        language: the words' language, as a tag such as `es` or `zh-Hant`. Openverse and tables need none.
        source: commons, wikipedia, openverse, searxng, brave or table.
        top: how many pictures each word should have.
        address: your own instance of the source, such as `http://localhost:8080`.
        allow: private hosts, as `host:port`, that pictures may come from.
        contact: your e-mail or web address, which is sent to every host (default: `PICTOLEX_CONTACT`).
        rate: searches a minute (default: the source's published limit).
        timeout: seconds for each download as a whole.
        encoding: the encoding of `words`, if it has no byte-order mark.
    """
    require_positive(top=top, rate=rate, timeout=timeout)
    if top > HIGHEST_TOP:
        raise InputError(f"`top` is at most {HIGHEST_TOP}, not {top}.")
    source, language = require_choice("`source`", source, (*SERVICES, "table")), _language_code(language)
    allowed = [allow] if isinstance(allow, str) else allow
    named = {place for given in allowed for place in named_places("`allow`", given)}
    if address:
        if "://" not in address:
            raise InputError("`address` must begin with http:// or https://, as in http://localhost:8080.")
        named |= named_places("`address`", address)
    web = Web(named, _contact(contact), timeout)
    if source == "table":
        chosen = _table(words, encoding)
    else:
        service = _service(source, web, language, address, rate)
        listed = list(dict.fromkeys(map(_checked, load_words(words, encoding))))
        chosen = _Source(listed, service.search, lambda _: f"{source} {language} {service.address}")
    with _claimed(Path(output), language):
        return _run(chosen, Path(output), top, web, language)


def _language_code(language: str | None) -> str:
    code = parse_tag(language or "").lower()
    if code and not re.fullmatch("[a-z]{2,3}(-[a-z0-9]{1,12}){0,2}|simple", code):
        raise InputError(f"`language` takes a code such as es, yo or pt-BR, not {language!r}.")
    return code


def _contact(given: str | None) -> str:
    contact = (given or os.environ.get("PICTOLEX_CONTACT", "")).strip()
    if contact and not (re.fullmatch("[ -~]{1,200}", contact) and re.search(r"\S@\S|https?://", contact)):
        raise InputError(f"`contact` takes an e-mail or web address in ASCII, not {contact!r}.")
    return contact


def _checked(given: str) -> str:
    word = parse_word_label(given)
    if not word or len(word) > LONGEST_WORD or re.search("[\0-\x1f\ud800-\udfff]", word):
        raise InputError(
            f"{given[:40]!r} is not a word of 1 to {LONGEST_WORD} letters. Give one word or phrase a line."
        )
    return word


def _service(source: str, web: Web, language: str, address: str | None, rate: float | None) -> Service:
    kind = SERVICES[source]
    if kind.needs_language and not language:
        raise InputError("Name the words' language, as in `language=es`.")
    if not address and not kind.home:
        raise InputError(f"`source={source}` needs your instance, as in `address=http://localhost:8080`.")
    if not kind.needs_language:
        log.info("%s cannot search by language, so a word may get pictures of its look-alikes.", kind.__name__)
    return kind(web, language, address, rate)


def _table(path: WordsLike, encoding: str) -> _Source:
    if not is_path(path):
        raise InputError("With `source=table`, give the path of a table of words and addresses.")
    table: dict[str, list[RemoteImage]] = {}
    for word, rows in read_image_table(path, encoding).items():
        table.setdefault(_checked(word), []).extend(rows)

    def identity(word: str) -> str:
        return "table " + hashlib.sha256(repr([row.addresses for row in table[word]]).encode()).hexdigest()[:16]

    # Dead links are common in a table, and trying them uses up no service's allowance.
    return _Source(list(table), lambda word, _: table[word], identity, patience=float("inf"))


@contextmanager
def _claimed(root: Path, language: str) -> Iterator[None]:
    """The folder, for this run and this language alone."""
    if root.exists() and not root.is_dir():
        raise InputError(f"{root} is a file. Give `output` a folder.")
    check_output(root / PROGRESS_FILE)
    root.mkdir(parents=True, exist_ok=True)
    used = (read_progress(Path(entry.path)).language for entry in list_visible_entries(root))
    if language and get_language_code(other := next(filter(None, used), language)) != get_language_code(language):
        raise InputError(f"{root} holds pictures for `language={other}`. Give {language} a folder of its own.")
    try:
        held = FileLock(root / ".fetch.lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another fetch is writing to {root}. Wait until it ends.") from None
    with held:
        yield


def _run(source: _Source, root: Path, top: int, web: Web, language: str) -> Fetched:
    report, waiting = Fetched(root, {}), {}
    names = {entry.name for entry in list_visible_entries(root)}
    for word in track(source.words, f"Reading {root}"):
        folder = WordDirectory(root, word, names)
        report.pictures[word] = len(folder.pictures)
        if max(len(folder.pictures), folder.progress.finished.get(source.identity(word), 0)) < top:
            waiting[word] = (folder.path / PROGRESS_FILE).exists()
    report.finished_before = len(source.words) - len(waiting)

    def work(word: str) -> Outcome:
        if report.stopped:
            return Outcome()
        folder = WordDirectory(root, word, names)
        outcome = fill(folder, source.search(word, top), top, web, language)
        if outcome.is_finished:
            folder.progress.finished[source.identity(word)] = top
        if outcome.is_finished or outcome.skipped:
            folder.save_progress()
        report.pictures[word] = len(folder.pictures)
        report.stopped = report.stopped or outcome.stop
        return outcome

    pool, failed = ThreadPoolExecutor(WORDS_AT_ONCE), 0
    try:
        # Words that failed before go last, so that they cannot keep the others from their turn.
        tasks = {pool.submit(work, word): word for word in sorted(waiting, key=waiting.__getitem__)}
        for task in track(as_completed(tasks), "Fetching", len(tasks)):
            outcome = task.result()
            report.saved += outcome.saved
            report.skipped += outcome.skipped
            report.failed_searches.update(filter(None, [outcome.search_failure]))
            if outcome.is_finished:
                del waiting[tasks[task]]
            failed = 0 if outcome.is_finished or outcome.saved else failed + 1
            if failed == source.patience and not report.stopped:
                report.stopped = f"{failed} words in a row brought nothing. Check the network and the reasons above."
    finally:
        web.ended.set()
        pool.shutdown(cancel_futures=True)
        web.connections.close()
    report.unfinished = list(waiting)
    return report
