"""Converting a Toolbox (Shoebox) lexicon with MDF's field markers to LIFT entries."""

import re
from xml.etree.ElementTree import Element, SubElement

from pictolex.core.tags import get_language_code
from pictolex.formats.files import PathLike, read_text, split_lines

TOOLBOX_START = re.compile(rb"(?:^|[\r\n])\\(?:lx|_sh)[ \t]")
FIELD = re.compile(r"(?ms)^\\(\S+)(.*?)(?=^\\|\Z)")
# A gloss, reversal, definition or example's translation, in English (e), the national (n) or the regional (r) language,
# or in one that it names, as \g_Fra does.
TRANSLATION_MARKER = re.compile(r"([grdx])(?:([enr])|_(\w+))")
TRANSLATION_ELEMENTS = {"g": "gloss", "r": "reversal", "d": "definition", "x": "translation"}
FONT_CODE = re.compile(r"\|f\w\{([^{}]*)\}|\b(?:f[a-z]|u[bci]|sc):(?=\S)")  # |fv{word} and fv:word
# MDF does not name these languages, so they get tags for private use.
VERNACULAR, NATIONAL, REGIONAL = "qaa", "x-national", "x-regional"


def read_toolbox_entries(path: PathLike, encoding: str, languages: tuple[str, ...]) -> list[Element]:
    r"""Return an entry for each `\lx` and `\se`. `languages` names the vernacular, and the national language."""
    other_tags = [tag for tag in languages if get_language_code(tag) != "en"]
    vernacular, national = (*other_tags, *(VERNACULAR, NATIONAL)[len(other_tags) :])[:2]
    fields = FIELD.findall("\n".join(split_lines(read_text(path, encoding))))
    if not languages and any(marker == "ge" and value.strip() for marker, value in fields):
        fields = [field for field in fields if not re.fullmatch("[grdx][nr]", field[0])]  # English is the default
    tags = {"e": "en", "n": national, "r": REGIONAL}
    entry = sense = example = Element("header")  # receives the fields above the first record
    root, part_of_speech = Element("lift"), ""
    for marker, value in fields:
        value = " ".join(FONT_CODE.sub(r"\1", value).split())
        if marker in ("lx", "se"):
            entry, part_of_speech = SubElement(root, "entry"), ""
            _add_form(SubElement(entry, "lexical-unit"), "form", vernacular, re.sub(r"\s+\d$", "", value))
        elif marker == "lc":
            _add_form(SubElement(entry, "citation"), "form", vernacular, value)
        if marker in ("lx", "se", "ps", "sn"):
            part_of_speech = value if marker == "ps" else part_of_speech
            sense = SubElement(entry, "sense")
            SubElement(sense, "grammatical-info", value=part_of_speech)
        elif marker == "xv":
            example = SubElement(sense, "example")
            _add_form(example, "form", vernacular, value)
        elif match := TRANSLATION_MARKER.fullmatch(marker):
            name, tag = TRANSLATION_ELEMENTS[match[1]], tags.get(match[2]) or match[3].lower()
            if name == "gloss":
                _add_form(sense, name, tag, value)
            else:
                _add_form(SubElement(example if name == "translation" else sense, name), "form", tag, value)
    return list(root)


def _add_form(parent: Element, name: str, tag: str, text: str) -> None:
    SubElement(SubElement(parent, name, lang=tag), "text").text = text
