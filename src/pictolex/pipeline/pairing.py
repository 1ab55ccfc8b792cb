"""Deciding which lines of a parallel text translate each other, and reporting what was realigned or set aside.

A pairing is an array of spans: `spans[language, line]` has the start and the stop of the lines as they were read that
make up one line of the corpus. The corpus has the source's line numbers, and a line that is set aside has empty spans.
"""

from collections.abc import Sequence

import numpy as np

from pictolex.alignment.sentence_model import StemReader
from pictolex.alignment.sentences import Beads, align_sentences
from pictolex.alignment.validation import realign_lines
from pictolex.core.arrays import Indices, Mask, compute_offsets, ranges
from pictolex.core.corpus import BATCH_TOKENS, Corpus, split_batches
from pictolex.core.errors import InputError
from pictolex.core.progress import format_list, log
from pictolex.core.sorting import find_distinct, sort_unique
from pictolex.corpus.language import Language
from pictolex.corpus.language_id import find_foreign_lines
from pictolex.pipeline.sentences import SentenceList

# Of the shorter side. The aligner pairs up to a tenth of two unrelated texts by chance.
MIN_PAIRED_FRACTION = 0.25
# Plain text is taken for documents unless this many of its lines are paired as given, or else one to one.
MIN_DIAGONAL_FRACTION, MIN_ONE_TO_ONE_FRACTION = 0.45, 0.85
MAX_SEGMENT_TOKENS = 150  # on average. Longer lines are paragraphs or chapters, and are split into sentences
MAX_REPORTED_GAP = 10  # lines between two stretches that are reported as one
MIN_REPORTED_SENTENCES = 5  # unpaired in a row, in a document


def pair_lines(corpora: Sequence[Corpus], name: str, is_truncated: bool, may_be_documents: bool) -> Indices | None:
    """Return the pairing of line-aligned `corpora`, or None if they `may_be_documents` and their lines do not pair."""
    if may_be_documents and np.diff(sort_unique(corpora[0].starts)).mean() > MAX_SEGMENT_TOKENS:
        return None
    source, duplicates = corpora[0], find_duplicates(corpora, _get_diagonal(corpora))
    alignments = [realign_lines((source, target), duplicates, is_truncated) for target in corpora[1:]]
    for target, beads in zip(corpora[1:], alignments, strict=True):
        has_tokens = np.array([np.diff(corpus.starts) > 0 for corpus in (source, target)])
        is_pair = has_tokens[0, beads.starts[:, 0]] & has_tokens[1, beads.starts[:, 1]]
        line_count, is_one_to_one = int(has_tokens.sum(axis=1).min()), (beads.stops == beads.starts + 1).all(axis=1)
        is_line_aligned = (is_pair & beads.is_diagonal).sum() >= MIN_DIAGONAL_FRACTION * line_count or (
            is_pair & is_one_to_one
        ).sum() >= MIN_ONE_TO_ONE_FRACTION * line_count
        if may_be_documents and not is_line_aligned:
            return None
        _require_pairs(int(is_pair.sum()), line_count, _get_pair_name(corpora, target, name))
    for target, beads in zip(corpora[1:], alignments, strict=True):
        _log_repairs(source, target, beads, name if len(corpora) == 2 else target.name)
    line_count = max(np.flatnonzero(np.diff(corpus.starts))[-1] for corpus in corpora) + 1  # without a blank end
    return _combine_beads(alignments, len(source))[:, :line_count]


def pair_sentences(corpora: Sequence[Corpus], sides: Sequence[SentenceList], name: str) -> Indices:
    """Return the pairing of the sentences of documents."""
    alignments = []
    for target, target_side in zip(corpora[1:], sides[1:], strict=True):
        bitext, lists = (corpora[0], target), (sides[0], target_side)
        reader, indices = StemReader(bitext), [np.flatnonzero(np.diff(corpus.starts)) for corpus in bitext]
        source_text, target_text = (
            reader.read(side, [slice(0, len(bitext[side]))]).select(indices[side]) for side in (0, 1)
        )
        bounds = np.column_stack([np.searchsorted(indices[side], lists[side].offsets) for side in (0, 1)])
        paragraph_ends = [np.array(lists[side].paragraph_ends)[indices[side]] for side in (0, 1)]
        beads = align_sentences(source_text, target_text, reader.counts, bounds, paragraph_ends).renumber(indices)
        paired = [beads.get_paired_mask(side, len(bitext[side])) for side in (0, 1)]
        shorter = int(len(indices[1]) < len(indices[0]))
        _require_pairs(int(paired[shorter].sum()), len(indices[shorter]), _get_pair_name(corpora, target, name))
        for corpus, is_paired, sentences in zip(bitext, paired, indices, strict=True):
            _log_coverage(corpus, sentences[~is_paired[sentences]], len(sentences))
        alignments.append(beads)
    return _combine_beads(alignments, len(corpora[0]))


def remove_foreign_lines(corpora: Sequence[Corpus], languages: Sequence[Language], spans: Indices) -> Indices:
    """Return the pairing without the lines that are in another language than the rest of their `corpora`."""
    is_removed = np.zeros(spans.shape[:2], bool)
    for index, (corpus, language) in enumerate(zip(corpora, languages, strict=True)):
        other = 0 if index else 1
        rows = np.flatnonzero((spans[[index, other], :, 1] > spans[[index, other], :, 0]).all(axis=0))
        partners = np.full(len(corpus), -1)
        partners[spans[index, rows, 0]] = spans[other, rows, 0]
        is_foreign = find_foreign_lines(corpus, language, corpora[other], partners)
        is_removed[index] = np.diff(compute_offsets(is_foreign)[spans[index]]).ravel() > 0
        if is_foreign.any():
            lines = np.flatnonzero(is_foreign)
            log.warning(
                "%s: set aside %s lines that are in another language than the rest (%s).",
                *(corpus.name, f"{len(lines):,}", _format_stretches(corpus, lines)),
            )
    is_removed[0] |= is_removed[1:].all(axis=0)
    return np.where((is_removed | is_removed[0])[..., None], spans[..., :1], spans)


def find_duplicates(corpora: Sequence[Corpus], spans: Indices) -> Indices:
    """Return the `Corpus.duplicates` of a pairing: the lines that have the same words as an earlier one."""
    rng, keys = np.random.default_rng(0), np.zeros(spans.shape[1], np.uint64)
    for corpus, corpus_spans in zip(corpora, spans, strict=True):
        word_keys, line_keys = rng.integers(1 << 64, size=len(corpus.words), dtype=np.uint64), [keys[:0]]
        position_keys = rng.integers(1 << 64, size=np.diff(corpus.starts).max(), dtype=np.uint64) | np.uint64(1)
        for batch in split_batches(BATCH_TOKENS, corpus):
            tokens, offsets = corpus.read_lines(batch)
            terms = word_keys[tokens] * position_keys[ranges(0 * offsets[1:], np.diff(offsets))]
            line_keys.append(np.diff(np.cumulative_sum(terms, include_initial=True)[offsets]))
        keys += np.diff(np.cumulative_sum(np.concatenate(line_keys), include_initial=True)[corpus_spans]).ravel()
    firsts, key_ids, _ = find_distinct(keys)
    lines = np.flatnonzero((firsts[key_ids] < np.arange(len(keys))) & (keys != 0))
    return np.column_stack([lines, firsts[key_ids[lines]]])


def _get_pair_name(corpora: Sequence[Corpus], target: Corpus, joint_name: str) -> str:
    return f"{corpora[0].name} and {target.name}" if len(corpora) > 2 else joint_name


def _get_diagonal(corpora: Sequence[Corpus]) -> Indices:
    return np.tile(np.arange(len(corpora[0]))[:, None] + [0, 1], (len(corpora), 1, 1))


def _combine_beads(alignments: Sequence[Beads], line_count: int) -> Indices:
    """Join the source lines that any target's beads join. A target keeps a line if its beads cover all of it."""
    is_start = np.ones(line_count, bool)
    for beads in alignments:
        is_start[ranges(beads.starts[:, 0] + 1, beads.stops[:, 0] - beads.starts[:, 0] - 1)] = False
    rows = np.flatnonzero(is_start)[np.cumsum(is_start) - 1]  # the line that each source line becomes a part of
    sizes, lines = np.bincount(rows, minlength=line_count), np.arange(line_count)
    spans = np.zeros((1 + len(alignments), line_count, 2), np.int64)
    for target_spans, beads in zip(spans[1:], alignments, strict=True):
        bead_rows, firsts = np.unique(rows[beads.starts[:, 0]], return_index=True)
        starts, stops = np.minimum.reduceat(beads.starts, firsts), np.maximum.reduceat(beads.stops, firsts)
        bead_sizes = np.add.reduceat(beads.stops - beads.starts, firsts)
        is_covered = (bead_sizes == stops - starts).all(axis=1) & (bead_sizes[:, 0] == sizes[bead_rows])
        target_spans[bead_rows[is_covered]] = np.column_stack([starts[:, 1], stops[:, 1]])[is_covered]
    spans[0] = np.column_stack([lines, lines + sizes * spans[1:, :, 1].any(axis=0)])
    return spans


def _require_pairs(pair_count: int, line_count: int, name: str) -> None:
    if pair_count < MIN_PAIRED_FRACTION * line_count:
        raise InputError(
            f"{name} do not line up: only {pair_count:,} of {line_count:,} sentences have a likely translation on the "
            "other side. Check that they translate each other, in the same order, and are long enough to show it. "
            "For unrelated texts, use `text`."
        )


def _log_repairs(source: Corpus, target: Corpus, beads: Beads, name: str) -> None:
    is_changed: Mask = ~beads.select(beads.is_diagonal).get_paired_mask(0, len(source))
    is_paired, has_tokens = beads.get_paired_mask(0, len(source)), np.diff(source.starts) > 0
    if len(realigned := np.flatnonzero(is_changed & is_paired)):
        stretches = _format_stretches(source, realigned)
        log.warning("%s: realigned %s lines that were paired wrongly (%s).", name, f"{len(realigned):,}", stretches)
    if len(unpaired := np.flatnonzero(~is_paired & has_tokens)):
        stretches = _format_stretches(source, unpaired)
        log.warning("%s: set aside %s lines whose translation is missing (%s).", name, f"{len(unpaired):,}", stretches)


def _log_coverage(corpus: Corpus, unpaired: Indices, sentence_count: int) -> None:
    stretches = _split_stretches(unpaired, 0)
    passages = [stretch for stretch in stretches if len(stretch) >= MIN_REPORTED_SENTENCES]
    where = (
        f"; the longer unpaired passages are at {_format_stretches(corpus, np.concatenate(passages))}"
        if passages
        else ""
    )
    paired_count = sentence_count - len(unpaired)
    fraction = f"{paired_count / sentence_count:.0%}"
    log.info(
        "Paired %s of the %s sentences of %s (%s)%s",
        f"{paired_count:,}",
        f"{sentence_count:,}",
        corpus.name,
        fraction,
        where,
    )


def _split_stretches(lines: Indices, max_gap: int) -> list[Indices]:
    return np.split(lines, np.flatnonzero(np.diff(lines) > max_gap + 1) + 1)


def _format_stretches(corpus: Corpus, lines: Indices) -> str:
    """List the stretches of `lines`, the longest first, by reference or else by number."""
    labels = []
    for stretch in sorted(_split_stretches(lines, MAX_REPORTED_GAP), key=len, reverse=True):
        first, last = (corpus.read_reference(line) or f"line {line + 1}" for line in stretch[[0, -1]].tolist())
        labels.append(first if first == last else f"{first} to {last}")
    return format_list(labels, 12)
