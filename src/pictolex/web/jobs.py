"""Long work, in processes of its own, so that the page stays quick and the memory is given back."""

import json
import re
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from pictolex.core.errors import InputError

# The choices of `export` that change what a file holds, as they appear in its name.
NAME_PARTS = {"only_checked": "checked", "only_new": "new", "no_names": "no-names", "notes": "notes"}
STOP_TIMEOUT_SECONDS = 3  # a compiled loop or a download thread does not notice SIGTERM
INVALID_NAME_CHARACTERS = re.compile(r"[^\w.-]+")


class Job:
    """One call of a verb. `status` has the latest of what its worker reported, and whether it is still `running`."""

    def __init__(self, verb: str, options: dict[str, Any], **status: Any) -> None:
        self.verb, self._start_time = verb, time.monotonic()
        self.status: dict[str, Any] = {"running": True, **status}
        # -P keeps a file such as random.py in the current folder from being imported.
        command = [sys.executable, "-P", "-m", "pictolex.web.worker", verb, json.dumps(options)]
        self._process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE)
        self._watcher = threading.Thread(target=self._watch, daemon=True)
        self._watcher.start()

    @property
    def elapsed_seconds(self) -> float:
        return time.monotonic() - self._start_time

    def _watch(self) -> None:
        with self._process:
            for line in self._process.stdout or ():
                with suppress(ValueError, TypeError):  # a library may print too
                    self.status = self.status | json.loads(line)
        ended = self.status.keys() & {"result", "problem"}
        ending = {} if ended else {"problem": "It stopped, perhaps for lack of memory. The terminal may say more."}
        self.status = self.status | ending | {"running": False}

    def stop(self) -> None:
        """The run stays as it was."""
        self._process.terminate()
        self._watcher.join(STOP_TIMEOUT_SECONDS)
        self._process.kill()
        self._watcher.join()


class Jobs:
    """A page's re-induction and export. One of each kind runs at a time."""

    def __init__(self, directory: Path, threads: int | None) -> None:
        self._directory, self._threads = directory, threads
        self._latest: dict[str, Job] = {}
        self._lock = threading.Lock()
        self._scratch: tempfile.TemporaryDirectory[str] | None = None

    def status(self, verb: str) -> dict[str, Any]:
        return self._latest[verb].status if verb in self._latest else {"running": False}

    def reinduce(self) -> None:
        with self._lock:
            if not self.status("reinduce")["running"]:
                self._latest["reinduce"] = Job("reinduce", {"run": str(self._directory), "threads": self._threads})

    def export(self, name: str, options: dict[str, Any]) -> None:
        """Its status gives the `file`, which is in `downloads` until the page is closed."""
        with self._lock:
            if self.status("export")["running"]:
                raise InputError("Another export is under way. Wait for it to end.")
            file = f"{uuid.uuid4().hex}/{name}"
            paths = {"run": str(self._directory), "output": str(self.downloads / file)}
            self._latest["export"] = Job("export", options | paths, file=file)

    @property
    def downloads(self) -> Path:
        self._scratch = self._scratch or tempfile.TemporaryDirectory()
        return Path(self._scratch.name)

    def stop(self) -> None:
        for job in self._latest.values():
            job.stop()
        if self._scratch:
            self._scratch.cleanup()


def build_download_name(run: str, tags: tuple[str, ...], ending: str, options: dict[str, Any]) -> str:
    """A name that tells exports apart, such as bible.en-sw.checked.xlsx."""
    sides = list(options.get("languages") or tags)
    direction = "-".join(sides[::-1] or ["reverse"]) if options.get("reverse") else "-".join(sides)
    parts = [run, direction, *(part for option, part in NAME_PARTS.items() if options.get(option))]
    if "min_confidence" in options:
        parts.append(f"from-{100 * options['min_confidence']:g}")
    return INVALID_NAME_CHARACTERS.sub("_", ".".join(filter(None, parts)))[:60].lstrip(".") + f".{ending}"
