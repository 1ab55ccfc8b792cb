"""The page's requests. Each opens the run anew, and answers only once its change is on disk."""

import math
import mimetypes
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, render_template, request, send_from_directory

from pictolex.core.entries import PARTS_OF_SPEECH, Candidate, Entry
from pictolex.core.errors import InputError, require_choice
from pictolex.core.typed import one_line
from pictolex.runs import decisions, history
from pictolex.runs.estimates import estimate_accuracy
from pictolex.runs.gallery import open_gallery
from pictolex.runs.listing import list_entry_ids
from pictolex.runs.occurrences import iter_occurrences
from pictolex.runs.run import Run
from pictolex.runs.store import open_run
from pictolex.web import views
from pictolex.web.guard import Tokens, guard
from pictolex.web.jobs import Jobs, build_download_name
from pictolex.web.step_views import describe_step
from pictolex.web.views import Json

MAX_ROWS, MAX_ID = 500, 1 << 62
ENTRY_PATH = f"/api/words/<int(max={MAX_ID}):entry_id>"
SEGMENT_PAGE_SIZE = 100
MAX_PICTURE_BYTES = 20_000_000
CONFLICT = 409
FORMATS = {
    "xlsx": "Spreadsheet (.xlsx)",
    "html": "Dictionary to read and print (.html)",
    "tbx": "TBX, for translation tools",
    "zip": "LIFT for FieldWorks, with any pictures (.zip)",
    "tmx": "TMX: the sentence pairs",
    "csv": "CSV",
    "tsv": "TSV",
    "txt": "Plain pairs, for VecMap and MUSE",
}
EXPORT_CHOICES: dict[str, Any] = {
    **dict.fromkeys(("reverse", "only_checked", "only_new", "no_names", "numbers", "notes", "segments"), bool),
    **dict.fromkeys(("title", "alphabet", "gloss_languages"), str),
    "min_confidence": int | float,
}

mimetypes.add_type("text/javascript", ".js")  # Windows' registry may say text/plain, which browsers refuse to run


class StaleEntryError(Exception):
    """An edit of an entry that has changed since the page showed it. The argument is the response's body."""


def make_app(directory: Path, author: str, tokens: Tokens, jobs: Jobs) -> Flask:
    app = Flask(__name__)
    guard(app, tokens)
    with open_run(directory) as opened:
        opened.evidence_directory  # noqa: B018 - a run that lacks it is refused before the page opens

    app.register_error_handler(StaleEntryError, lambda error: (error.args[0], CONFLICT))

    @app.get("/")
    def get_page() -> str:
        with _open_for_request(directory) as (run, _):
            formats = {
                key: label for key, label in FORMATS.items() if key != "tmx" or run.get_metadata("has_all_segments")
            }
            return render_template(
                "page.html",
                run=run,
                author=author,
                formats=formats,
                tags=PARTS_OF_SPEECH,
                max_picture_bytes=MAX_PICTURE_BYTES,
            )

    _add_reading_routes(app, directory, author)
    _add_decision_routes(app, directory, author)
    _add_job_routes(app, directory, jobs)
    return app


def _add_reading_routes(app: Flask, directory: Path, author: str) -> None:
    @app.get("/api/words")
    def list_entries() -> Json:
        """Return the list, and the entry to show: the word `at` if it is listed or `pinned`, and else the first."""
        search, state, order, word = (request.args.get(name, "") for name in ("search", "state", "order", "at"))
        with _open_for_request(directory) as (run, language):
            entry_id = run.find_id(word) if word else None
            pinned_id = entry_id if "pinned" in request.args else None
            if state == "sample":
                stored_ids = [int(part) for part in re.findall(r"\d{1,18}", request.args.get("sample", ""))[:MAX_ROWS]]
                ids = list(filter(run.get_entry, stored_ids))
                ids = ids or estimate_accuracy(run, _get_threshold(), language).sample_ids
                ids = [pinned_id, *ids] if pinned_id and pinned_id not in ids else ids
            else:
                ids = list_entry_ids(run, one_line(search), state or "all", order or "list", pinned_id, language)
            entry = run.get_entry(entry_id if entry_id and entry_id in ids else ids[0]) if ids else None
            word_view = entry and views.describe_entry(run, entry, language, author)
            return {"ids": ids, "word": word_view, "summary": views.describe_run(run, language)}

    @app.get("/api/rows")
    def get_rows() -> Json:
        ids = [entry_id for entry_id in request.args.getlist("id", int)[:MAX_ROWS] if abs(entry_id) < MAX_ID]
        search = one_line(request.args.get("search", ""))
        with _open_for_request(directory) as (run, language):
            entries = filter(None, map(run.get_entry, ids))
            rows = {str(entry.id): views.describe_row(run, entry, language, search) for entry in entries}
            return {"rows": rows, "edition": run.get_metadata("edition")}

    @app.get(ENTRY_PATH)
    def get_entry(entry_id: int) -> Json:
        with _open_for_request(directory) as (run, language):
            entry = run.get_entry(entry_id)
            return {"word": entry and views.describe_entry(run, entry, language, author)}

    @app.get(f"{ENTRY_PATH}/<any(segments, occurrences):scope>")
    def list_segments(entry_id: int, scope: str) -> Json:
        """Return a page of the segments that have the translation `target`, or of all that have the headword."""
        target, start = request.args.get("target", ""), min(max(0, request.args.get("start", 0, int)), MAX_ID)
        with _open_for_request(directory) as (run, language):
            entry = _require_entry(run, entry_id).select_language(language)
            candidate = next((c for c in entry.candidates if c.target == target), Candidate("", language=language))
            segment_ids = (
                (segment_id for segment_id in candidate.segments if segment_id >= start)
                if scope == "segments"
                else iter_occurrences(run, entry.headword, start)
            )
            examples = views.describe_examples(run, entry, candidate, islice(segment_ids, SEGMENT_PAGE_SIZE))
            return {"examples": examples, "next": next(segment_ids, None)}

    @app.get("/pictures/<evidence_name>/<int(signed=True):image_id>")
    def get_picture(evidence_name: str, image_id: int) -> Response:
        with open_run(directory) as run, open_gallery(run) as gallery:
            is_current = evidence_name == run.evidence_directory.name and abs(image_id) < MAX_ID
            content = (is_current and gallery.read_jpeg(image_id)) or abort(404, "The run has no such picture.")
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400, immutable"})


def _add_decision_routes(app: Flask, directory: Path, author: str) -> None:
    def apply_change(change: Callable[[Run, str], int | None]) -> Json:
        """`change` returns the id of the entry to show. The response also describes its step, if it made one."""
        with _open_for_request(directory) as (run, language):
            previous_step_id, response = history.find_last_step(run, author), dict[str, Any]()
            if entry_id := change(run, language):
                response["word"] = views.describe_entry(run, _require_entry(run, entry_id), language, author)
            if (step_id := history.find_last_step(run, author)) and step_id != previous_step_id:
                response["step"] = describe_step(run, step_id)
            return response | {"summary": views.describe_run(run, language)}

    @app.post("/api/decide")
    def edit_entry() -> Json:
        """It is refused unless the page showed the entry's latest `revision`. `language` overrides the page's."""
        word, action, text, subject = (_get_field(name, str) for name in ("word", "action", "text", "subject"))

        def change(run: Run, language: str) -> int:
            entry, revision = run.find_entry(word), _get_field("revision", int)
            if not entry or entry.word != word or views.compute_revision(run, entry, language) != revision:
                error = f"{word} was changed in another window, or by someone else. This is how it stands now."
                current = entry and views.describe_entry(run, entry, language, author)
                raise StaleEntryError({"error": error, "word": current})
            if (tag := _get_field("language", str | None)) is not None:
                language = run.resolve_language(tag)
            return decisions.edit_entry(run, entry, action, text, subject, author, language)

        return apply_change(change)

    @app.post("/api/words")
    def add_entry() -> Json:
        return apply_change(lambda run, _: decisions.add_entry(run, _get_field("word", str), author))

    @app.put(f"{ENTRY_PATH}/picture")
    def add_picture(entry_id: int) -> Json:
        request.max_content_length = MAX_PICTURE_BYTES
        content, credit = request.get_data(), request.args.get("credit", "")
        return apply_change(
            lambda run, _: decisions.add_picture(run, _require_entry(run, entry_id), content, credit, author)
        )

    @app.get("/api/undo")
    def get_last_step() -> Json:
        before = min(max(0, request.args.get("before", MAX_ID, int)), MAX_ID)
        with _open_for_request(directory) as (run, _):
            step_id = history.find_last_step(run, author, before)
            return {"step": step_id and describe_step(run, step_id)}

    @app.post("/api/undo")
    def undo_step() -> Json:
        if not 0 < (step_id := _get_field("step", int)) < MAX_ID:
            raise InputError("There is no such step.")
        with _open_for_request(directory) as (run, language):
            history.undo_step(run, author, step_id)
            step = describe_step(run, step_id)
            entry = run.find_entry(step["word"]) if step["word"] else None
            word_view = entry and views.describe_entry(run, entry, language, author)
            return {"undone": step, "word": word_view, "summary": views.describe_run(run, language)}

    @app.get("/api/bulk")
    def preview_bulk() -> Json:
        with _open_for_request(directory) as (run, language):
            threshold = _get_threshold()
            response = {
                "count": decisions.count_bulk_candidates(run, threshold, language),
                "edition": run.get_metadata("edition"),
            }
            if run.get_metadata("calibrated"):
                judged_count, estimate, sample_ids = estimate_accuracy(run, threshold, language)
                response["estimate"] = estimate._asdict() | {"decisions": judged_count, "sample": len(sample_ids)}
            return response

    @app.post("/api/bulk")
    def accept_in_bulk() -> Json:
        """It is refused unless it does exactly what its preview showed."""
        threshold, expected = _get_threshold(), (_get_field("count", int), _get_field("edition", str))

        def change(run: Run, language: str) -> None:
            if (decisions.count_bulk_candidates(run, threshold, language), run.get_metadata("edition")) != expected:
                abort(CONFLICT, "The run has changed since these words were counted. Look at the new count.")
            decisions.accept_in_bulk(run, threshold, author, language)

        return apply_change(change)


def _add_job_routes(app: Flask, directory: Path, jobs: Jobs) -> None:
    @app.get("/api/jobs/<verb>")
    def get_job_status(verb: str) -> Json:
        return jobs.status(verb)

    @app.post("/api/jobs/reinduce")
    def start_reinduction() -> Json:
        jobs.reinduce()
        return jobs.status("reinduce")

    @app.post("/api/jobs/export")
    def start_export() -> Json:
        file_format = require_choice("The format", _get_field("format", str), tuple(FORMATS))
        options = {name: _get_field(name, kind) for name, kind in EXPORT_CHOICES.items() if name in request.get_json()}
        with open_run(directory) as run:
            tags = tuple(one_line(_get_field(side, str)) for side in ("source", "target"))
            if any(tags) and tags != run.tags[:2]:
                options["languages"] = tags
            gloss_tags = [options["gloss_languages"]] if "gloss_languages" in options else dict.fromkeys(run.tags[1:])
            is_single = options.get("reverse") or options.get("segments") or file_format == "txt"
            exported_tags = (*run.tags[:1], *islice(gloss_tags, 1 if is_single else None))
            jobs.export(build_download_name(directory.name, exported_tags, file_format, options), options)
        return jobs.status("export")

    @app.get("/downloads/<path:file>")
    def get_download(file: str) -> Response:
        return send_from_directory(jobs.downloads, file, as_attachment=True)


@contextmanager
def _open_for_request(directory: Path) -> Iterator[tuple[Run, str]]:
    """Yield the run, and the gloss language that the page shows."""
    with open_run(directory) as run, run.transaction(is_writing=request.method in ("POST", "PUT")):
        yield run, run.resolve_language(request.args.get("language"))


def _require_entry(run: Run, entry_id: int) -> Entry:
    return run.get_entry(entry_id) or abort(404, "The run has no such entry.")


def _get_threshold() -> float:
    threshold = request.args.get("threshold", math.nan, float)
    if not math.isfinite(threshold):
        raise InputError("The threshold must be a number.")
    return threshold


def _get_field(name: str, expected_type: Any) -> Any:
    body = request.get_json()
    value = body.get(name) if isinstance(body, dict) else None
    is_unencodable = isinstance(value, str) and value != value.encode(errors="replace").decode()
    if not isinstance(value, expected_type) or is_unencodable:
        raise InputError(f"The request lacks a proper {name}.")
    return value
