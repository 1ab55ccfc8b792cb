"""Public texts with glossaries, read for fit_term_weights.py.

DATA holds checkouts of three repositories, and a directory of gettext catalogues:

    acter/      AylaRT/ACTER: terms annotated in English, French and Dutch texts of four domains (CC BY-NC-SA 4.0)
    wmt23/      wmt-terminology-task/data-2023, with its two archives unpacked. Only the Czech part is read
    wmt25/      wmt-conference/wmt25-terminology: software documentation and financial reports (CC BY-NC 4.0)
    locale/     usr/share/locale of Debian's gimp-data, gnumeric-common, evolution-common, inkscape and darktable
"""

import json
import re
from functools import partial
from typing import NamedTuple

import numpy as np

from pictolex.formats.markup import clean_pairs, detect_access_key_marks
from pictolex.formats.parallel import read_segments

LOCALES = "de", "es", "fi", "ja", "ru", "tr", "zh_CN"
MAX_LABEL_WORDS, MIN_SEGMENT_WORDS, MAX_SEGMENTS = 3, 6, 3500
REPORT_YEARS = (2015, 2017), (2022, 2024)


class Dataset(NamedTuple):
    """`segments` and `glossary` are pairs of texts. In a monolingual data set, both sides are the same."""

    languages: tuple[str, str]
    segments: list[tuple[str, str]]
    glossary: list[tuple[str, str]]


def list_memories(data):
    """Return a function that reads each bilingual data set, by name."""
    readers = {"wmt23-cs": partial(read_abstracts, data / "wmt23")}
    readers |= {f"wmt25-{language}": partial(read_manuals, data / "wmt25", language) for language in ("de", "es", "ru")}
    readers |= {f"reports-{years[0]}": partial(read_reports, data / "wmt25", years) for years in REPORT_YEARS}
    return readers | {f"catalogues-{name}": partial(read_catalogues, data / "locale" / name) for name in LOCALES}


def list_annotated_texts(data):
    """Return a function that reads each monolingual data set, by name."""
    directories = sorted((data / "acter").glob("*/*/annotated"))
    return {f"acter-{path.parts[-2]}-{path.parts[-3]}": partial(read_acter, path) for path in directories}


def read_lines(path):
    return path.read_text("utf-8").rstrip("\n").split("\n")


def read_abstracts(directory):
    """Czech abstracts of papers on language processing."""
    segments, glossary = [], []
    for part in (directory / "data_dev", directory / "data_test"):
        segments += zip(read_lines(part / "encs.en"), read_lines(part / "encs.cs"), strict=True)
        terms = [term for line in read_lines(part / "encs.term.proper") for term in json.loads(line)]
        glossary += [(term["en"], term["cs"]) for term in terms if term.get("en") and term.get("cs")]
    return Dataset(("en", "cs"), segments[-MAX_SEGMENTS:], glossary)


def read_manuals(directory, language):
    references = directory / "ranking/references"
    sides = (read_lines(references / f"track1raw/term_postedits.test.en{language}.{side}") for side in ("src", "pe"))
    records = map(json.loads, read_lines(references / f"track1/full_data.en{language}.jsonl"))
    glossary = [pair for record in records for pair in record["proper"].items()]
    return Dataset(("en", language), list(zip(*sides, strict=True)), glossary)


def read_reports(directory, years):
    """The Hong Kong Monetary Authority's annual reports, whose paragraphs are aligned."""
    segments, glossary = [], []
    for year in years:
        for record in map(json.loads, read_lines(directory / f"ranking/references/track2/full_data_{year}.jsonl")):
            for english, chinese in zip(record["en"].split("\n\n"), record["zh"].split("\n\n"), strict=False):
                sides = (
                    re.split(r"(?<=\.) (?=[A-Z])|\n", english.strip()),
                    re.split(r"(?<=。)(?=.)|\n", chinese.strip()),
                )
                segments += zip(*sides, strict=True) if len(sides[0]) == len(sides[1]) else [(english, chinese)]
            for term, translations in record["proper"].items():
                pairs = [(term, re.sub(r"[（(].*|[《》]", "", translation).strip()) for translation in translations]
                glossary += [pair[:: 1 if term.isascii() or year % 2 else -1] for pair in pairs if all(pair)]
    return Dataset(("en", "zh"), [tuple(" ".join(side.split()) for side in pair) for pair in segments], glossary)


def read_catalogues(directory):
    """Short messages serve as the glossary, and long ones as the memory."""
    pairs = set()
    for path in directory.rglob("*.mo"):
        sources, targets = map(list, zip(*(segment.texts for segment in read_segments([path])), strict=True))
        clean_pairs(sources, targets, detect_access_key_marks(sources + targets))
        pairs.update(zip(sources, targets, strict=True))
    pairs = sorted(pair for pair in pairs if all(pair) and pair[0] != pair[1])
    segments = [pair for pair in pairs if len(pair[0].split()) >= MIN_SEGMENT_WORDS]
    sample = np.random.default_rng(0).permutation(len(segments))[:MAX_SEGMENTS]
    labels = [tuple(side.strip(" .:：…") for side in pair) for pair in pairs if len(pair[0].split()) <= MAX_LABEL_WORDS]
    glossary = [pair for pair in labels if all(pair) and "…" not in "".join(pair)]
    return Dataset(("en", directory.name.replace("_", "-")), [segments[index] for index in sample], glossary)


def read_acter(directory):
    lines = [line for path in sorted(directory.glob("texts/*.txt")) for line in read_lines(path) if line.strip()]
    sentences = [sentence for line in lines for sentence in re.split(r"(?<=[.?!]) (?=[A-Z])", line)]
    domain, language = directory.parts[-2], directory.parts[-3]
    rows = read_lines(directory / f"annotations/unique_annotation_lists/{domain}_{language}_terms.tsv")
    terms = [term for term, label in (row.split("\t") for row in rows) if label != "OOD_Term"]
    # A termbase holds the names of organizations too, but not those of countries and towns.
    rows = read_lines(directory / f"annotations/unique_annotation_lists/{domain}_{language}_terms_nes.tsv")
    capitals = set(re.findall(r"\b[A-Z]{2,6}\b", " ".join(lines)))
    names = [row.split("\t")[0] for row in rows if row.endswith("Named_Entity")]
    terms += [name for name in names if name.count(" ") > 1 or name.upper() in capitals]
    return Dataset((language, language), [(text, text) for text in sentences], [(term, term) for term in terms])
