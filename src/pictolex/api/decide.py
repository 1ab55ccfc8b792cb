"""The `decide` verb: a colleague's spreadsheet, or pairs in memory, as decisions."""

from dataclasses import dataclass, field

from pictolex.core.errors import InputError
from pictolex.core.options import shared_options
from pictolex.formats.files import PathLike
from pictolex.formats.sheets import read_sheet
from pictolex.pipeline.arguments import DictionaryLike, is_path, load_dictionary
from pictolex.runs.decisions import record_pairs
from pictolex.runs.history import resolve_author
from pictolex.runs.outputs import record_input_paths, record_known_files
from pictolex.runs.sheet_import import import_sheet
from pictolex.runs.store import open_run


@dataclass
class Decided:
    """How many words changed. `left_out` says, line by line, which edits were not taken and why."""

    words: int = 0
    left_out: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return "\n".join([f"Recorded decisions on {self.words:,} words.", *self.left_out])


@shared_options()
def decide(
    run: PathLike,
    sheet: PathLike | None = None,
    *,
    accepted: DictionaryLike | None = None,
    rejected: DictionaryLike | None = None,
    language: str | None = None,
    author: str | None = None,
    encoding: str = "utf-8",
) -> Decided:
    """Record a sheet's edits, or the given pairs, as one step that can be undone.

    An edit is left out if it contradicts a decision that its row did not show. It then counts as a disagreement.

    Args:
        run: a folder from `induce` with `save`.
        sheet: an .xlsx, .csv or .tsv file from `export`, edited.
        accepted: pairs that are right.
        rejected: pairs that are wrong.
        language: the tag of the pairs' gloss language (default: the run's first). An exported sheet names its own.
        author: whose decisions they are (default: the name of your account).
    """
    if (sheet is None) == (accepted is None and rejected is None):
        raise InputError("Give either a sheet, or accepted and rejected pairs.")
    author = resolve_author(author)
    with open_run(run) as opened:
        gloss_language = opened.resolve_language(language)
        if sheet is None:
            tags = (opened.tags[0], gloss_language) if gloss_language else opened.tags[:2]
            accepted_pairs, rejected_pairs = (
                load_dictionary(pairs, "decisions", encoding, tags).pairs if pairs else []
                for pairs in (accepted, rejected)
            )
            with opened.transaction():
                record_input_paths(opened, filter(is_path, (accepted, rejected)))
                return Decided(record_pairs(opened, accepted_pairs, rejected_pairs, author, gloss_language))
        rows = [row for row in read_sheet(sheet, encoding) if row.source]
        with opened.transaction():
            result = Decided(*import_sheet(opened, sheet, rows, author, language))
            if not result.left_out:
                record_known_files(opened, [sheet])
            return result
