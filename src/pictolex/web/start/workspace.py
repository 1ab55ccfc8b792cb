"""The directory whose subdirectories are the runs that the start page lists."""

import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from flask import Flask, abort

from pictolex.core.errors import InputError
from pictolex.core.folding import to_nfc
from pictolex.formats.files import is_visible, list_visible_entries
from pictolex.runs.listing import count_entries
from pictolex.runs.store import DATABASE_FILE, is_run, open_run
from pictolex.web.jobs import Jobs
from pictolex.web.start.form import RUN_KINDS, Form, FormError
from pictolex.web.start.languages import get_language_name
from pictolex.web.start.setup import Setup, has_form, is_saved

MAX_NAME_LENGTH = 60
# What some file system refuses, since a run may be copied to any of them.
INVALID_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f\x7f\ud800-\udfff]|\.$|^(con|prn|aux|nul|com\d|lpt\d)(\.|$)', re.I)


class Workspace:
    """It keeps each run's `Setup` and review app, so that their jobs outlast a request."""

    def __init__(self, directory: Path, threads: int | None, encoder: str | None) -> None:
        self.directory, self._threads = directory, threads
        self._options = {"threads": threads} | ({"encoder": encoder} if encoder else {})
        self._setups: dict[str, Setup] = {}
        self._reviews: dict[str, tuple[Flask, Jobs]] = {}
        self._lock = threading.Lock()

    def describe_runs(self) -> list[dict[str, Any]]:
        """Return the runs and the drafts, the most recently changed first."""
        entries = list_visible_entries(self.directory) if self.directory.is_dir() else []
        runs = [self._describe_run(entry.name) for entry in entries if self._has_run(entry.name)]
        return sorted(runs, key=lambda run: -run["modified"])

    def create_draft(self, name: str, kind: str) -> str:
        """Return `name` as the directory spells it."""
        name = to_nfc(" ".join(name.split()))
        if kind not in RUN_KINDS:
            raise FormError({"kind": "Choose what to make."})
        if not 0 < len(name) <= MAX_NAME_LENGTH:
            raise FormError({"name": f"Type a name of up to {MAX_NAME_LENGTH} characters."})
        if INVALID_NAME.search(name) or not is_visible(name):
            raise FormError(
                {"name": 'A folder cannot have this name. Avoid / \\ : * ? " < > | and a dot at either end.'}
            )
        self.directory.mkdir(parents=True, exist_ok=True)
        try:
            (self.directory / name).mkdir()
        except FileExistsError:
            raise FormError({"name": f"“{name}” exists already. Type another name."}) from None
        self._setups[name] = setup = Setup(self.directory / name, self._options)
        setup.save_form(Form.create_default(kind))
        return name

    def get_setup(self, name: str) -> Setup:
        directory = self._get_directory(name)
        with self._lock:
            if name not in self._setups:
                self._setups[name] = Setup(directory, self._options)
            return self._setups[name]

    def delete_draft(self, name: str) -> None:
        self.get_setup(name).delete_draft()
        self._setups.pop(name, None)

    def get_review_app(self, name: str, create_app: Callable[[Path, Jobs], Flask]) -> Flask:
        directory = self._get_directory(name)
        with self._lock:
            if name not in self._reviews:
                jobs = Jobs(directory, self._threads)
                self._reviews[name] = create_app(directory, jobs), jobs
            return self._reviews[name][0]

    def stop(self) -> None:
        for setup in self._setups.values():
            setup.cancel_job()
        for _, jobs in self._reviews.values():
            jobs.stop()

    def _has_run(self, name: str) -> bool:
        directory = self.directory / name
        return is_visible(name) and directory.name == name and (is_run(directory) or has_form(directory))

    def _get_directory(self, name: str) -> Path:
        if not self._has_run(name):
            abort(404, f"There is no run named “{name}”. It may have been moved or renamed.")
        return self.directory / name

    def _describe_run(self, name: str) -> dict[str, Any]:
        directory, setup = self.directory / name, self._setups.get(name)
        description = {
            "name": name,
            "is_inducing": bool(setup and setup.is_inducing),
            "modified": (directory / DATABASE_FILE if is_run(directory) else directory).stat().st_mtime,
        }
        if not is_saved(directory):
            return description
        try:
            with open_run(directory) as run:
                return description | {"counts": count_entries(run), "languages": list(map(get_language_name, run.tags))}
        except InputError as error:
            return description | {"problem": str(error)}
