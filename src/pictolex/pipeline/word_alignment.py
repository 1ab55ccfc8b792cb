"""The word alignment stage: which headwords of paired lines co-occur, and which are linked."""

from typing import NamedTuple

from scipy import sparse

from pictolex.alignment import word_alignment
from pictolex.alignment.cooccurrence import cooccurrence
from pictolex.alignment.word_alignment import PIECE_TOKENS, ROUNDS, AlignmentCounts
from pictolex.core.corpus import Bitext, split_long_lines
from pictolex.formats.cache import DiskCache, Record
from pictolex.pipeline.lemmas import Lemmas


class WordAlignment(NamedTuple):
    bitext: Bitext
    cooccurrence: sparse.csr_array
    links: AlignmentCounts


def align_words(lemmas: Lemmas | None, model: DiskCache) -> list[WordAlignment]:
    """Align the sentence pairs and then the documents, as far as they are given."""
    bitexts = lemmas.corpora.bitexts if lemmas else []
    return [_align_bitext(bitext, model, f"counts {index}") for index, bitext in enumerate(bitexts)]


def _align_bitext(bitext: Bitext, model: DiskCache, name: str) -> WordAlignment:
    def compute() -> Record:
        scores, pieces = cooccurrence(bitext), split_long_lines(bitext, PIECE_TOKENS)
        # A few long lines do not change which words are worth linking.
        initial = scores if len(pieces[0]) < 1.1 * len(bitext[0]) else cooccurrence(pieces)
        return {"cooccurrence": scores, "links": word_alignment.align_words(pieces, initial, ROUNDS).counts}

    record = model.get_or_compute(name, compute, [side.digest for side in bitext])
    return WordAlignment(bitext, record["cooccurrence"], AlignmentCounts(record["links"]))
