"""Progress and notes. The library reports here, and the command line decides how they are shown."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Literal

Display = Callable[[Iterable[Any], str, int | None], Iterable[Any]]
Stage = Literal["tokenize", "lemmatize", "align_words", "translate_phrases", "load_images", "rank", "save"]

log = logging.getLogger("pictolex")
display: ContextVar[Display | None] = ContextVar("display", default=None)


def track[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Pass `items` through, showing progress if a display is set."""
    show = display.get()
    return iter(show(items, label, total) if show else items)


def start_stage(stage: Stage) -> None:
    """Log at DEBUG level that the pipeline has reached `stage`, which the record has as an attribute."""
    log.debug("Stage: %s", stage, extra={"stage": stage})


@contextmanager
def quietly() -> Iterator[None]:
    """Keep the enclosed work's notes out of the summary. Warnings still show."""
    level = log.level
    log.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        log.setLevel(level)


def format_list(names: Sequence[str], most: int = 5) -> str:
    """A short list for a message: `a, b, c and 12 more`."""
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest
