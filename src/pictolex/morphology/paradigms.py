"""How likely a lemma is to have given forms. Edit rules run the other way, and cannot tell which forms are missing."""

import numpy as np

from pictolex.core.arrays import Floats, Indices
from pictolex.core.sorting import renumber
from pictolex.morphology.edit_rules import CLASS_COUNT, Examples
from pictolex.morphology.letters import Letters

MAX_CONTEXT_LENGTH = 3  # letters at either end of a lemma, which stand for its inflection class
BACKOFF_WEIGHT = 5.0  # the number of examples at which a context outweighs the next shorter one
_PAIR_MULTIPLIER = np.uint64(0x100000001B3)  # odd, so that two hashes combine without loss


def score_inflections(
    words: list[str], classes: Indices, examples: Examples, forms: Indices, lemmas: list[str]
) -> Floats:
    """Return the log probability that each of `lemmas` inflects to the corresponding one of `forms`.

    `forms` index `words`, whose parts of speech are `classes`. The edit at either end is conditioned on the lemma's
    letters there. An edit that no example has costs the surprisal of its letters.
    """
    example_count, forms = len(examples.forms), np.r_[examples.forms, forms]
    lemma_ids: dict[str, int] = {}
    rows = np.array([lemma_ids.setdefault(lemma, len(lemma_ids)) for lemma in (*examples.lemmas, *lemmas)], np.int64)
    letters, pairs = Letters([*words, *lemma_ids]), np.array([forms, len(words) + rows])
    match = letters.match_stems(*pairs)
    stem_starts = letters.starts[pairs] + np.array([match.first_start, match.second_start])
    tags, total = classes[forms].clip(max=CLASS_COUNT - 1), np.zeros(len(lemmas), np.float32)
    for spans, hash_ends in (
        ((letters.starts[pairs], stem_starts), letters.hash_prefixes),
        ((stem_starts + match.length, letters.stops[pairs]), letters.hash_suffixes),
    ):
        affixes = letters.hash_spans(*spans)
        edit_ids = renumber(affixes[0] * _PAIR_MULTIPLIER + affixes[1])
        probabilities = np.exp(-1.0 - letters.measure_spans(*spans).sum(axis=0)[example_count:].astype(np.float64))
        for length in range(MAX_CONTEXT_LENGTH + 1):
            contexts = renumber(hash_ends(length))[pairs[1]] * CLASS_COUNT + tags
            counts, totals = (
                np.bincount(ids[:example_count], examples.weights, ids.max() + 1)[ids[example_count:]]
                for ids in (renumber(contexts * len(forms) + edit_ids), contexts)
            )
            probabilities = (counts + BACKOFF_WEIGHT * probabilities) / (totals + BACKOFF_WEIGHT)
        total += np.log(probabilities + 1e-30)
    return total
