"""What text adds to the entries of `auto`: their confidence, senses, forms, counts, kinds and order."""

from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pictolex.core.arrays import (
    Indices,
    Mask,
    compute_offsets,
    encode_pairs,
    expit,
    is_pair_in,
    logit,
    rank_within_groups,
)
from pictolex.core.entries import NAME, NUMBER, PHRASE, WORD, Headword
from pictolex.core.lexicon import Lexicon
from pictolex.morphology.headwords import TAGS, load_english_synsets, predict_log_odds
from pictolex.morphology.tables import get_cells
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.pipeline.lemmas import Lemmas
from pictolex.pipeline.word_alignment import WordAlignment

# A sense that the text shows this well comes before a seed's gloss that it shows far less often.
MIN_SENSE_COUNT, MIN_SENSE_FRACTION, MIN_COUNT_RATIO = 5, 0.15, 4
RARE_SENSE_FRACTION = 0.1  # of a word's occurrences, below which counts differ mostly by misalignment
RIVAL_COUNT = 3  # of the ranker's candidates, among which the first translation is chosen
HALF_PRIORITY_COUNT = 2  # a word seen this often has half the priority of a very frequent one
NAME_COUNT_WEIGHT = 0.05  # of an occurrence, if a word or its translation is mostly capitalized, as Levite is
UNLISTED_WEIGHT = 0.1  # in the priority of a word that the language's dictionary lacks
MIN_ALIGNMENT_SCORE = 0.01  # assumed for a translation that other evidence found
# Two glosses are synonyms if this fraction of their links to other headwords, at least so many each, go to the same.
MIN_SYNONYM_OVERLAP, MIN_SYNONYM_LINKS = 0.5, 3
MIN_SYNONYM_COUNT = 1  # links, below which a candidate is no sense of the headword


def order_senses(lexicon: Lexicon, inputs: ValidatedInputs, lemmas: Lemmas, alignment: WordAlignment) -> Lexicon:
    """Return `lexicon` with each pair's count, and with a seed word's senses in the order of those counts."""
    counts, (sources, targets) = np.full(len(lexicon.choices), np.nan, np.float32), _find_word_ids(lexicon, lemmas)
    known = (sources >= 0) & (targets >= 0)
    counts[known] = get_cells(alignment.links.counts, sources[known], targets[known])
    lexicon = replace(lexicon, pair_counts=counts)
    occurrences = alignment.bitext[0].counts[sources]
    if lemmas.corpora.parallel and not inputs.reading.terms:
        lexicon = _prefer_usual_senses(lexicon, occurrences)
    if inputs.seed:
        lexicon = _order_seed_senses(lexicon, _is_in_seed(lexicon, inputs), occurrences)
    return _merge_inflected_targets(lexicon, lemmas) if len(lemmas.headwords[0].gathered_ids) else lexicon


def calibrate_entries(
    lexicon: Lexicon, inputs: ValidatedInputs, lemmas: Lemmas, alignment: WordAlignment, is_text_only: bool
) -> Lexicon:
    """Choose each headword's first translation, and replace its confidence with that in the whole entry.

    The ranker lets words compete for translations, so a frequent word can lose its usual one to a derivative. The
    `entry` network therefore chooses among the ranker's best candidates and the most often linked one. It was fitted on
    sentence pairs alone. Unless those are all the evidence (`is_text_only`), the ranker's confidence is instead
    multiplied by the probabilities that the headword is well cited and no duplicate.
    """
    from pictolex.morphology.confidence import describe_entries  # RapidFuzz is slow to import

    lexicon = lexicon.best(len(lexicon.choices))
    (sources, targets), source, entry_ids = _find_word_ids(lexicon, lemmas), lemmas.headwords[0], lexicon.group_ids
    assert lexicon.pair_counts is not None
    firsts, counts, is_word = lexicon.offsets[entry_ids], np.nan_to_num(lexicon.pair_counts), targets >= 0
    ranks, max_counts = np.arange(len(firsts)) - firsts, np.zeros(len(lexicon), np.float32)
    np.maximum.at(max_counts, entry_ids, counts * is_word)
    is_open = (sources >= 0) & (np.bincount(entry_ids, _is_in_seed(lexicon, inputs))[entry_ids] == 0)
    # A phrase that the spans put first stays first, since the network sees only single words.
    is_rival = ((ranks < RIVAL_COUNT) | (counts == max_counts[entry_ids])) & (counts > 0) & is_word & is_word[firsts]
    rows = np.flatnonzero(is_open & ((ranks == 0) | (is_rival & is_text_only)))
    words, columns = sources[rows], targets[rows]
    calibrated = lexicon.confidences[rows] * source.citation_probabilities[words]
    calibrated *= 1 - source.duplicate_probabilities[words]
    for index in np.flatnonzero(columns < 0).tolist():  # a phrase is judged by its rarest word
        phrase = lexicon.targets[lexicon.choices[rows[index]]]
        columns[index] = alignment.bitext[1].words.rows(phrase.split()).max(initial=-1)
    if is_text_only and (known := columns >= 0).any():
        competitors = np.append(lexicon.confidences, 0)[np.where(ranks == 0, firsts + 1, firsts)]
        ranked = np.array([lexicon.confidences, competitors * (lexicon.counts[entry_ids] > 1)])[:, rows[known]]
        pairs, tables = np.column_stack([words, columns])[known], (alignment.links.counts, alignment.cooccurrence)
        is_english = inputs.languages[1].code == "en"
        features = describe_entries(lemmas.headwords, alignment.bitext, *tables, pairs, ranked, is_english)
        calibrated[known] = expit(predict_log_odds("entry", features, (lexicon, rows[known], lemmas)))
    order = np.lexsort((-calibrated, entry_ids[rows]))
    best = order[rank_within_groups(entry_ids[rows[order]]) == 0]
    # A further translation is right only if the entry is, so it is lowered with the first one, and never raised.
    ceilings = np.ones(len(lexicon), np.float32)
    ceilings[entry_ids[rows[best]]] = calibrated[best]
    confidences = lexicon.confidences * np.where(is_open, ceilings[entry_ids], 1)
    confidences[rows] = np.minimum(confidences[rows], calibrated)
    confidences[rows[best]] = calibrated[best]
    scores = np.where(is_open, logit(confidences.clip(1e-12, 1 - 1e-6)), lexicon.scores)
    return replace(lexicon, confidences=confidences, scores=scores.astype(np.float32))


def add_headwords(lexicon: Lexicon, lemmas: Lemmas, reorder: bool) -> Lexicon:
    """Return `lexicon` with a `Headword` for each source, and a part of speech for each candidate.

    If `reorder`, confident and frequent words come first, and names and numbers last.
    """
    (source, target), corpus, (sources, targets) = (
        lemmas.headwords,
        lemmas.corpora.whole[0],
        _find_word_ids(lexicon, lemmas),
    )
    rows, translations = corpus.words.rows(lexicon.sources), _get_first_values(lexicon, targets, -1)
    name_scores = np.array([np.append(source.name_scores, 0)[rows], np.append(target.name_scores, 0)[translations]])
    is_name = (name_scores.min(axis=0) >= 0) & (name_scores.max(axis=0) == 1)
    order, starts = np.argsort(source.word_ids, kind="stable"), compute_offsets(np.bincount(source.word_ids)).tolist()
    forms, counts = [source.forms[form] for form in order.tolist()], corpus.occurrence_counts.tolist()

    def build_headword(index: int, word: str, row: int, is_name: bool) -> Headword:
        if row < 0:
            return lexicon.headword_at(index)
        kind = PHRASE if " " in word else NUMBER if _is_number(word) else NAME if is_name else WORD
        return Headword(word, kind, counts[row], tuple(forms[starts[row] : starts[row + 1]]))

    headwords = list(
        map(build_headword, range(len(rows)), lexicon.sources, rows.tolist(), is_name.tolist(), strict=True)
    )
    tags = np.append(source.tags, -1)[sources]
    pairs = np.column_stack([sources, targets])
    is_homograph = is_pair_in(pairs, source.homographs[:, :2]) & (pairs.min(axis=1) >= 0)
    tags[is_homograph] = source.homographs[
        np.searchsorted(encode_pairs(source.homographs[:, :2]), encode_pairs(pairs[is_homograph])), 2
    ]
    kinds = np.array([headword.kind for headword in headwords], str)[lexicon.group_ids]
    parts_of_speech = np.select([kinds == NAME, kinds == NUMBER], ["PROPN", "NUM"], np.array([*TAGS, ""])[tags])
    lexicon = replace(lexicon, headwords=headwords, parts_of_speech=parts_of_speech)
    if lexicon.pair_counts is not None:  # a repeated segment is aligned once, but `Headword.count` has every repeat
        repeats = (corpus.occurrence_counts / np.maximum(corpus.counts, 1)).astype(np.float32)
        factors = np.append(repeats, np.float32(1))[sources]
        if lexicon.segments is not None:  # the rows that list their segments have counted every repeat already
            factors[[segments is not None for segments in lexicon.segments]] = 1
        lexicon = replace(lexicon, pair_counts=lexicon.pair_counts * factors)
    if not reorder:
        return lexicon
    seen = np.where(rows >= 0, corpus.counts[rows], 1) * np.where(name_scores.max(axis=0) > 0, NAME_COUNT_WEIGHT, 1)
    # Confidence is low for a word with several good translations, and the alignment's score for a rare translation.
    priorities = np.nan_to_num(_get_first_values(lexicon, lexicon.confidences, 0))
    priorities *= np.fmax(
        _get_first_values(lexicon, lexicon.evidence.get("alignment", lexicon.confidences), 0), MIN_ALIGNMENT_SCORE
    )
    for side, ids in ((source, rows), (target, translations)):
        priorities *= np.where(np.append(side.is_unlisted, False)[ids], UNLISTED_WEIGHT, 1)
    sections = [{NAME: 1, NUMBER: 2}.get(headword.kind, 0) for headword in headwords]
    return lexicon.of_sources(np.lexsort((-np.sqrt(priorities) * seen / (seen + HALF_PRIORITY_COUNT), sections)))


def group_synonyms(lexicon: Lexicon, inputs: ValidatedInputs, lemmas: Lemmas, alignment: WordAlignment) -> Lexicon:
    """Give one sense id to the translations of a headword that are near synonyms.

    They are if they share a synset in WordNet, or if they also translate the same other headwords.
    """
    assert lexicon.pair_counts is not None and lexicon.parts_of_speech is not None
    (sources, targets), rows_by_entry = _find_word_ids(lexicon, lemmas), dict[tuple[int, str], list[int]]()
    for row in np.flatnonzero((lexicon.pair_counts >= MIN_SYNONYM_COUNT) & (targets >= 0)).tolist():
        rows_by_entry.setdefault((lexicon.group_ids[row], lexicon.parts_of_speech[row]), []).append(row)
    if not (pairs := [pair for rows in rows_by_entry.values() for pair in combinations(rows, 2)]):
        return lexicon
    by_target, profiles = alignment.links.counts.T.tocsr(), []
    for rows in np.array(pairs).T:
        cells = by_target[targets[rows]].tocoo()
        cells.data[cells.col == sources[rows][cells.row]] = 0
        totals = cells.sum(axis=1)
        cells.data *= ((totals >= MIN_SYNONYM_LINKS) / (totals + 1))[cells.row]
        profiles.append(cells.tocsr())
    overlaps = profiles[0].minimum(profiles[1]).sum(axis=1)
    synsets = load_english_synsets() if inputs.languages[1].code == "en" else {}
    sense_ids = np.arange(len(targets)) - lexicon.offsets[lexicon.group_ids]
    for (first, second), overlap in zip(pairs, overlaps.tolist(), strict=True):
        one, other = (synsets.get(lexicon.targets[lexicon.choices[row]], "").split() for row in (first, second))
        if overlap >= MIN_SYNONYM_OVERLAP or set(one) & set(other):
            sense_ids[second] = min(sense_ids[second], sense_ids[first])
    return replace(lexicon, sense_ids=sense_ids)


def _get_first_values(lexicon: Lexicon, column: NDArray[Any], default: int) -> NDArray[Any]:
    """Return the value of `column` for each source's first candidate."""
    return np.where(lexicon.counts > 0, np.append(column, default)[lexicon.offsets[:-1]], default)


def _find_word_ids(lexicon: Lexicon, lemmas: Lemmas) -> tuple[Indices, Indices]:
    """Return each pair's indices among the text's words, or -1."""
    source, target = lemmas.corpora.whole
    return source.words.rows(lexicon.sources)[lexicon.group_ids], target.words.rows(lexicon.targets)[lexicon.choices]


def _is_in_seed(lexicon: Lexicon, inputs: ValidatedInputs) -> Mask:
    pairs = np.column_stack([lexicon.group_ids, lexicon.choices])
    return is_pair_in(pairs, inputs.seed.rows(lexicon.sources, lexicon.targets) if inputs.seed else pairs[:0])


def _prefer_usual_senses(lexicon: Lexicon, occurrences: Indices) -> Lexicon:
    """Lower a candidate's odds by the root of how much rarer it is than the word's most frequent translation.

    The networks learn from lists in which a rare look-alike is as right as the usual word, so by themselves they put
    "agreeable" before "pleasant". A candidate without a count stays as it is.
    """
    assert lexicon.pair_counts is not None
    counts, max_counts = lexicon.pair_counts + RARE_SENSE_FRACTION * occurrences + 1, np.zeros(len(lexicon))
    np.maximum.at(max_counts, lexicon.group_ids, np.nan_to_num(counts))
    is_counted = np.isfinite(counts)
    scores = lexicon.scores.copy()
    scores[is_counted] += np.log(counts[is_counted] / max_counts[lexicon.group_ids[is_counted]]) / 2
    return replace(lexicon, scores=scores, confidences=expit(scores))


def _order_seed_senses(lexicon: Lexicon, in_seed: Mask, occurrences: Indices) -> Lexicon:
    """A seed's pairs are all certain, so only the text can order them. Their scores are raised to show that order.

    `occurrences` has the count of each pair's source.
    """
    assert lexicon.pair_counts is not None
    counts, group_ids = np.nan_to_num(lexicon.pair_counts), lexicon.group_ids
    best_gloss = np.full(len(lexicon), -1, np.float32)
    np.maximum.at(best_gloss, group_ids[in_seed], counts[in_seed])
    min_counts = np.maximum(
        np.maximum(MIN_SENSE_FRACTION * occurrences, MIN_COUNT_RATIO * best_gloss[group_ids]), MIN_SENSE_COUNT
    )
    leading = in_seed | ((best_gloss[group_ids] >= 0) & (counts >= min_counts))
    top = lexicon.scores.max(initial=0)
    return replace(lexicon, scores=np.where(leading, top + np.log1p(counts), lexicon.scores))


def _merge_inflected_targets(lexicon: Lexicon, lemmas: Lemmas) -> Lexicon:
    """Among forms, a word that gathers its own is translated by headwords, each with all the counts of its forms."""
    (source, target), (sources, targets) = lemmas.headwords, _find_word_ids(lexicon, lemmas)
    indices = np.flatnonzero(np.isin(sources, source.gathered_ids) & (targets >= 0))
    rows = lexicon.targets.rows([target.words[row] for row in target.lemma_ids[targets[indices]].tolist()])
    choices = lexicon.choices.copy()
    choices[indices[rows >= 0]] = rows[rows >= 0]
    order = np.lexsort((-lexicon.scores, lexicon.group_ids))
    keys = encode_pairs(np.column_stack([lexicon.group_ids, choices])[order])
    _, best, groups = np.unique(keys, return_index=True, return_inverse=True)
    assert lexicon.pair_counts is not None
    counts = np.bincount(groups, lexicon.pair_counts[order]).astype(np.float32)
    return replace(replace(lexicon, choices=choices).keeping(order[best]), pair_counts=counts)


def _is_number(word: str) -> bool:
    """Also with an ending, as in 3rd and 1000'e, but not 3D."""
    return word[0].isdigit() and word == word.lower()
