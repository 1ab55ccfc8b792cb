"""Look words up in a saved run."""

import sys
from argparse import ArgumentParser
from typing import Any

import pictolex
from pictolex.cli.options import add
from pictolex.core.decision import OPEN
from pictolex.core.entries import Entry
from pictolex.formats.escapes import escape_controls
from pictolex.runs.store import open_run


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a folder from induce --save")
    parser.add_argument("words", nargs="+", metavar="WORD", help="quote a phrase")
    parser.add_argument("--language", metavar="TAG", help="print only this gloss language")
    add(parser, "threads")


def run(folder: str, **options: Any) -> int:
    """Prints word, translation, confidence and status, separated by tabs, and then the tag if there are several gloss
    languages. Exits with 1 if a word is unknown.
    """
    entries = pictolex.translate(folder, **options)
    with open_run(folder) as opened:
        languages, first_tag = opened.gloss_languages, "".join(opened.tags[1:2])
    for word, entry in entries.items():
        if not entry.known:
            near = f" Did you mean: {escape_controls(', '.join(entry.suggestions))}?" if entry.suggestions else ""
            print(f"pictolex: the run has no evidence for {word!r}.{near}", file=sys.stderr)
        elif len(languages) > 1 and not options.get("language"):
            for language in languages:
                _print_translations(word, entry.select_language(language), language or first_tag)
        else:
            _print_translations(word, entry)
    return 0 if all(entry.known for entry in entries.values()) else 1


def _print_translations(word: str, entry: Entry, *last_fields: str) -> None:
    state = entry.decision.state
    rows = [
        (candidate.target, "" if candidate.confidence is None else f"{candidate.confidence:.0%}", candidate.status)
        for candidate in entry.translations
    ]
    for row in rows or [("", "", "no candidates" if state == OPEN else state)]:
        print(*map(escape_controls, (word, *row, *last_fields)), sep="\t")
