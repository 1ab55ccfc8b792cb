"""The `export` verb: a saved run, with its decisions, as a file for people or for other programs."""

import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, Self

from pictolex.core.entries import MIN_LIKELY_CONFIDENCE, Candidate
from pictolex.core.errors import InputError
from pictolex.core.progress import log
from pictolex.core.tags import is_tag, parse_tag
from pictolex.exports.book import join_language_names, write_book
from pictolex.exports.edition import Edition
from pictolex.exports.lift import PICTURE_DIRECTORY, LiftExport
from pictolex.exports.messages import Messages
from pictolex.exports.seed_lexicon import is_lift_file
from pictolex.exports.selection import (
    KNOWN,
    NOTES,
    UNCHANGED,
    UNTRANSLATED,
    Selection,
    describe_omissions,
    list_translations,
)
from pictolex.exports.tables import write_pairs, write_segment_sheet, write_sheet
from pictolex.exports.tbx import DIALECTS, write_tbx
from pictolex.exports.tmx import write_tmx
from pictolex.formats.files import PathLike, atomic_write, require_path, write_together
from pictolex.runs import outputs
from pictolex.runs.gallery import open_gallery
from pictolex.runs.run import Run
from pictolex.runs.store import open_run

SHEET_FORMATS, LIFT_FORMATS = ("tsv", "csv", "xlsx"), ("lift", "zip")
DICTIONARY_FORMATS = ("tbx", *LIFT_FORMATS, "html")  # which leave out unlikely suggestions by default
FORMATS = (*SHEET_FORMATS, "txt", *DICTIONARY_FORMATS, "tmx")
LOCAL_TAGS = ("qaa", "qab")  # ISO 639 reserves these codes for local use


class _Counts(NamedTuple):
    pairs: int
    checked: int


class Exported(_Counts):
    """How many `pairs` were written, and how many of them a person `checked`. `left_out` counts omissions by reason."""

    left_out: dict[str, int]

    def __new__(cls, pairs: int, checked: int, left_out: Mapping[str, int] | None = None) -> Self:
        exported = super().__new__(cls, pairs, checked)
        exported.left_out = dict(left_out or {})
        return exported

    def __str__(self) -> str:
        checked = f"A person checked {self.checked:,}." if self.checked else "Nobody has checked them."
        left_out = f" Left out: {describe_omissions(self.left_out)}." if self.left_out else ""
        return f"Wrote {self.pairs:,} pair{'s' * (self.pairs != 1)}. {checked}{left_out}"


class ExportedSegments(Exported):
    def __str__(self) -> str:
        return f"Wrote {self.pairs:,} segment{'s' * (self.pairs != 1)}."


def export(
    run: PathLike,
    output: PathLike,
    *,
    reverse: bool = False,
    only_checked: bool = False,
    only_new: bool = False,
    since: int | None = None,
    segments: bool = False,
    top: int | None = None,
    min_confidence: float | None = None,
    no_names: bool = False,
    numbers: bool = False,
    notes: bool = False,
    title: str | None = None,
    alphabet: str | None = None,
    languages: Sequence[str] | None = None,
    tbx_version: int = 2008,
    gloss_languages: str | Sequence[str] | None = None,
    catalogue: PathLike | None = None,
) -> Exported:
    """Write each word's accepted translations, or else its best candidate and its other senses.

    Args:
        run: the folder of a saved run.
        output: the file. Its ending gives the format: .xlsx, .csv, .tsv, .txt, .tbx, .lift, .zip, .html or .tmx.
        reverse: go from the target language to the source.
        only_checked: leave out what no person checked.
        only_new: leave out what the seed has, and in LIFT also what the last export had.
        since: with `only_new`, the number of the last LIFT export that was imported, or 0 for none.
        segments: write a sheet of the segments that translate a term in a rejected or less common way.
        top: give each undecided word this many candidates, in place of its senses.
        min_confidence: leave out suggestions less likely than this (default: 0.5 in .html, LIFT and TBX, else 0).
        no_names: leave out names and numbers.
        numbers: keep numbers in .html, as the other formats do.
        notes: keep the reviewers' notes in .html and .tbx, as sheets and LIFT do.
        title: the title of a .html or .tbx file (default: from the languages' names).
        alphabet: the headwords' letters in order, such as "a b c ch d" (default: the language's own).
        languages: the tags of the run's source and gloss languages, whatever the direction (default: the run's).
        tbx_version: the version of TBX-Basic, 2008 or 2019.
        gloss_languages: the tags of those to write, in order (default: all, or the first where only one fits).
        catalogue: a gettext PO file with the book's own sentences (default: that of the first gloss language).
    """
    path, file_format = Path(output), Path(output).suffix.lower()[1:]
    is_lift = file_format in LIFT_FORMATS
    if file_format not in FORMATS:
        raise InputError(f"{output}: the ending gives the format. Use one of: .{', .'.join(FORMATS)}.")
    if alphabet is not None and len(alphabet.replace(",", " ").split()) < 2:
        raise InputError('`alphabet` takes the letters in order with spaces between them, as in "a b c ch d".')
    if segments and file_format not in SHEET_FORMATS:
        raise InputError("`segments` writes a sheet. Name a .xlsx, .csv or .tsv file.")
    if since is not None and not (is_lift and only_new and since >= 0):
        raise InputError("`since` is the number of an earlier export, or 0. It needs `only_new` and a LIFT file.")
    if tbx_version not in DIALECTS:
        raise InputError(f"`tbx_version` must be 2008 or 2019, not {tbx_version}.")
    if title and file_format not in ("html", "tbx"):
        log.warning("A .%s file has no title, so `title` is not used.", file_format)
    if catalogue and file_format != "html":
        log.warning("Only a book has sentences of its own, so `catalogue` is not used.")
    messages = Messages(require_path(catalogue)) if catalogue else None
    with open_run(run) as opened, open_gallery(opened) as gallery:
        outputs.guard_outputs([output], run=opened)
        if min_confidence and not opened.get_metadata("calibrated"):
            raise InputError(f"{run} has no confidences, which only `method=auto` gives. Leave out `min_confidence`.")
        tags = _resolve_tags(opened, languages, are_required=file_format in ("tbx", "tmx", *LIFT_FORMATS))
        keys = _select_gloss_languages(opened, gloss_languages, reverse or segments or file_format == "txt")
        first_threshold, further_threshold = _get_thresholds(opened, file_format, min_confidence, top)
        selection = Selection(
            gloss_languages=keys,
            top=top,
            min_confidence=first_threshold,
            min_further_confidence=further_threshold,
            only_checked=only_checked,
            # A LIFT export compares itself with a LIFT seed, sense by sense.
            excludes_seed=only_new and not (is_lift and (is_lift_file(opened.seed_file) or not opened.has_seed)),
            includes_names=not no_names,
            includes_numbers=not no_names and (numbers or file_format != "html"),
            includes_all_ways=file_format in SHEET_FORMATS,
            includes_rejections=is_lift or file_format == "tbx",
            includes_untranslated=file_format in (*SHEET_FORMATS, "txt") or (is_lift and not first_threshold),
        )
        result: Exported
        if segments or file_format == "tmx":
            with opened.transaction(is_writing=False), atomic_write(output) as file:
                if segments:
                    result = ExportedSegments(write_segment_sheet(file, opened, keys[0], only_checked, file_format), 0)
                else:
                    result = ExportedSegments(write_tmx(file, opened, tags, keys, reverse), 0)
        elif is_lift:
            with opened.transaction(is_writing=opened.is_writable):
                edition = Edition(opened, gallery, selection, tags, reverse, alphabet)
                result = _export_lift(path, edition, only_new, since)
        else:
            with opened.transaction(is_writing=False):
                edition = Edition(opened, gallery, selection, tags, reverse, alphabet)
                result = _export_edition(path, edition, messages, title, notes, tbx_version)
        outputs.record_known_files(opened, [output])
    log.info(
        "%s: %s%s", output, result, " The checked pairs come first." * (file_format == "txt" and result.checked > 0)
    )
    return result


def _get_thresholds(run: Run, file_format: str, min_confidence: float | None, top: int | None) -> tuple[float, float]:
    """Return the confidence that an entry's first suggestion needs, and that a further one needs."""
    if min_confidence is not None or not run.get_metadata("calibrated"):
        return min_confidence or 0, min_confidence or 0
    if file_format in DICTIONARY_FORMATS:
        return MIN_LIKELY_CONFIDENCE, MIN_LIKELY_CONFIDENCE
    # An unlikely further translation is often only a neighboring word, as "douleur" is for "chest".
    return 0, 0 if top or file_format in SHEET_FORMATS else MIN_LIKELY_CONFIDENCE


def _select_gloss_languages(run: Run, tags: str | Sequence[str] | None, fits_only_one: bool) -> list[str]:
    """Return the values of `Candidate.language` to export."""
    keys = list(dict.fromkeys(map(run.resolve_language, [tags] if isinstance(tags, str) else tags or ())))
    if fits_only_one and len(keys) > 1:
        raise InputError("Pairs, segments and a reversed export have one gloss language. Give `gloss_languages` one.")
    if fits_only_one and not keys and len(run.gloss_languages) > 1:
        log.info("Only the glosses in %s fit in this export. `gloss_languages` can name another.", run.tags[1])
    return keys or run.gloss_languages[: 1 if fits_only_one else None]


def _resolve_tags(run: Run, languages: Sequence[str] | None, are_required: bool) -> tuple[str, ...]:
    """Return the tags of the source and of each gloss language."""
    given, count = tuple(map(parse_tag, languages or run.tags)), 1 + len(run.gloss_languages)
    tags = (*given[:1], *dict.fromkeys(given[1:]))
    tags += tuple(run.gloss_languages[len(tags) - 1 :]) if tags[1:] else ()  # the further ones need not be repeated
    if len(tags) == len(set(tags)) == count and all(map(is_tag, tags)):
        return tags
    if not are_required:
        return tags if len(tags) == count else run.tags * (count > 2)
    if tags:
        raise InputError(
            f"This format needs {'two' if count == 2 else count} language codes, not {' '.join(given)}. "
            "Give, say, `languages=wo en`."
        )
    log.warning(
        "The run names no languages, so they are written as %s and %s. Name them with `languages`.", *LOCAL_TAGS
    )
    return LOCAL_TAGS


def _require_content(edition: Edition, has_content: bool) -> None:
    if not has_content:
        omissions = describe_omissions(edition.omissions) or "nothing"
        raise InputError(
            f"{edition.run.directory} has no such translations to export (left out: {omissions}). "
            "Check some with pictolex review, or ask for more, as with `min_confidence=0`."
        )


def _summarize(edition: Edition, translations: list[Candidate]) -> Exported:
    return Exported(len(translations), sum(candidate.checked for candidate in translations), +edition.omissions)


def _export_edition(
    path: Path, edition: Edition, messages: Messages | None, title: str | None, includes_notes: bool, tbx_version: int
) -> Exported:
    file_format, translations = path.suffix.lower()[1:], [candidate for _, candidate in edition.iter_pairs()]
    _require_content(edition, bool(edition.entries if file_format in SHEET_FORMATS else translations))
    if file_format in ("html", "tbx"):
        run_entries = edition.run_entries.values()
        edition.omissions[NOTES] += 0 if includes_notes else sum(bool(entry.decision.note) for entry in run_entries)
        edition.omissions[UNTRANSLATED] += sum(not list_translations(entry) for entry in run_entries)
    with atomic_write(path) as file:
        if file_format in SHEET_FORMATS:
            write_sheet(file, edition, file_format)
        elif file_format == "txt":
            write_pairs(file, edition)
        elif file_format == "tbx":
            names = join_language_names(edition, Messages())
            write_tbx(file, edition, title or f"{names} termbase", includes_notes, tbx_version)
        else:
            reader_language = edition.languages[0 if edition.reverse else 1]
            write_book(file, edition, messages or Messages.load(reader_language.tag), title, includes_notes)
    return _summarize(edition, translations)


def _export_lift(path: Path, edition: Edition, only_new: bool, since: int | None) -> Exported:
    """Write a LIFT file with its pictures in a directory beside it, or both in one archive."""
    run, tags = edition.run, edition.identity_tags
    _require_content(edition, bool(edition.entries))
    baseline = outputs.read_lift_baseline(run, tags, since)
    lift = LiftExport(edition, baseline.items, is_incremental=only_new)
    pictures, directory = lift.get_pictures(), path.parent / PICTURE_DIRECTORY
    is_archive, is_later = path.suffix.lower() == ".zip", only_new and baseline.export_id
    if pictures and not is_archive and (directory.is_file() or outputs.is_within_inputs(run, directory)):
        raise InputError(f"{path} needs {directory} for its pictures, which is in use. Export to a folder of its own.")
    with write_together(), atomic_write(path) as file:
        if is_later and (replaced_id := outputs.find_lift_export(run, path)):  # which may not be imported yet
            with atomic_write(backup := path.with_stem(f"{path.stem}.export-{replaced_id}")) as backup_file:
                backup_file.write(path.read_bytes())
            log.warning("%s held export %s, which is now in %s.", path, replaced_id, backup)
        if is_archive:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
                with archive.open(f"{path.stem.removesuffix('.lift')}.lift", "w", force_zip64=True) as member:
                    lift.write(member)
                for name, jpeg in pictures.items():
                    archive.writestr(f"{PICTURE_DIRECTORY}/{name}", jpeg, zipfile.ZIP_STORED)
        else:
            lift.write(file)
            for name, jpeg in pictures.items():
                with atomic_write(directory / name) as picture:
                    picture.write(jpeg)
    if run.is_writable:
        log.info("This is LIFT export %s of the run.", outputs.record_lift_export(run, tags, lift.items, path))
    else:
        log.warning("The run is read-only and cannot record this export, so a later `only_new` will repeat it.")
    if is_later:
        log.warning(
            "It holds only what has changed since export %s (%s), so import that one first. "
            "To include everything again, add `since=0`.",
            *(baseline.export_id, baseline.time[:10]),
        )
    _log_import_advice(run, lift, directory if pictures and not is_archive else None)
    translations = lift.list_written_translations() if only_new else [pair[1] for pair in edition.iter_pairs()]
    edition.omissions[UNCHANGED if is_later else KNOWN] += sum(1 for _ in edition.iter_pairs()) - len(translations)
    return _summarize(edition, translations)


def _log_import_advice(run: Run, lift: LiftExport, picture_directory: Path | None) -> None:
    if picture_directory:
        log.info("Wrote the pictures in %s, which must stay beside the file.", picture_directory)
    if lift.seed_entry_count:
        log.info("%s entries keep their identifiers from the seed.", f"{lift.seed_entry_count:,}")
    elif run.has_seed and not run.seed_file:
        log.warning(
            "The run does not hold its seed's file. If that was a FieldWorks lexicon, its entries would come in as "
            "duplicates: run induce with `seed` and `save` again first, which keeps the decisions."
        )
    log.info(
        "In FieldWorks' import, the default (keep my work) adds new entries and senses but changes no status. "
        "To update statuses too, export with `only_new` and choose to overwrite the current data."
    )
