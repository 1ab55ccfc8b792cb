"""The `translate` verb: words looked up in a saved run."""

from collections.abc import Iterable

from pictolex.core.entries import Entry
from pictolex.core.options import shared_options
from pictolex.runs.lookup import look_up_words
from pictolex.runs.store import RunPath, open_run


@shared_options()
def translate(
    run: RunPath, words: str | Iterable[str], *, language: str | None = None, threads: int | None = None
) -> dict[str, Entry]:
    """Each word's entry. Unlisted words that have evidence are induced together, and stay in the run.

    Args:
        run: a folder from `induce` with `save`.
        words: one word or several. Any of a headword's forms finds it.
        language: the tag of one gloss language, to leave out the others.
    """
    with open_run(run) as opened:
        gloss_language = opened.resolve_language(language)
        entries = look_up_words(opened, [words] if isinstance(words, str) else list(words), threads)
    return {word: entry.select_language(gloss_language) if language else entry for word, entry in entries.items()}
