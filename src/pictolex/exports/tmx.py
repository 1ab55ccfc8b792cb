"""A run's sentence pairs as a translation memory in TMX 1.4."""

from collections.abc import Iterator, Sequence
from typing import IO

from pictolex.core.errors import InputError
from pictolex.core.version import __version__
from pictolex.exports.xml_output import escape_text, write_document
from pictolex.runs.run import Run

START = """<tmx version="1.4">
<header creationtool="pictolex" creationtoolversion="{version}" segtype="sentence" o-tmf="pictolex"
  adminlang="en" srclang="{tag}" datatype="plaintext"/>
<body>"""


def write_tmx(file: IO[bytes], run: Run, tags: Sequence[str], languages: Sequence[str], reverse: bool) -> int:
    """Write each segment that has text in two languages, and return their number.

    `tags` are those of the source and of each gloss language, and `languages` selects among those. A unit has one text
    in a language, which is that of the first reference that has the segment.
    """
    if not run.get_metadata("has_all_segments"):
        raise InputError(
            f"{run.directory} holds no sentence pairs. If it was made with `parallel`, run pictolex reinduce first."
        )
    unit_count, target_tags = 0, dict(zip(run.gloss_languages, tags[1:], strict=True))
    sides = [(tags[0], [0]), *((target_tags[key], run.list_text_indices(key)) for key in languages)]
    sides = sides[::-1] if reverse else sides

    def iter_units() -> Iterator[str]:
        nonlocal unit_count
        for _, reference, texts in run.iter_segments():
            variants = [
                f'  <tuv xml:lang="{tag}"><seg>{escape_text(" ".join(text.split()))}</seg></tuv>'
                for tag, indices in sides
                if (text := next((texts[index] for index in indices if texts[index].strip()), ""))
            ]
            if len(variants) > 1:
                unit_count += 1
                start = f'<tu tuid="{escape_text(reference)}">' if reference else "<tu>"
                yield "\n".join([start, *variants, "</tu>"])

    write_document(file, START.format(version=__version__, tag=sides[0][0]), iter_units(), "</body>\n</tmx>")
    return unit_count
