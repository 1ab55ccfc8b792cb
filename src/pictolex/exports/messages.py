"""The book's own sentences in the reader's language, from gettext catalogues."""

import gettext
import io
import re
from pathlib import Path

from pictolex.core.errors import InputError
from pictolex.core.tags import get_display_name, match_tags, parse_tag
from pictolex.formats.catalogues import parse_catalogue
from pictolex.formats.files import PathLike

CATALOGUE_DIRECTORY = Path(__file__).with_name("catalogues")
PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Messages:
    """`tag` is the language of the catalogue at `path`. A message that it lacks stays in English."""

    def __init__(self, path: PathLike | None = None) -> None:
        self.tag, self._translations = "en", gettext.NullTranslations()
        if path is not None:
            catalogue = parse_catalogue(path, "utf-8")
            catalogue.encoding, catalogue.metadata["Content-Type"] = "utf-8", "text/plain; charset=UTF-8"
            try:
                self._translations = gettext.GNUTranslations(io.BytesIO(catalogue.to_binary()))
            except (ValueError, LookupError) as error:
                raise InputError(
                    f"{path} has an invalid Plural-Forms header ({error}). Check it with msgfmt."
                ) from None
            self.tag = parse_tag(catalogue.metadata.get("Language", "")) or self.tag

    @classmethod
    def load(cls, tag: str) -> Messages:
        """Return the shipped catalogue that fits `tag` best, or else English."""
        paths = {path.stem: path for path in CATALOGUE_DIRECTORY.glob("*.po")}
        matches = match_tags(tag, paths) if tag else []
        return cls(paths[matches[0]] if matches else None)

    def format(self, message: str, **values: object) -> str:
        """Translate `message`, and fill in the placeholders that `values` names. Any other stays as it is."""
        return _fill_placeholders(self._translations.gettext(message), values)

    def format_count(self, singular: str, plural: str, count: int) -> str:
        """The placeholder is {count}."""
        message = self._translations.ngettext(singular, plural, count)
        return _fill_placeholders(message, {"count": f"{count:,}".replace(",", self.thousands_separator)})

    def format_percent(self, fraction: float) -> str:
        return self.format("{percent}%", percent=f"{100 * fraction:.0f}")

    def format_language(self, tag: str) -> str:
        return get_display_name(tag, self.tag) if tag else ""

    @property
    def thousands_separator(self) -> str:
        return self.format("1,000")[1:-3]


def _fill_placeholders(message: str, values: dict[str, object]) -> str:
    return PLACEHOLDER.sub(lambda match: str(values.get(match[1], match[0])), message)
