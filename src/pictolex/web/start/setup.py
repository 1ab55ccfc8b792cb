"""One run of a workspace, from its first upload on: its form, its files, and the job that previews or induces it."""

import shutil
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, get_args

from pictolex.core.errors import InputError
from pictolex.core.progress import Stage
from pictolex.formats.downloads import read_record, write_record
from pictolex.formats.files import RUN_PART, list_visible_entries
from pictolex.runs.store import is_run, open_run
from pictolex.web.jobs import Job
from pictolex.web.start.form import Form, FormError, build_options
from pictolex.web.start.languages import describe_languages
from pictolex.web.start.messages import FIELDS_BY_OPTION, PAGE_FIELD, find_message_field, reword_message
from pictolex.web.start.uploads import FILE_FIELDS, TEXT_FIELDS, Uploads

UPLOAD_DIRECTORY = ".uploads"  # hidden, since `induce` saves a new run only in an otherwise empty directory
FORM_FILE, FORM_VERSION = "form.json", 1
MAX_LISTED_FILES = 2000


class Setup:
    """`options` are keywords of `induce` that the form does not set."""

    def __init__(self, directory: Path, options: Mapping[str, Any]) -> None:
        self.directory, self._options = directory, options
        self.uploads = Uploads(directory / UPLOAD_DIRECTORY)
        stored_form = read_record(self.uploads.directory / FORM_FILE, FORM_VERSION, Form.from_json)
        self.form = stored_form or _infer_form(self._read_run_metadata())
        self._job: Job | None = None
        self._lock = threading.RLock()

    @property
    def is_inducing(self) -> bool:
        return bool((job := self._job) and job.verb == "induce" and job.status["running"])

    def save_form(self, form: Form) -> None:
        with self._lock:
            self.discard_job()
            write_record(self.uploads.directory / FORM_FILE, FORM_VERSION, asdict(form))
            self.form = form
            for field in TEXT_FIELDS[len(form.languages) :]:
                self.uploads.remove_files(field)

    def start_job(self, verb: str) -> None:
        """`verb` is "preview" or "induce". The warnings of a finished preview are not repeated."""
        with self._lock:
            known_warnings = self._job.status.get("warnings", []) if self._job and verb == "induce" else []
            self.discard_job()
            options, metadata = build_options(self.form, self.uploads), self._read_run_metadata()
            _check_no_evidence_lost(options, metadata)
            # A run from the command line keeps the settings that the form lacks.
            options = metadata.get("settings", {}) | options | {"save": str(self.directory)} | dict(self._options)
            if not options["images"]:
                options["encoder"] = None
            self._job = Job(verb, options, stages=_list_stages(options), known_warnings=known_warnings)

    def cancel_job(self) -> None:
        with self._lock:
            if self._job:
                self._job.stop()
            self._job = None

    def discard_job(self) -> None:
        """Call this before the inputs change, since that outdates a preview."""
        with self._lock:
            if self.is_inducing:
                raise InputError("This run is being made. Wait for it, or cancel it.")
            self.cancel_job()

    def delete_draft(self) -> None:
        with self._lock:
            self.discard_job()
            entries = list_visible_entries(self.directory)
            if is_saved(self.directory) or not all(RUN_PART.match(entry.name) for entry in entries):
                raise InputError(f"{self.directory} holds a run or other files, so the page does not delete it.")
            shutil.rmtree(self.directory)

    def describe_state(self) -> dict[str, Any]:
        files = {}
        for field in FILE_FIELDS:
            sizes = self.uploads.get_sizes(field)
            files[field] = {
                "count": len(sizes),
                "bytes": sum(sizes.values()),
                "names": sorted(sizes)[:MAX_LISTED_FILES],
            }
        languages = describe_languages(self.form.languages)
        return {"form": asdict(self.form), "files": files, "languages": languages, "job": self.describe_job()}

    def describe_job(self) -> dict[str, Any] | None:
        if not (job := self._job):
            return None
        status, directory = dict(job.status), self.uploads.directory
        known_warnings = status.pop("known_warnings")
        status["warnings"] = [warning for warning in status.get("warnings", ()) if warning not in known_warnings]
        for name in ("warnings", "notes"):
            status[name] = [reword_message(message, directory) for message in status.get(name, ())]
        if status.get("step"):
            status["step"] = reword_message(status["step"], directory)
        if problem := status.pop("problem", None):
            status["errors"] = {find_message_field(problem, directory): reword_message(problem, directory)}
        return status | {"verb": job.verb, "seconds": job.elapsed_seconds}

    def _read_run_metadata(self) -> dict[str, Any]:
        """It is empty unless the run was saved completely."""
        with suppress(InputError), open_run(self.directory) as run:
            return {name: run.get_metadata(name) or {} for name in ("settings", "given")} | {"tags": run.tags}
        return {}


def has_form(directory: Path) -> bool:
    return (directory / UPLOAD_DIRECTORY / FORM_FILE).is_file()


def is_saved(directory: Path) -> bool:
    """A first save that was cancelled leaves a database with no evidence, which is still a draft."""
    if not is_run(directory):
        return False
    with suppress(InputError), open_run(directory, create=True) as run:
        return bool(run.get_metadata("evidence"))
    return True  # it is damaged, or has a newer format


def _infer_form(metadata: Mapping[str, Any]) -> Form:
    """Return the form of a run that was saved by the command line."""
    term_count, given = metadata.get("settings", {}).get("terms"), metadata.get("given", {})
    kind = "termbase" if term_count else "photos" if "images" in given and "parallel" not in given else "dictionary"
    form = Form.create_default(kind)
    languages = list(metadata.get("tags") or form.languages)
    return replace(form, languages=languages, term_count=str(term_count or form.term_count))


def _check_no_evidence_lost(options: Mapping[str, Any], metadata: Mapping[str, Any]) -> None:
    """`induce` checks this too, but its advice is for the command line."""
    errors = {}
    for option, count in metadata.get("given", {}).items():  # of sides with images, or of targets with text
        if option not in FIELDS_BY_OPTION or (option == "images" and count > 1):
            errors[PAGE_FIELD] = "This run has evidence that only the command line takes, so add to it there."
        elif not options.get(option):
            errors[FIELDS_BY_OPTION[option]] = "The run was made with this evidence. Add it again, or a newer version."
        elif option == "parallel" and options["languages"] and len(options["languages"]) <= count:
            errors["language-1"] = f"The run was made with {count} translations. Add each of them again."
    if errors:
        raise FormError(errors)


def _list_stages(options: Mapping[str, Any]) -> list[str]:
    """Return the stages that have work to do for `options`, in order."""
    has_work = dict.fromkeys(("tokenize", "lemmatize", "align_words"), options["parallel"])
    has_work |= {"translate_phrases": options["terms"], "load_images": options["images"]}
    return [stage for stage in get_args(Stage) if has_work.get(stage, True)]
