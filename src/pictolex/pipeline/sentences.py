"""Documents as lists of sentences, ready to be aligned."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pictolex.core.errors import InputError
from pictolex.core.progress import log, track
from pictolex.corpus.cleaning import is_short
from pictolex.corpus.language import Language
from pictolex.formats.documents import Paragraph, match_documents, read_paragraphs
from pictolex.pipeline.segments import are_directories, strip_line_markup

type Documents = Mapping[str, Sequence[list[Paragraph]]]  # by file name, each language's paragraphs

# Unicode's rules end a sentence at an initial, at a short abbreviation that they do not list, and at a German ordinal.
# Leaving two sentences joined costs little, since the aligner joins their translations too.
NO_SENTENCE_END = re.compile(r"(?:^|[\s.(])(?:\w|[^\W\d_a-z]\w|\d{1,2}|Abs|Art|Fig|Nos|bzw|vgl)\.\s*$")
LINE_SEPARATOR = "\u2028"  # ends a sentence, and is no part of a paragraph, which has single spaces


@dataclass
class SentenceList:
    """One language's sentences. Document `i` has those from `offsets[i]` to `offsets[i + 1] - 1`."""

    texts: list[str] = field(default_factory=list)
    references: list[str] = field(default_factory=list)
    paragraph_ends: list[bool] = field(default_factory=list)
    offsets: list[int] = field(default_factory=lambda: [0])


def load_documents(paths: Sequence[Any], encoding: str) -> Documents:
    """Read one document, or one directory of them, for each language. A single document's name is empty."""
    files = match_documents(paths) if are_directories(paths) else {"": paths}
    return {
        name: [read_paragraphs(path, encoding) if path else [] for path in versions]
        for name, versions in track(files.items(), "Reading documents", len(files))
    }


def split_documents(documents: Documents, languages: Sequence[Language], name: str) -> list[SentenceList]:
    """Return each language's sentences, without markup. A sentence that was left untranslated is empty."""
    sides = [SentenceList() for _ in languages]
    for index, (side, language) in enumerate(zip(sides, languages, strict=True)):
        paragraphs = (paragraph.text for versions in documents.values() for paragraph in versions[index])
        sentences_by_paragraph = split_sentences(strip_line_markup(paragraphs), language)
        for file_name, versions in documents.items():
            for paragraph, sentences in zip(versions[index], sentences_by_paragraph, strict=False):
                side.texts += sentences
                side.references += [f"{file_name}, {paragraph.location}".removeprefix(", ")] * len(sentences)
                side.paragraph_ends += [number == len(sentences) for number in range(1, len(sentences) + 1)]
            side.offsets.append(len(side.texts))
    _remove_copies(sides, name)
    return sides


def split_sentences(paragraphs: Iterable[str], language: Language) -> Iterator[list[str]]:
    """Yield each paragraph's sentences, by Unicode's rules and the abbreviations that CLDR lists for `language`."""
    from icu4py.breakers import SentenceBreaker

    # One call for all, since a breaker is slow to construct.
    text = "".join(paragraph + LINE_SEPARATOR for paragraph in paragraphs)
    sentences, pending = list[str](), ""
    for piece in SentenceBreaker(text, f"{language.code or 'und'}@ss=standard"):
        *finished, pending = (pending + piece).split(LINE_SEPARATOR)
        for last in finished:
            yield [sentence.strip() for sentence in (*sentences, last) if sentence.strip()]
            sentences = []
        if pending and not NO_SENTENCE_END.search(pending[-8:]):
            sentences.append(pending)
            pending = ""


def _remove_copies(sides: list[SentenceList], name: str) -> None:
    """Empty the sentences that a target has in the source's words. A short one may be a name, and stays."""
    sources = {text for text in sides[0].texts if not is_short(text)}
    copies = [sources.intersection(side.texts) for side in sides[1:]]
    if sources and any(len(texts) > 0.9 * len(sources) for texts in copies):
        raise InputError(f"{name}: the two sides are the same text. Give a text and its translation.")
    for side, texts in zip(sides, [set.intersection(*copies), *copies], strict=True):
        side.texts = ["" if text in texts else text for text in side.texts]
    if count := len(set.union(*copies)):
        log.info("%s: set aside %s sentences as untranslated, since both sides have them", name, f"{count:,}")
