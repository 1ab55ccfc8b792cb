"""The Bibles, lemmas and glosses that the morphology networks are fitted on.

Finnish, Estonian, Greek and Korean are in no corpus, so that they remain test languages.
"""

import re
import zipfile
from collections import defaultdict
from functools import cache
from typing import NamedTuple
from xml.etree import ElementTree

from pictolex.corpus.language import Language
from pictolex.morphology.lemma_tables import look_up_lemmas

BOOK_CODES_TEXT = (
    "MAT MAR LUK JOH ACT ROM 1CO 2CO GAL EPH PHI COL 1TH 2TH 1TI 2TI TIT PHM HEB JAM 1PE 2PE 1JO 2JO 3JO JUD REV"
)
BOOK_NUMBERS = {code: number for number, code in enumerate(BOOK_CODES_TEXT.split(), 40)}
NEW_TESTAMENT, GOSPELS, LUKE = range(40, 67), range(40, 44), range(42, 43)
ENGLISH = "ENG_WEB_"
# A part of the file name in Zefania-XML-Preservation, or the file name in bible-corpus.
TRANSLATIONS = {
    "ar": "ARA_ARANAV",
    "cs": "2016-10-10_CZE_CZECEP",
    "de": "(SCHLACHTER 1951)",
    "es": "SPA_RVA",
    "he": "HEB_HEBM",
    "hu": "HUN_HUNUJ",
    "la": "LAT_NVLA",
    "ru": "RUS_RST",
    "sw": "Swahili-NT.xml",
    "tl": "TGL_TLGANGBIBLIA",
    "tr": "TUR_BB31",
}
WIKTIONARY_TAGS = {"Noun": "NOUN", "Verb": "VERB", "Adjective": "ADJ", "Adverb": "ADV"}


class Gold(NamedTuple):
    lemmas: dict[str, str]  # by lowercase form
    glosses: dict[str, set[str]]  # by lemma
    tags: dict[str, set[str]]  # by lemma


@cache
def read_bible(directory, name):
    """Return the text of each (book, chapter, verse)."""
    if name.endswith(".xml"):
        segments = ElementTree.parse(directory / "bible-corpus" / "bibles" / name).iter("seg")
        verses = ((segment.get("id").split("."), segment.text or "") for segment in segments)
        return {
            (BOOK_NUMBERS[book], int(chapter), int(verse)): " ".join(text.split())
            for (_, book, chapter, verse), text in verses
            if book in BOOK_NUMBERS
        }
    path = next(path for path in (directory / "Zefania-XML-Preservation").rglob("*.zip") if name in path.name)
    with zipfile.ZipFile(path) as archive:
        root = ElementTree.fromstring(archive.read(next(n for n in archive.namelist() if n.lower().endswith(".xml"))))
    for note in root.iter("NOTE"):
        note.text, note[:] = "", []
    return {
        (int(book.get("bnumber")), int(chapter.get("cnumber")), int(verse.get("vnumber"))): " ".join(
            re.sub(r"\{.*?\}", "", "".join(verse.itertext())).split()
        )
        for book in root.iter("BIBLEBOOK")
        for chapter in book.iter("CHAPTER")
        for verse in chapter.iter("VERS")
    }


def read_parallel_text(directory, name, books):
    """Return the lines of the translation `name` and of the World English Bible, for the book numbers `books`."""
    source, english = read_bible(directory, name), read_bible(directory, ENGLISH)
    references = [key for key in source if key[0] in books and source[key] and english.get(key)]
    return [source[key] for key in references], [english[key] for key in references]


def read_gold(directory, code, forms):
    """Return simplemma's lemmas of `forms`, with Wiktionary's glosses and parts of speech."""
    language = Language(code)
    spellings = {form: (form, language.capitalize(form), language.key(form)) for form in forms}
    table = look_up_lemmas((spelling for group in spellings.values() for spelling in group), language)
    lemmas = {
        form: language.key(lemma)
        for form, group in spellings.items()
        if (lemma := next(filter(None, map(table.get, group)), None))
    }
    glosses, tags = defaultdict(set), defaultdict(set)
    for path in (directory / "wiktionary_bli" / "final").glob(f"{code}-en.*"):
        for line in path.read_text(encoding="utf-8").splitlines():
            word, _, gloss = line.partition("\t")
            glosses[language.key(word)].add(gloss.lower())
            if tag := WIKTIONARY_TAGS.get(path.suffix[1:]):
                tags[language.key(word)].add(tag)
    # simplemma cites Turkish verbs as bare stems, and Latin participles as themselves. Wiktionary does neither.
    unglossed = set(lemmas.values()) - glosses.keys()
    parents = look_up_lemmas(unglossed, language)
    endings = ("mak", "mek") if code == "tr" else ()
    respelled = {
        lemma: word
        for lemma in unglossed
        for word in (language.key(parents.get(lemma, lemma)), *(lemma + ending for ending in endings))
        if word in glosses
    }
    lemmas = {form: respelled.get(lemma, lemma) for form, lemma in lemmas.items()}
    return Gold(lemmas, dict(glosses), dict(tags))
