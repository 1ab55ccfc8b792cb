"""What the later stages need is prepared in the background, while a new text is being read."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from pictolex.alignment.cooccurrence import cooccurrence
from pictolex.alignment.word_alignment import align_words
from pictolex.compute.threads import create_pool, thread_count
from pictolex.corpus.builder import CorpusBuilder
from pictolex.corpus.example_lines import example_lines, update_examples
from pictolex.morphology.table_lookup import open_tables
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.signals.learned_spelling import LearnedSpelling


@contextmanager
def prepare_for_text(inputs: ValidatedInputs) -> Iterator[None]:
    """Load simplemma's tables during the enclosed work, and compile the loops if this is the first run."""
    open_tables(() if inputs.reading.forms else inputs.tags)
    if thread_count() == 1 or not update_examples.is_cache_empty():
        yield
        return
    is_finished = threading.Event()
    with create_pool(1) as pool:
        future = pool.submit(lambda: any(is_finished.is_set() for _ in _call_loops()))
        try:
            yield
        finally:
            is_finished.set()
    future.result()


def _call_loops() -> Iterator[None]:
    """Call the loops on tiny inputs with the argument types of a real run, in its order. Yield after each stage."""
    from pictolex.alignment.leave_one_out import align_tokens
    from pictolex.morphology.letters import Letters

    words, rows, builder = ["ab", "ba"], np.arange(2), CorpusBuilder("spaces", ())
    builder.add_section("text", words, "", keep_text=False)
    corpus = builder.build().corpus
    scores, lines = cooccurrence((corpus, corpus)), corpus.read_lines(slice(0, 2))
    yield
    align_words((corpus, corpus), scores)
    yield
    Letters(words).match_stems(rows, rows)
    yield
    align_tokens(lines, lines, words, words)
    yield
    spelling = LearnedSpelling(words, words[::-1])
    spelling.learn(np.column_stack([rows, rows]))
    yield
    spelling.shortlist(rows, rows, 1)
    yield
    example_lines((corpus, corpus), rows, rows)
