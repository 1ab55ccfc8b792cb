"""The library's messages for the setup page: with no option names or server paths, and with the field they concern."""

import re
from pathlib import Path

from pictolex.web.start.languages import UNLISTED_NAME
from pictolex.web.start.uploads import SINGLE_FILE_FIELDS, TEXT_FIELDS

PAGE_FIELD = "page"  # for an error that concerns no single field
OPTION = re.compile(r"`([a-z_]+)(?:=[^`]*)?`")
BYTE_CONTEXT = re.compile(r""" \(near b(['"]).*?\1\)""")  # of a decoding error
SENTENCE_BOUNDARY = re.compile(r"(?<=\.) (?=[A-Z`])")
# A sentence of advice that names an option is replaced by the advice for that option here, or else dropped.
ADVICE_BY_OPTION = {
    "parallel": "It may be in the wrong box. Check whether you have one file with both languages, or a file for each.",
    "seed": "It belongs under “More evidence”, as an existing dictionary.",
    "languages": "Check the languages.",
    "qaa": f"If the language is not among the suggestions, choose “{UNLISTED_NAME}”.",
    "encoding": "Save the file as UTF-8 text, or choose its encoding under “More evidence”.",
    "glossary": "Add a glossary from English into that language, under “More evidence”.",
    "documents": "Put each sentence on a line of its own.",
    "min_term_count": "Add more text.",
    "save": "For other languages, start a new run.",
}
OPTION_NOUNS = {"parallel": "The text", "candidates": "possible translations", "seed": "the existing dictionary"}
FIELDS_BY_OPTION = {
    "languages": "language-0",
    "parallel": TEXT_FIELDS[0],
    "min_term_count": TEXT_FIELDS[0],
    **{field: field for field in ("images", *SINGLE_FILE_FIELDS)},
}
DIRECTORY_NOUNS = {"images": "your photos", TEXT_FIELDS[0]: "your text"}


def reword_message(message: str, upload_directory: Path) -> str:
    """An uploaded file gets its original name, and a field's directory a noun."""

    def replace_path(path: re.Match[str]) -> str:
        return "" if path["separator"] else DIRECTORY_NOUNS.get(path["field"], "your translation")

    message = _compile_path_pattern(upload_directory).sub(replace_path, BYTE_CONTEXT.sub("", message))
    finding, *sentences = SENTENCE_BOUNDARY.split(message)
    finding = OPTION.sub(lambda option: OPTION_NOUNS.get(option[1], option[1].replace("_", " ")), finding)
    advice = [
        reworded
        for sentence in sentences
        for reworded in [ADVICE_BY_OPTION.get(option, "") for option in OPTION.findall(sentence)] or [sentence]
    ]
    return re.sub("^(your|the) ", lambda word: word[0].title(), " ".join(filter(None, [finding, *advice])))


def find_message_field(message: str, upload_directory: Path) -> str:
    """Return the field of the first file in `message`, or else of its first option, or else `PAGE_FIELD`."""
    options = OPTION.findall(message)
    if path := _compile_path_pattern(upload_directory).search(message):
        return path["field"].replace("text", "language") if "languages" in options else path["field"]
    return next((FIELDS_BY_OPTION[option] for option in options if option in FIELDS_BY_OPTION), PAGE_FIELD)


def _compile_path_pattern(upload_directory: Path) -> re.Pattern[str]:
    return re.compile(rf"{re.escape(str(upload_directory))}[/\\](?P<field>[\w-]+)(?P<separator>[/\\]?)")
