"""What the phrase table adds to a lexicon: whole translations, with their counts and segments."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pictolex.core.arrays import Floats, Mask, is_pair_in, logit
from pictolex.core.dictionary import Dictionary
from pictolex.core.entries import PHRASE
from pictolex.core.lexicon import Lexicon
from pictolex.core.vocabulary import Vocabulary
from pictolex.corpus.example_lines import BEST_LENGTH, EXAMPLES
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.pipeline.phrases import Phrases, is_phrase
from pictolex.terms.phrasal_verbs import PARTICLES
from pictolex.terms.token_table import compute_keys

COLUMN = "phrases"
# A dictionary glosses a word by a phrase only if the text nearly always does, and the phrase is clearly better than
# any of its own words: a wrong extension costs more than a gloss that is too short.
MIN_GLOSS_SHARE, MIN_GLOSS_COUNT, MIN_GLOSS_CONFIDENCE, MIN_GLOSS_ODDS = 0.5, 3, 0.5, 3


def merge_phrases(lexicon: Lexicon, phrases: Phrases, inputs: ValidatedInputs) -> Lexicon:
    """Insert rows of the phrase table into the ranker's `lexicon`, with their counts and segments.

    The rows of a term or a phrase replace all its candidates that the seed or a reviewer did not give, and keep their
    own confidences. The phrase that glosses a dictionary's word inherits the confidence of the best of its own words.
    """
    table, is_given = phrases.table, _is_given(lexicon, inputs)
    source_rows, texts = lexicon.sources.rows(table.sources)[table.group_ids], _spell_targets(table.targets, inputs)
    is_term = _is_term(phrases)[table.group_ids]
    is_usable = is_term | _is_gloss(phrases)
    is_usable &= (source_rows >= 0) & np.array(list(map(bool, texts)), bool)
    is_kept = is_given | ~np.isin(lexicon.group_ids, source_rows[is_usable & is_term])
    confidences, counts = lexicon.confidences.copy(), np.full(len(is_kept), np.nan, np.float32)
    counts = counts if lexicon.pair_counts is None else lexicon.pair_counts.copy()
    counts[np.isin(lexicon.group_ids, source_rows[is_usable & is_term])] = 0

    inserted: dict[tuple[int, str], tuple[int, int]] = {}  # the row in `table`, and the matching one in `lexicon` or -1
    usable_rows = np.flatnonzero(is_usable).tolist()
    tokenized = phrases.bitext[1].writing.tokenize([texts[row] for row in usable_rows]) if usable_rows else []
    for row, words in zip(usable_rows, tokenized, strict=True):
        matching = _find_candidates(
            lexicon,
            source_rows[row],
            [texts[row], table.target_lemmas[row]] if is_term[row] else [*words, "-".join(words)],
        )
        best = max(matching, key=lambda index: (is_given[index], lexicon.scores[index]), default=-1)
        if is_term[row] and matching and is_given[best]:
            texts[row], is_kept[best] = lexicon.targets[lexicon.choices[best]], False
        elif not is_term[row]:
            if not matching or is_given[best]:
                continue
            # An occurrence that the phrase translates was counted for each of its words as well.
            confidences[matching] *= 1 - table.counts[row] / table.source_counts[table.group_ids[row]]
            counts[matching] = (counts[matching] - table.counts[row]).clip(0)
        inserted.setdefault((source_rows[row], lexicon.targets.key(texts[row])), (row, best))

    rows, matches = np.array(list(inserted.values()), np.int64).reshape(-1, 2).T
    is_inherited = np.append(is_given, False)[matches] | ~is_term[rows]
    new_texts = [texts[row] for row in rows.tolist()]
    targets = Vocabulary([*lexicon.targets, *new_texts], lexicon.targets.key, lexicon.targets.inflections)
    pairs = np.r_[
        np.column_stack([lexicon.group_ids, lexicon.choices])[is_kept],
        np.column_stack([source_rows[rows], targets.rows(new_texts)]),
    ]
    order = np.argsort(pairs[:, 0], kind="stable")

    def concatenate(old: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
        return np.concatenate([old[is_kept], new.astype(old.dtype)])[order]

    def get_matching(column: Floats) -> Floats:
        return np.append(column, np.float32("nan"))[matches]

    segments = np.fromiter(np.split(table.lines, np.cumsum(table.counts)), object)[rows]
    scores = np.where(confidences == lexicon.confidences, lexicon.scores, _to_scores(confidences))
    return Lexicon.of_pairs(
        lexicon.sources,
        targets,
        pairs[order],
        concatenate(scores, np.where(is_inherited, get_matching(lexicon.scores), _to_scores(table.confidences[rows]))),
        concatenate(confidences, np.where(is_inherited, get_matching(lexicon.confidences), table.confidences[rows])),
        {name: concatenate(column, get_matching(column)) for name, column in lexicon.evidence.items()}
        | {COLUMN: concatenate(np.full_like(counts, np.nan), table.confidences[rows])},
        pair_counts=concatenate(counts, table.counts[rows]),
        sense_ids=concatenate(np.full(len(counts), -1), table.sense_ids[rows]) if phrases.is_terminology else None,
        segments=concatenate(np.full(len(counts), None), np.fromiter(map(np.unique, segments), object)),
    )


def describe_phrases(lexicon: Lexicon, phrases: Phrases) -> Lexicon:
    """Choose examples among the segments of the inserted rows, and give each term its count and its variants."""
    if lexicon.segments is None or lexicon.lines is None:
        return lexicon
    line_lengths, examples = np.diff(phrases.bitext[0].starts) + np.diff(phrases.bitext[1].starts), lexicon.lines.copy()
    for row, segments in enumerate(lexicon.segments.tolist()):
        if segments is not None and len(distinct := segments[line_lengths[segments] > 0]):  # a duplicate has no tokens
            best = distinct[np.argsort(abs(line_lengths[distinct] - BEST_LENGTH), kind="stable")[:EXAMPLES]]
            examples[row] = np.pad(best, (0, EXAMPLES - len(best)), constant_values=-1)
    table, headwords = phrases.table, [lexicon.headword_at(row) for row in range(len(lexicon))]
    rows = lexicon.sources.rows(table.sources)
    for index in np.flatnonzero(_is_term(phrases) & (rows >= 0) & (table.source_counts > 0)).tolist():
        headword, source = headwords[rows[index]], table.sources[index]
        forms = [*table.source_forms[index], *filter(None, [phrases.acronyms.get(source)])]
        kind = PHRASE if is_phrase(source) else headword.kind
        headwords[rows[index]] = replace(
            headword, kind=kind, count=int(table.source_counts[index]), forms=tuple(dict.fromkeys(forms))
        )
    return replace(lexicon, headwords=headwords, lines=examples)


def drop_spelling_guesses(lexicon: Lexicon, inputs: ValidatedInputs) -> Lexicon:
    """Leave a word that the text lacks without an answer, since one would rest on its spelling alone."""
    has_evidence = np.zeros(len(lexicon), bool)
    for name in lexicon.evidence.keys() - {"spelling"}:
        has_evidence[lexicon.group_ids[np.isfinite(lexicon.evidence[name])]] = True
    return lexicon.keeping(has_evidence[lexicon.group_ids] | _is_given(lexicon, inputs))


def _is_term(phrases: Phrases) -> Mask:
    return np.array([phrases.is_terminology or is_phrase(source) for source in phrases.table.sources], bool)


def _is_gloss(phrases: Phrases) -> Mask:
    table = phrases.table
    is_word = np.array(list(map(bool, table.target_lemmas)), bool)
    word_confidences = np.zeros(len(table.sources), np.float32)
    np.maximum.at(word_confidences, table.group_ids[is_word], table.confidences[is_word])
    is_phrasal_verb = np.array([text.rpartition(" ")[2] in PARTICLES for text in table.targets], bool)
    min_shares = MIN_GLOSS_SHARE * ~is_phrasal_verb  # whose verb varies, as in "go out" and "come out"
    min_confidences = np.maximum(MIN_GLOSS_CONFIDENCE, MIN_GLOSS_ODDS * word_confidences)
    return np.asarray(
        ~is_word
        & (table.counts >= np.maximum(MIN_GLOSS_COUNT, min_shares * table.source_counts[table.group_ids]))
        & (table.confidences >= min_confidences[table.group_ids])
    )


def _is_given(lexicon: Lexicon, inputs: ValidatedInputs) -> Mask:
    """Return whether the seed or a reviewer gave each candidate."""
    pairs = [*(inputs.seed.pairs if inputs.seed else ()), *inputs.feedback.accepted]
    given = Dictionary(pairs).rows(lexicon.sources, lexicon.targets)
    return is_pair_in(np.column_stack([lexicon.group_ids, lexicon.choices]), given)


def _spell_targets(texts: list[str], inputs: ValidatedInputs) -> list[str]:
    """If candidates are listed, return each text as the list spells it, or the empty string if the list lacks it."""
    if not (listed := inputs.lists[1]):
        return list(texts)
    by_key = dict(zip(compute_keys(listed, listed.key).tolist(), listed, strict=True))
    return [by_key.get(key, "") for key in compute_keys(texts, listed.key).tolist()]


def _find_candidates(lexicon: Lexicon, source: int, texts: list[str]) -> list[int]:
    """Return the rows of `source` whose targets are among `texts`."""
    start, stop = lexicon.offsets[source : source + 2].tolist()
    keys = {lexicon.targets.key(lexicon.targets[row]) for row in map(lexicon.targets.row, texts) if row >= 0}
    targets = (lexicon.targets[choice] for choice in lexicon.choices[start:stop].tolist())
    return [row for row, target in enumerate(targets, start) if lexicon.targets.key(target) in keys]


def _to_scores(confidences: Floats) -> Floats:
    return logit(confidences.clip(1e-6, 1 - 1e-6))
