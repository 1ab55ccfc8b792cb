"""Runs a verb for the page. Each line that it prints is JSON: progress, messages, or how it ended."""

import json
import logging
import signal
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import pictolex
from pictolex.core.errors import InputError
from pictolex.core.process import configure_process
from pictolex.core.progress import display, log

SECONDS_BETWEEN_REPORTS = 0.2
MAX_MESSAGES = 100  # of each level. A directory of damaged images has a warning for each


def report(**news: Any) -> None:
    print(json.dumps(news), flush=True)


def report_progress(items: Iterable[Any], label: str, total: int | None) -> Iterator[Any]:
    due = 0.0
    for done, item in enumerate(items):
        if time.monotonic() >= due:
            report(step=label, done=done, total=total)
            due = time.monotonic() + SECONDS_BETWEEN_REPORTS
        yield item
    report(step=label, done=total, total=total)


class LogReporter(logging.Handler):
    """Reports each stage and download as it starts, and the lists of `warnings` and of `notes` as they grow."""

    def __init__(self) -> None:
        super().__init__()
        self._messages: dict[str, list[str]] = {"warnings": [], "notes": []}
        self._started_stages: set[str] = set()  # some run again for each further target

    def emit(self, record: logging.LogRecord) -> None:
        level, message = "warnings" if record.levelno >= logging.WARNING else "notes", record.getMessage()
        if stage := getattr(record, "stage", None):
            if stage not in self._started_stages:
                report(stage=stage, step=None, total=None)
            self._started_stages.add(stage)
        elif getattr(record, "is_download", False):
            report(download=message)
        elif message not in self._messages[level] and len(self._messages[level]) < MAX_MESSAGES:
            self._messages[level].append(message)
            report(**{level: self._messages[level]})


def run_verb(verb: str, options: dict[str, Any]) -> Any:
    """`verb` is a function of the API, or "preview". Return its result as a value that JSON can represent."""
    if verb != "preview":
        return str(getattr(pictolex, verb)(**options))
    from pictolex.web.start.preview import build_preview

    return build_preview(options)


def main(verb: str, options: dict[str, Any]) -> None:
    configure_process(options.get("threads"))
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that partial files are removed
    display.set(report_progress)
    log.addHandler(LogReporter())
    log.setLevel(logging.DEBUG)
    try:
        report(result=run_verb(verb, options))
    except (InputError, OSError) as error:
        report(problem=str(error))
    except KeyboardInterrupt:
        report(problem="It was interrupted.")


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
