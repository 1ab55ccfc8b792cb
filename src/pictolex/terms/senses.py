"""Which translations of a term render one meaning, and so make it inconsistent, judged by their contexts."""

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Indices, Mask, ranges
from pictolex.terms.token_table import Spans, TokenTable

CONTEXT_TOKENS = 3  # on each side of an occurrence
# Synonyms alternate in the same contexts, whereas each meaning has contexts of its own. The overlap is the mean cosine
# between the contexts of two translations, relative to the mean among those of each. The limits were set on 149
# model-labelled pairs from six memories.
MIN_CONTEXT_OVERLAP, COSINE_SMOOTHING = 0.55, 0.005
MAX_WORD_CLASS_DISTANCE = 0.25  # the total variation distance between two translations' source parts of speech


def assign_senses(
    source: TokenTable, occurrences: Spans, group_ids: Indices, counts: Indices, lines: Indices, is_copy: Mask
) -> Indices:
    """Return, for each translation, the index of the first one in its sense.

    `group_ids`, `counts` and `lines` are the columns of a `PhraseTable`. A translation that `is_copy` of its source is
    usually code or a name, and has no synonym. A source of several tokens seldom has two meanings.
    """
    sense_ids, is_eligible = np.arange(len(group_ids)), (counts > 0) & ~is_copy
    rows = np.flatnonzero(is_eligible & (np.bincount(group_ids, is_eligible)[group_ids] > 1))
    positions = np.searchsorted(group_ids[rows], group_ids[rows])
    pair_counts = np.arange(len(rows)) - positions
    earlier, later = rows[ranges(positions, pair_counts)], np.repeat(rows, pair_counts)
    if not len(later):
        return sense_ids
    occurrences = _group_by_translation(source, occurrences, group_ids, counts, lines, rows)
    indices = np.arange(len(occurrences.starts))
    members = sparse.csr_array((np.ones(len(indices)), (occurrences.group_ids, indices)), (len(counts), len(indices)))
    sizes = members.sum(axis=1).clip(1)

    contexts = _build_context_vectors(source, occurrences)
    sums = members @ contexts
    within = (sums.power(2).sum(axis=1) - members @ contexts.power(2).sum(axis=1)) / (sizes * (sizes - 1)).clip(1)
    between = (sums[earlier] * sums[later]).sum(axis=1) / (sizes[earlier] * sizes[later])
    overlaps = between / (np.sqrt(abs(within[earlier] * within[later])) + COSINE_SMOOTHING)
    is_phrase = members @ (occurrences.stops - occurrences.starts) > 1.5 * sizes
    classes = members @ np.array([mask[occurrences.stops - 1] for mask in source.tag_features.values()]).T
    distances = abs(classes[earlier] / sizes[earlier, None] - classes[later] / sizes[later, None]).sum(axis=1) / 2

    are_synonyms = ((overlaps >= MIN_CONTEXT_OVERLAP) | is_phrase[later]) & (distances <= MAX_WORD_CLASS_DISTANCE)
    for first, second in zip(earlier[are_synonyms].tolist(), later[are_synonyms].tolist(), strict=True):
        sense_ids[second] = min(sense_ids[second], sense_ids[first])
    return sense_ids


def _group_by_translation(
    source: TokenTable, occurrences: Spans, group_ids: Indices, counts: Indices, lines: Indices, rows: Indices
) -> Spans:
    """Return the occurrences that are counted for `rows`, with the row as their group."""
    line_rows = np.repeat(np.arange(len(counts)), counts)
    is_selected = np.isin(line_rows, rows)
    codes, indices = np.unique((group_ids[line_rows] << 32 | lines)[is_selected], return_index=True)
    queries = occurrences.group_ids << 32 | source.lines[source.line_ids[occurrences.starts]]
    positions = np.searchsorted(codes, queries).clip(max=len(codes) - 1)
    spans = Spans(line_rows[is_selected][indices][positions], *occurrences[1:]).select(codes[positions] == queries)
    return spans.select(np.argsort(spans.group_ids, kind="stable"))


def _build_context_vectors(source: TokenTable, occurrences: Spans) -> sparse.csr_array:
    """Return a unit vector of the lemmas around each occurrence in its line, weighted by their rarity."""
    steps = np.arange(CONTEXT_TOKENS)
    tokens = np.hstack([occurrences.starts[:, None] - 1 - steps, occurrences.stops[:, None] + steps])
    line_ids = source.line_ids[occurrences.starts, None]
    rows, columns = np.nonzero((tokens >= source.offsets[line_ids]) & (tokens < source.offsets[line_ids + 1]))
    lemma_ids = source.lemma_ids[tokens[rows, columns]]
    weights = np.log(len(source.lines) / source.counts[lemma_ids]).clip(0)
    weights *= lemma_ids != source.lemma_ids[occurrences.starts[rows]]
    vectors = sparse.csr_array((weights, (rows, lemma_ids)), (len(tokens), len(source.lemmas)))
    vectors.data /= np.repeat(np.sqrt(vectors.power(2).sum(axis=1)) + 1e-9, np.diff(vectors.indptr))
    return vectors
