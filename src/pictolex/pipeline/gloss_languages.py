"""Joining the lexicons of several gloss languages into one set of entries, whose senses are glossed in each."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Indices, Mask, encode_pairs, ranges
from pictolex.core.corpus import BATCH_TOKENS, Bitext, Corpus, split_batches
from pictolex.core.entries import MIN_LIKELY_CONFIDENCE, list_gloss_languages
from pictolex.core.lexicon import Lexicon, concatenate_lexicons

MAX_COMPARED_RANK = 10  # later candidates stay senses of their own, so that the work is linear in `top`
# Two glosses of a headword have one meaning if they stand in the same lines: this is the minimum Dice coefficient.
MIN_LINE_OVERLAP = 0.25
# A further gloss joins a sense that already has its language if this fraction of its lines, and so many, have it.
MIN_SYNONYM_CONTAINMENT, MIN_SYNONYM_LINES = 0.6, 3


def join_gloss_languages(
    lexicons: Sequence[Lexicon], bitexts: Sequence[Sequence[Bitext]], tags: Sequence[str]
) -> Lexicon:
    """`lexicons` has one element for each gloss language of `tags`, and `bitexts` the paired lemmas of its references.

    The first language that has an entry gives its headword and its position.
    """
    if len(lexicons) == 1:
        return lexicons[0]
    joined, language_ids = concatenate_lexicons(lexicons)
    languages = np.array(list_gloss_languages(tags))[language_ids]
    joined = replace(joined, languages=languages, gloss_tags=tuple(dict.fromkeys(tags[1:])))
    leaders = _match_senses(joined, language_ids, _find_lines(joined, language_ids, bitexts))
    tags_by_row = joined.parts_of_speech
    return replace(
        joined,
        sense_ids=leaders - joined.offsets[joined.group_ids],
        parts_of_speech=None
        if tags_by_row is None
        else np.where(tags_by_row[leaders] != "", tags_by_row[leaders], tags_by_row),
    )


def _find_lines(lexicon: Lexicon, language_ids: Indices, bitexts: Sequence[Sequence[Bitext]]) -> sparse.csr_array:
    """Return a Boolean matrix of rows by lines: whether the line has the row's headword and, in any text, its gloss."""
    segments = [None] * len(language_ids) if lexicon.segments is None else lexicon.segments.tolist()
    cells = [np.array([np.full(len(lines), row), lines]) for row, lines in enumerate(segments) if lines is not None]
    is_open = np.array([lines is None for lines in segments], bool) & (lexicon.ranks < MAX_COMPARED_RANK)
    for language_id, references in enumerate(bitexts):
        for source, target in references:
            sources = source.words.rows(lexicon.sources)[lexicon.group_ids]
            targets = target.words.rows(lexicon.targets)[lexicon.choices]
            rows = np.flatnonzero(is_open & (language_ids == language_id) & (sources >= 0) & (targets >= 0))
            for batch in split_batches(BATCH_TOKENS, source, target):
                source_lines, target_lines = (_index_lines(side, batch) for side in (source, target))
                # The headword's lines are tested one by one, since a gloss such as "the" has nearly all the lines.
                indices, lines = source_lines[sources[rows]].nonzero()
                has_gloss = target_lines[targets[rows[indices]], lines] if len(lines) else lines > 0
                cells.append(np.array([rows[indices], batch.start + lines])[:, has_gloss])
    rows, lines = np.concatenate([np.empty((2, 0), np.int64), *cells], axis=1)
    return sparse.csr_array((np.ones(len(rows), bool), (rows, lines)), (len(language_ids), lines.max(initial=0) + 1))


def _index_lines(corpus: Corpus, batch: slice) -> sparse.csr_array:
    """Return a Boolean matrix of the words by the lines of `batch`."""
    lines, shape = corpus.read_lines(batch), (len(corpus.words), batch.stop - batch.start)
    return sparse.csr_array((np.ones(len(lines.tokens), bool), (lines.tokens, lines.group_ids)), shape)


def _match_senses(lexicon: Lexicon, language_ids: Indices, lines: sparse.csr_array) -> Indices:
    """Return, for each row, the first row of its sense. A language's senses are matched greedily to earlier ones."""
    ranks, rows = lexicon.ranks, np.arange(len(language_ids))
    own_ids = ranks if lexicon.sense_ids is None else np.where(lexicon.sense_ids >= 0, lexicon.sense_ids, ranks)
    keys = encode_pairs(np.column_stack([rows - ranks, own_ids]))
    _, firsts, sense_ids = np.unique(keys, return_index=True, return_inverse=True)
    own_leaders, (later, earlier, is_synonym) = firsts[sense_ids], _rank_gloss_pairs(lexicon, language_ids, lines)
    leaders, glossed = rows.tolist(), set[tuple[int, int]]()  # each sense's first row, with a language that it has
    columns = own_leaders[later], own_leaders[earlier], language_ids[later], is_synonym
    for sense, other, language_id, may_share in zip(*(column.tolist() for column in columns), strict=True):
        if leaders[sense] == sense and (may_share or (leaders[other], language_id) not in glossed):
            leaders[sense] = leaders[other]
            glossed.add((leaders[other], language_id))
    return np.array(leaders, np.int64)[own_leaders]


def _rank_gloss_pairs(
    lexicon: Lexicon, language_ids: Indices, lines: sparse.csr_array
) -> tuple[Indices, Indices, Mask]:
    """Return the later and the earlier language's row of each possible match, and whether it may share a sense.

    In each language, the pairs that a dictionary would print come first, and then the surest. The best glosses of two
    languages are a possible match even without a line in common, since that is all that pictures can tell.
    """
    ranks, confidences = lexicon.ranks, np.nan_to_num(lexicon.confidences)
    compared = np.flatnonzero(ranks < MAX_COMPARED_RANK)
    starts = np.searchsorted(compared, lexicon.offsets[lexicon.group_ids[compared]])
    earlier_counts = np.searchsorted(compared, compared - ranks[compared]) - starts
    later, earlier = np.repeat(compared, earlier_counts), compared[ranges(starts, earlier_counts)]
    sizes, shared = lines.sum(axis=1), lines[later].multiply(lines[earlier]).sum(axis=1)
    overlaps = 2 * shared / np.maximum(sizes[later] + sizes[earlier], 1)
    overlaps = np.maximum(overlaps, MIN_LINE_OVERLAP * (ranks[later] + ranks[earlier] == 0))
    is_synonym = shared >= np.maximum(MIN_SYNONYM_CONTAINMENT * sizes[later], MIN_SYNONYM_LINES)
    is_printed = (np.minimum(confidences[later], confidences[earlier]) >= MIN_LIKELY_CONFIDENCE) & (shared > 0)
    order = np.lexsort((-overlaps * confidences[later] * confidences[earlier], ~is_printed, language_ids[later]))
    order = order[((overlaps >= MIN_LINE_OVERLAP) | is_synonym)[order]]
    return later[order], earlier[order], is_synonym[order]
