"""Retokenizing a corpus, so that a sequence of words becomes one token."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pictolex.core.arrays import Indices, Mask, compute_offsets
from pictolex.core.corpus import BATCH_TOKENS, Corpus, SurfaceTokens, Writing, split_batches
from pictolex.corpus.language import Language
from pictolex.corpus.token_store import TokenBatch, TokenStore, factorize


def retokenize(corpus: Corpus, language: Language, encode_batch: Callable[[slice], TokenBatch]) -> Corpus:
    """Return the same lines with the tokens that `encode_batch` gives for each range of them."""
    store = TokenStore(language)
    for batch in split_batches(BATCH_TOKENS, corpus):
        store.add_batch(encode_batch(batch))
    tokens = store.build()
    writing = corpus.writing._replace(
        surface_forms=tokens.surface_forms,
        separators=tokens.separators,
        words=tokens.form_ids,
        read=tokens.read_surface_tokens,
    )
    words = language.vocabulary(tokens.forms)
    return replace(corpus, words=words, starts=tokens.starts, read_tokens=tokens.read_forms, writing=writing)


def join_spans(corpus: Corpus, batch: slice, starts: Indices, sizes: Indices, names: Sequence[str]) -> TokenBatch:
    """Return the lines of `batch` with each span of tokens replaced by one of `names`. Spans must not overlap."""
    writing, surface, offsets = corpus.writing, corpus.read_surface_tokens(batch), corpus.read_lines(batch).offsets
    new_forms, new_ids = factorize(names)
    form_ids, surface_forms = surface.surface_forms.astype(np.int64), writing.surface_forms + new_forms
    form_ids[starts] = len(writing.surface_forms) + new_ids
    is_kept: Mask = np.ones(len(form_ids), bool)
    for step in range(1, sizes.max(initial=1)):
        is_kept[starts[sizes > step] + step] = False
    keys, items = np.unique((form_ids * len(writing.separators) + surface.separators)[is_kept], return_inverse=True)
    return TokenBatch(
        [writing.separators[index] for index in (keys % len(writing.separators)).tolist()],
        [surface_forms[index] for index in (keys // len(writing.separators)).tolist()],
        items,
        np.diff(compute_offsets(is_kept)[offsets]),
    )


def join_phrases(corpus: Corpus, listed_words: Sequence[str], language: Language) -> Corpus:
    """Make each phrase in `listed_words` one token, whose words are joined by underscores."""
    if not listed_words:
        return corpus
    tokenized = zip(corpus.writing.tokenize(listed_words), listed_words, strict=True)
    phrases = [(tokens, phrase) for tokens, phrase in tokenized if len(tokens) > 1]
    names = ["_".join(language.normalize(phrase).split()) for _, phrase in phrases]
    return join_sequences(corpus, [tokens for tokens, _ in phrases], names, language)


def join_sequences(
    corpus: Corpus,
    sequences: Sequence[Sequence[str]],
    names: Sequence[str] | None,
    language: Language,
    separators: Sequence[str] | None = None,
) -> Corpus:
    """Make each of these `sequences` of words one token. The leftmost match wins, and then the longest.

    With no `names`, a match is spelled as it is written. If `separators` are given, no other may occur inside one.
    """
    encoded = (tuple(map(corpus.words.row, sequence)) for sequence in sequences)
    sequence_ids = {sequence: index for index, sequence in enumerate(encoded) if min(sequence) >= 0}
    if not sequence_ids:
        return corpus
    first_bigrams, writing = np.array([sequence[0] << 32 | sequence[1] for sequence in sequence_ids]), corpus.writing
    lengths = sorted(set(map(len, sequence_ids)), reverse=True)
    is_barrier = np.array([separators is not None and separator not in separators for separator in writing.separators])

    def encode_batch(batch: slice) -> TokenBatch:
        (tokens, offsets), surface = corpus.read_lines(batch), corpus.read_surface_tokens(batch)
        barriers = np.union1d(offsets, np.flatnonzero(is_barrier[surface.separators]))
        candidates = np.flatnonzero(np.isin(tokens[:-1].astype(np.int64) << 32 | tokens[1:], first_bigrams))
        limits = np.minimum(barriers[np.searchsorted(barriers, candidates, "right")], candidates + lengths[0])
        starts, sizes, surface_forms, end = [], [], [], 0
        for start, limit in zip(candidates.tolist(), limits.tolist(), strict=True):
            window = tuple(tokens[start:limit].tolist())
            matches = (window[:size] for size in lengths if window[:size] in sequence_ids)
            if start >= end and (match := next(matches, None)):
                starts.append(start)
                sizes.append(len(match))
                end = start + len(match)
                surface_forms.append(names[sequence_ids[match]] if names else _detokenize(writing, surface, start, end))
        return join_spans(corpus, batch, np.array(starts, np.int64), np.array(sizes, np.int64), surface_forms)

    return retokenize(corpus, language, encode_batch)


def _detokenize(writing: Writing, surface: SurfaceTokens, start: int, stop: int) -> str:
    rest = (
        writing.separators[surface.separators[index]] + writing.surface_forms[surface.surface_forms[index]]
        for index in range(start + 1, stop)
    )
    return writing.surface_forms[surface.surface_forms[start]] + "".join(rest)
