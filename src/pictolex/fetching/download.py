"""Filling one word's folder from a list of results."""

import io
import threading
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from PIL import Image

from pictolex.encoders.decode import UnreadablePictureError, decode
from pictolex.fetching.failures import FetchError, StatusError, StopError, UnusableError
from pictolex.fetching.web import Request, Web
from pictolex.formats.downloads import RemoteImage, WordDirectory

SUFFIXES = {
    "JPEG": ".jpg",
    "PNG": ".png",
    "GIF": ".gif",
    "WEBP": ".webp",
    "AVIF": ".avif",
    "BMP": ".bmp",
    "TIFF": ".tif",
}
MOST_PIXELS = 50_000_000
GONE = (404, 410)

_decoding = threading.Lock()  # one at a time, since a small file can fill much memory


@dataclass
class Outcome:
    saved: int = 0
    is_finished: bool = False
    skipped: Counter[str] = field(default_factory=Counter)  # pictures, by reason
    search_failure: str = ""
    stop: str = ""


def fill(folder: WordDirectory, results: Iterable[RemoteImage], top: int, web: Web, language: str) -> Outcome:
    """Download results in order until the word has `top` pictures. It is unfinished if trying again might add some."""
    outcome, may_pass = Outcome(), False
    seen = set(folder.progress.taken)
    try:
        for found in islice(results, len(seen) + 3 * top + 20):
            if found.addresses[0] in seen:
                continue
            seen.add(found.addresses[0])
            try:
                outcome.saved += folder.add(found, *_first_copy(found, web), language)
            except FetchError as error:
                outcome.skipped[str(error)] += 1
                may_pass |= not _is_lasting(error)
            if len(folder.pictures) >= top or web.ended.is_set():
                break
    except FetchError as error:
        outcome.search_failure = str(error)
    except StopError as error:
        outcome.stop = str(error)
    else:
        # When every picture fails, the fault is more likely here, as behind a network's login page.
        all_failed = bool(outcome.skipped) and not folder.pictures
        outcome.is_finished = len(folder.pictures) >= top or not (may_pass or all_failed or web.ended.is_set())
    return outcome


def _is_lasting(error: FetchError) -> bool:
    return isinstance(error, UnusableError) or (isinstance(error, StatusError) and error.status in GONE)


def _first_copy(found: RemoteImage, web: Web) -> tuple[bytes, str]:
    errors = []
    for address in found.addresses:
        try:
            content = web.get(Request(address))
            return content, picture_suffix(content)
        except FetchError as error:
            errors.append(error)
    raise min(errors, key=_is_lasting)


def picture_suffix(content: bytes) -> str:
    """The file name's ending for a picture that decodes in full, whatever its address and headers claim."""
    Image.init()
    try:
        picture = Image.open(io.BytesIO(content), formats=[name for name in SUFFIXES if name in Image.OPEN])
    except Exception:  # Pillow raises many kinds on damaged data
        raise UnusableError("not a picture") from None
    if picture.width * picture.height > MOST_PIXELS:
        raise UnusableError(f"over the limit of {MOST_PIXELS:,} pixels")
    try:
        with _decoding:
            decode(content, least_side=1)
    except UnreadablePictureError:
        raise UnusableError("a damaged picture") from None
    return SUFFIXES.get(str(picture.format), ".jpg")  # a camera's JPEG may call itself MPO
