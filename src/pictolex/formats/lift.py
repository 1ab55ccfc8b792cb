"""A LIFT lexicon, as FieldWorks, WeSay and The Combine export it: its glosses, grammar and example sentences."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from xml.etree.ElementTree import Element

from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.progress import log
from pictolex.core.segment import Segment
from pictolex.core.tags import OtherLanguagesError, get_language_code, match_tags
from pictolex.formats.escapes import unescape_controls
from pictolex.formats.files import InputFile, PathLike, list_files, list_visible_entries
from pictolex.formats.toolbox import read_toolbox_entries
from pictolex.formats.translations import Translations
from pictolex.formats.xml_files import get_text, is_xml, iter_elements

MAX_DEFINITION_WORDS = 3  # words; a longer one explains rather than translates
MAX_TERMS = 1000  # in one language of one entry, whose pairs grow with the square
MIN_COMPETITOR_FRACTION = 0.2  # a language with fewer glosses than this, beside the main one, is not worth asking about
AFFIX_TYPE = re.compile("(?i)fix|clitic")  # prefix, circumfix, infixing interfix, enclitic, ...
AFFIX_FORM = re.compile(r"^[-=~]|[-=~]$")
COMMENT = re.compile(r"\[[^\[\]]*\]")
REMARK = re.compile(rf"\([^()]*\)|{COMMENT.pattern}")
# Interlinear glosses join the words of one meaning with stops or underscores, and write grammar in capitals.
JOINING = re.compile(r"(?<=[^\W_])(?:\.|_+)(?=[^\W_])")
ABBREVIATION = re.compile(r"(?:\w\.){2,}")
GRAMMAR = re.compile(r"(?:^|[. _])[123](?:\+?[123])?(?i:sg|pl|du|min|aug|[spd]\b)|^[A-Z][A-Z\d._]+$")
# Words of a category's name in English, Spanish, French, Portuguese or Indonesian. The first match counts, so
# "proper noun" and "auxiliary verb" precede "noun" and "verb".
PART_OF_SPEECH_PATTERNS = {
    "PROPN": "proper|propio|propre|próprio|nprop|propn",
    "AUX": "aux(ili\\w+)?",
    "PRON": "pro|pron|prono\\w+",
    "DET": "det|d[eé]termin\\w+|art|art[ií](cle|culo|go)",
    "NUM": "num|num[eé]ral\\w*|cardinal",
    "ADP": "prep|postp?|adp|(pr[eé]|post?|ad)posi\\w+",
    "SCONJ": "subordinat\\w+|subordconn",
    "CCONJ": "conj|cnj|conn|coordconn|connective|[ck]onj[ou]n\\w+",
    "INTJ": "intj|interj\\w*",
    "PART": "prt|part|part[ií](cle|cula|cule|kel)",
    "NOUN": "n|noun|nom|nombre|nomina|sub?stanti\\w+|sustantivo",
    "VERB": "v|vb|v[it]r?|verb[aeo]?",
    "ADJ": "adj|adje\\w+",
    "ADV": "adv|adv[eé]rb\\w*",
}


def _is_own_export(element: Element) -> bool:
    """Return whether pictolex wrote this entry or sense, so that its text follows none of a linguist's conventions.

    Its ids are UUIDs of version 5, where those of other programs are of version 4.
    """
    return bool(re.fullmatch(r"\w{8}-\w{4}-5\w{3}-\w{4}-\w{12}", element.get("guid") or element.get("id", "")))


def _list_lift_files(path: PathLike) -> list[InputFile]:
    """Return the LIFT files in a directory or zip archive. FieldWorks exports one, with images and sounds."""
    if Path(path).is_dir():
        return [Path(entry) for entry in list_visible_entries(path) if entry.name.lower().endswith(".lift")]
    return [file for name, file in list_files(path).items() if name.lower().endswith(".lift") and file != Path(path)]


def contains_lift(path: PathLike) -> bool:
    return bool(_list_lift_files(path))


def find_lift_file(path: PathLike) -> InputFile:
    """Return the LIFT file itself, given that file, or the directory or zip archive that holds it."""
    file, *others = _list_lift_files(path) or [path]
    if others:
        raise InputError(f"{path} holds both {file} and {others[0]}. Name the one to read.")
    return file


def _read_entries(path: PathLike, encoding: str, languages: tuple[str, ...]) -> list[Element]:
    """Return the entries that have not been deleted, from a LIFT or Toolbox lexicon."""
    if not contains_lift(path) and not is_xml(path):
        return read_toolbox_entries(path, encoding, languages)
    return [entry for entry, _ in iter_elements(find_lift_file(path), {"entry"}) if not entry.get("dateDeleted")]


def _get_affix_type(entry: Element) -> str:
    types = (t.get("value", "") for t in entry.findall("trait") if t.get("name") in ("morph-type", "MorphType"))
    return next(filter(AFFIX_TYPE.search, types), "").lower()


def _get_affixes(entry: Element, tag: str) -> Iterator[str]:
    """Yield an affix's forms and allomorphs with a hyphen on each side that joins the stem: ku-, -ni, -um-."""
    for holder, part in ((entry, "lexical-unit/form"), *((variant, "form") for variant in entry.findall("variant"))):
        affix_type = _get_affix_type(holder) or _get_affix_type(entry)
        for form in _get_texts(holder, part, tag):
            letters = form.strip("-=~*")
            joins_left = form.startswith(tuple("-=~")) or affix_type.startswith(("suffix", "enclitic", "infix"))
            joins_right = form.endswith(tuple("-=~")) or affix_type.startswith(("prefix", "proclitic", "infix"))
            if letters and " " not in letters and (joins_left or joins_right):
                yield "-" * joins_left + letters + "-" * joins_right


def get_part_of_speech(sense: Element) -> str:
    """Return the Universal Dependencies tag for a sense's category, or an empty string."""
    info = sense.find("grammatical-info")
    words = re.findall(r"[^\W\d_]+", "" if info is None else info.get("value", "").lower())
    return next(
        (tag for tag, pattern in PART_OF_SPEECH_PATTERNS.items() if any(re.fullmatch(pattern, word) for word in words)),
        "",
    )


def get_headwords(entry: Element, tag: str) -> list[str]:
    """Return the citation forms, since the lexical unit may be a bare stem. An affix has none."""
    if _get_affix_type(entry):
        return []
    forms = _get_texts(entry, "citation/form", tag) or _get_texts(entry, "lexical-unit/form", tag)
    if _is_own_export(entry):
        return forms
    # An asterisk marks a form that is bound or was converted by a program.
    words = (" ".join(REMARK.sub(" ", form).split()).strip("*") for form in forms)
    return [word for word in words if word and not AFFIX_FORM.search(word)]


def get_glosses(sense: Element, tag: str) -> list[str]:
    """Return a sense's glosses, or else its reversals, or else a definition that is as short as a gloss."""
    if sense.find("trait[@name='status'][@value='Disproved']") is not None:
        return []
    if _is_own_export(sense):
        return [gloss for text in _get_texts(sense, "gloss", tag) for gloss in text.split("; ")]  # synonyms
    is_noun = get_part_of_speech(sense) in ("NOUN", "PROPN")
    for part in ("gloss", "reversal/form", "definition/form"):
        texts = _get_texts(sense, part, tag)
        if part == "definition/form":
            texts = [text for text in texts if len(text.split()) <= MAX_DEFINITION_WORDS]
        if meanings := [meaning for text in texts for meaning in _split_meanings(text, is_noun)]:
            return list(dict.fromkeys(meanings))
    return []


def _split_meanings(gloss: str, is_noun: bool) -> Iterator[str]:
    """The meanings of "oil.palm.tree; nut (dry)" are "oil palm tree" and "nut". PST is grammar, a noun's TV is not."""
    for part in re.split(r"[;；、，،]|(?<!\d),|,(?!\d)", REMARK.sub(" ", gloss)):
        meaning = " ".join(part.split()).strip("*?! ")
        if not ABBREVIATION.fullmatch(meaning):
            if (GRAMMAR.search(meaning) and not is_noun) or AFFIX_FORM.search(meaning):
                continue
            meaning = meaning if meaning.replace(".", "").isdigit() else JOINING.sub(" ", meaning).rstrip(".")
        if any(map(str.isalnum, meaning)):
            yield meaning


def _get_texts(element: Element, part: str, tag: str) -> list[str]:
    forms = (form for form in element.findall(part) if form.get("lang", "").lower() == tag.lower())
    return [unescape_controls(text) for form in forms if (text := get_text(form.find("text")))]


def get_senses(entry: Element) -> list[Element]:
    return [element for element in entry.iter() if element.tag in ("sense", "subsense")]


def _count_tags(holders: Iterable[Element], *parts: str) -> Counter[str]:
    """Return, for each writing system, the number of `holders` that have text in it in one of their `parts`."""
    return Counter(
        tag
        for holder in holders
        for tag in {
            form.get("lang", ""): None for part in parts for form in holder.findall(part) if get_text(form.find("text"))
        }
    )


def check_term_count(path: PathLike, *term_lists: list[str]) -> None:
    if max(map(len, term_lists)) > MAX_TERMS:
        raise InputError(f"{path}: an entry has over the limit of {MAX_TERMS:,} terms in one language. Split it.")


def read_lift(path: PathLike, encoding: str, languages: tuple[str, ...]) -> Dictionary:
    """Without `languages`, from the headwords' main writing system to the main language of the glosses."""
    entries = _read_entries(path, encoding, languages)
    headword_tags = _count_tags(entries, "citation/form", "lexical-unit/form")
    gloss_tags = _count_tags(chain(*map(get_senses, entries)), "gloss", "reversal/form", "definition/form")
    if not headword_tags or not gloss_tags:
        raise InputError(f"{path} holds no pairs. No entry has a word in two languages.")
    (source, target), step = _select_tags(path, headword_tags, gloss_tags, languages)
    pairs, skipped_count = [], 0
    parts_of_speech: dict[str, tuple[str, ...]] = {}
    for entry in entries:
        words, senses = get_headwords(entry, source), get_senses(entry)
        glosses = [gloss for sense in senses for gloss in get_glosses(sense, target)]
        check_term_count(path, words, glosses)
        pairs += [(word, gloss) if step > 0 else (gloss, word) for word in words for gloss in glosses]
        skipped_count += not (words and glosses)
        for word in words if step > 0 else ():
            if word_tags := [*parts_of_speech.get(word, ()), *filter(None, map(get_part_of_speech, senses))]:
                parts_of_speech[word] = tuple(dict.fromkeys(word_tags))
    if not pairs:
        raise InputError(f"{path} holds no pairs. No entry has a word in both languages.")
    tags = (source, target)[::step]
    skipped = f"; skipped {skipped_count:,} entries that are affixes or have no translation" if skipped_count else ""
    log.info("%s: read from %s to %s%s", path, *tags, skipped)
    affixes = dict.fromkeys(affix for entry in entries for affix in _get_affixes(entry, source) if step > 0)
    return Dictionary(pairs, str(path), tags, affixes, parts_of_speech)


def read_lift_examples(path: PathLike, encoding: str, languages: tuple[str, ...]) -> Translations:
    """Read the example sentences that have a translation, each once, though several senses may quote it."""
    examples = [example for entry in _read_entries(path, encoding, languages) for example in entry.iter("example")]
    sentence_tags, translation_tags = _count_tags(examples, "form"), _count_tags(examples, "translation/form")
    if not sentence_tags or not translation_tags:
        raise InputError(f"{path} has no example sentence with a translation. Give it as `seed` alone.")
    (source, target), step = _select_tags(path, sentence_tags, translation_tags, languages)
    pairs: dict[tuple[str, str], None] = {}
    for example in examples:
        kinds = sorted(example.findall("translation"), key=lambda kind: "free" not in kind.get("type", "").lower())
        translations = [text for kind in kinds for text in _get_texts(kind, "form", target)]
        for sentence, translation in zip(_get_texts(example, "form", source), translations, strict=False):
            first, second = (" ".join(COMMENT.sub(" ", text).split()) for text in (sentence, translation)[::step])
            pairs[first, second] = None
    tags = (source, target)[::step]

    def read_segments() -> Iterator[Segment]:
        yield from (Segment("", pair) for pair in pairs)
        log.info("%s: read %s example sentences, from %s to %s", path, f"{len(pairs):,}", *tags)

    return Translations(tags, read_segments())


def _select_tags(
    path: PathLike, vernacular: Counter[str], analysis: Counter[str], languages: tuple[str, ...]
) -> tuple[tuple[str, str], int]:
    """Return the writing systems to read, the vernacular first, and 1, or -1 if `languages` reverses them."""
    sides = [[tag for tag, _ in counts.most_common()] for counts in (vernacular, analysis)]
    if not languages:
        main = get_language_code(sides[0][0])
        others = [tag for tag in sides[1] if get_language_code(tag) != main]
        competitors = [tag for tag in others if get_language_code(tag) != get_language_code(others[0])]
        if others and not (competitors and analysis[competitors[0]] >= MIN_COMPETITOR_FRACTION * analysis[others[0]]):
            orthographies = [tag for tag in sides[0] if not re.search("(?i)-(fonipa|zxxx)", tag)] or sides[0]
            return (orthographies[0], others[0]), 1
    choices = []
    for step in (1, -1) if languages else ():
        words, glosses = (
            match_tags(language, tags) for language, tags in zip(languages[:2][::step], sides, strict=True)
        )
        if words and glosses and words[0] != glosses[0]:
            choices.append((min(vernacular[words[0]], analysis[glosses[0]]), step, (words[0], glosses[0])))
    if not choices:
        raise OtherLanguagesError(path, dict.fromkeys(sides[0] + sides[1]), languages)
    _, step, tags = max(choices)  # a few forms are always typed under the wrong language
    return tags, step
