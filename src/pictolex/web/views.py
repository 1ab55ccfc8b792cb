"""A run as JSON for the page."""

import zlib
from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from pictolex.core.decision import OPEN, UNDECIDED
from pictolex.core.entries import Candidate, Entry, Sense, group_homographs, select_competing_ways
from pictolex.runs.duplicates import find_duplicates
from pictolex.runs.gallery import TARGET, GalleryImage, open_gallery
from pictolex.runs.listing import count_entries, find_match
from pictolex.runs.occurrences import read_example
from pictolex.runs.run import Run
from pictolex.runs.schema import encode_decision
from pictolex.runs.senses import list_glosses
from pictolex.web.step_views import describe_history

Json = dict[str, Any]


def describe_run(run: Run, language: str) -> Json:
    metadata = {name: run.get_metadata(name) for name in ("edition", "calibrated")}
    return metadata | {"counts": count_entries(run, language)}


def describe_row(run: Run, entry: Entry, language: str, search: str = "") -> Json:
    """Return a row of the list. If `search` matches a translation, the confidence is that translation's."""
    selected = entry.select_language(language)
    translations, decision = selected.translations, selected.decision
    match, candidate = find_match(run, entry, search, language) if search else ("", None)
    candidate = candidate or next(iter(translations), None)
    is_partial = decision.state == OPEN and decision.accepted
    shown = selected.likely_translations if is_partial else translations[: len(decision.accepted) or 1]
    row = {
        "word": entry.word,
        "state": decision.state,
        "note": decision.note,
        "disputed": bool(decision.conflicts),
        "shown": ", ".join(gloss.target for gloss in shown),
        "confidence": candidate and candidate.confidence,
    }
    return row | ({"match": match, "matchConfidence": row["confidence"]} if match else {})


def compute_revision(run: Run, entry: Entry, language: str) -> int:
    """Return a checksum of what was decided about an entry, or 0. Verdicts in other gloss languages do not count."""
    decision, merged_ids = entry.decision.select_language(language), run.list_descendants(entry.id)
    is_undecided = decision == UNDECIDED and not decision.conflicts and not merged_ids
    return 0 if is_undecided else zlib.crc32(f"{encode_decision(decision)}{merged_ids}".encode())


def describe_entry(run: Run, entry: Entry, language: str, author: str) -> Json:
    """Return the candidates and verdicts of one gloss `language`, and the senses with the glosses of all."""
    evidence_name, selected = run.evidence_directory.name, entry.select_language(language)
    decision, glosses = selected.decision, list_glosses(run, entry)

    def describe_images(images: list[GalleryImage]) -> list[Json]:
        return [
            {
                "path": f"/pictures/{evidence_name}/{image.id}",
                "credit": ", ".join(filter(None, image.credit[::-1])),
                "addedId": -image.id if image.id < 0 else None,
            }
            for image in images
        ]

    with open_gallery(run) as gallery:
        pictures = describe_images(gallery.list_entry_images(entry.id))
        candidates = [
            asdict(replace(candidate, segments=()))
            | {
                "senseKey": candidate.sense_key,
                "evidence": list(candidate.evidence.items()),
                "pictures": [] if language else describe_images(gallery.list_images(TARGET, candidate.target)),
                "examples": describe_examples(run, entry, candidate, candidate.lines),
                "segments": len(candidate.segments),
                "author": decision.verdict_authors.get(candidate.target),
            }
            for candidate in selected.candidates
        ]
    duplicates = filter(None, map(run.get_entry, find_duplicates(run, selected)))
    return {
        **describe_row(run, entry, language),
        **{name: getattr(entry.headword, name) for name in ("kind", "count", "forms")},
        **{name: getattr(decision, name) for name in ("accepted", "author", "time")},
        "id": entry.id,
        "language": language,
        "edition": run.get_metadata("edition"),
        "revision": compute_revision(run, entry, language),
        "notes": list(decision.notes.items()),
        "ownNote": decision.get_note(author),
        "conflicts": [conflict._asdict() for conflict in decision.conflicts],
        "history": describe_history(run, entry.id),
        "seed": selected.seed,
        "inconsistent": bool(select_competing_ways(selected.in_use)),
        "pictures": pictures,
        "candidates": candidates,
        "homographs": [[*map(_describe_sense, senses)] for senses in group_homographs(glosses) if senses],
        "otherLanguages": [
            describe_row(run, entry, other) | {"language": other} for other in run.gloss_languages if other != language
        ],
        "duplicates": [{"word": other.word, "count": other.headword.count} for other in duplicates],
    }


def _describe_sense(sense: Sense) -> Json:
    return {
        "key": sense.key,
        "partOfSpeech": sense.part_of_speech,
        "glosses": [{"target": g.target, "language": g.language, "status": g.status} for g in sense.glosses],
        "definitions": {gloss.language: gloss.definition for gloss in sense.glosses},
    }


def describe_examples(run: Run, entry: Entry, candidate: Candidate, segment_ids: Iterable[int]) -> list[Json]:
    return [
        example._asdict() | {"id": segment_id}
        for segment_id in segment_ids
        if (example := read_example(run, entry.headword, candidate.target, segment_id, candidate.language))
    ]
