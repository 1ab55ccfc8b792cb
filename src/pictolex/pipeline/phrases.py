"""The phrase stage: which words and phrases are translated as spans, and their phrase table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pictolex.compute.threads import call_concurrently
from pictolex.core.arrays import Doubles
from pictolex.core.corpus import Bitext
from pictolex.core.errors import InputError
from pictolex.core.progress import log
from pictolex.core.vocabulary import Vocabulary
from pictolex.formats.cache import DiskCache, Record
from pictolex.pipeline.arguments import load_words
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.pipeline.lemmas import Lemmas, is_terminology
from pictolex.pipeline.word_alignment import WordAlignment
from pictolex.terms.acronyms import find_definitions
from pictolex.terms.citation import cite_phrases
from pictolex.terms.expressions import find_expressions, select_expressions
from pictolex.terms.extractor import TermLimits, extract_terms
from pictolex.terms.matcher import sample_lines
from pictolex.terms.phrasal_verbs import find_phrasal_verbs
from pictolex.terms.phrase_table import PhraseTable, build_phrase_table, load_network
from pictolex.terms.token_table import TokenTable, compute_keys

MAX_SAMPLE_TOKENS = 1_000_000  # of a longer text, in which terms and acronyms are sought
SPARE_TERM_FACTOR = 1.3  # more terms are translated than were requested, since some have no consistent translation
# In a dictionary, phrases must add little time: few occurrences of few words are examined, in few cells.
MAX_DICTIONARY_WORDS, MAX_DICTIONARY_OCCURRENCES, MAX_DICTIONARY_CELLS = 1000, 8, 1_500_000
MIN_DICTIONARY_COUNT = 3
MIN_PARTNER_PROBABILITY, MIN_PARTNER_LIFT = 0.5, 6


@dataclass(frozen=True)
class Phrases:
    """`acronyms` maps each source that is a defined acronym to its long form, and the reverse."""

    table: PhraseTable
    acronyms: Mapping[str, str]
    is_terminology: bool
    bitext: Bitext
    sources: Vocabulary
    targets: Vocabulary


def is_phrase(text: str) -> bool:
    return " " in text or "_" in text


def translate_phrases(
    inputs: ValidatedInputs, lemmas: Lemmas | None, alignments: Sequence[WordAlignment], model: DiskCache
) -> Phrases | None:
    if not lemmas or not lemmas.corpora.parallel:
        return None
    alignment, listed, terminology = alignments[0], inputs.lists[0], is_terminology(inputs)
    stop_words = (
        [] if inputs.raw.stop_words is None else list(load_words(inputs.raw.stop_words, inputs.reading.encoding))
    )
    limits = TermLimits(inputs.reading.min_term_count, inputs.reading.max_term_length, stop_words)

    def compute() -> Record:
        if not terminology or not (listed or inputs.reading.terms):
            table, glosses = call_concurrently(
                lambda: _translate_dictionary_sources(inputs, alignment, terminology),
                lambda: (
                    [] if terminology else find_phrasal_verbs(alignment.bitext, alignment.links, inputs.languages[1])
                ),
            )
            return {"acronyms": {}, **table.add_glosses(glosses)._asdict()}
        sample = _sample_source(inputs, alignment)
        definitions = find_definitions(sample)
        if listed:
            table = build_phrase_table(alignment.bitext, alignment.links, listed.words, inputs.languages)
        else:
            table = _translate_main_terms(inputs, alignment, sample, limits)
        return {"acronyms": _pair_acronyms(definitions, table.sources, sample), **table._asdict()}

    key = [
        listed and listed.words,
        terminology,
        inputs.reading.terms,
        limits,
        PhraseTable._fields,
        [side.digest for side in alignment.bitext],
    ]
    record = model.get_or_compute("phrases", compute, [*key, dict(inputs.feedback.headwords)])
    table = PhraseTable(*(record[name] for name in PhraseTable._fields))
    if inputs.reading.terms and not listed and not table.sources:
        raise InputError(
            f"The text is too short to find terms in: none occurs {limits.min_count} times. "
            "Lower `min_term_count`, or leave out `terms`."
        )
    sources, targets = (
        inputs.languages[0].vocabulary(table.sources),
        inputs.languages[1].vocabulary(filter(None, table.target_lemmas)),
    )
    return Phrases(table, record["acronyms"], terminology, alignment.bitext, sources, targets)


def _sample_source(inputs: ValidatedInputs, alignment: WordAlignment) -> TokenTable:
    source = alignment.bitext[0]
    table = TokenTable.load(source, inputs.languages[0], sample_lines(np.diff(source.starts), MAX_SAMPLE_TOKENS))
    if inputs.reading.terms and table.reference_frequencies is None:
        table.reference_frequencies = _borrow_frequencies(inputs, alignment)
    return table


def _borrow_frequencies(inputs: ValidatedInputs, alignment: WordAlignment) -> Doubles | None:
    """Give each source word the geometric mean of its translations' reference frequencies, if those are known."""
    source, target = alignment.bitext
    frequencies = TokenTable.load(target, inputs.languages[1], np.empty(0, np.int64)).reference_frequencies
    if frequencies is None:
        return None
    # A frequent word with few links is a function word, and is taken to be as frequent elsewhere as here.
    links, fractions = alignment.links.counts, source.counts.clip(1) / source.counts.sum()
    unlinked = (source.counts - links.sum(axis=1)).clip(0) * (fractions > 1e-3) + 0.1
    return np.asarray(
        np.exp((links @ np.log(frequencies) + unlinked * np.log(fractions)) / (links.sum(axis=1) + unlinked))
    )


def _translate_main_terms(
    inputs: ValidatedInputs,
    alignment: WordAlignment,
    sample: TokenTable,
    limits: TermLimits,
) -> PhraseTable:
    """Return the terms that are most likely both to be terms and to be rightly translated, in their citation forms."""
    count, language = inputs.reading.terms or 0, inputs.languages[0]
    terms = extract_terms(sample, limits, load_network("termhood"), round(SPARE_TERM_FACTOR * count) + 10)
    variants = [term.variants for term in terms]
    for phrase in variants:
        phrase.remove_heading_capitals()
    table = build_phrase_table(
        alignment.bitext,
        alignment.links,
        [sample.join_words(phrase.start, phrase.words) for phrase in variants],
        inputs.languages,
    )
    table = table._replace(sources=cite_phrases(variants, language))
    source_ids, first_rows = np.unique(table.group_ids, return_index=True)
    priorities = np.array([term.log_priority for term in terms])[source_ids] + np.log(table.confidences[first_rows])
    selected: dict[str, int] = {}
    for index in source_ids[np.argsort(-priorities, kind="stable")].tolist():
        selected.setdefault(language.key(table.sources[index]), index)
    if len(selected) < count:
        log.info("The text has only %s terms that occur %d times or more", f"{len(selected):,}", limits.min_count)
    return table.select_sources(np.array(list(selected.values())[:count], np.int64))


def _pair_acronyms(definitions: Mapping[str, str], sources: Sequence[str], sample: TokenTable) -> dict[str, str]:
    fold = sample.corpus.words.key
    by_long_form = dict(zip(compute_keys(definitions.values(), fold).tolist(), definitions, strict=True))
    keyed = zip(sources, compute_keys(sources, fold).tolist(), strict=True)
    return {source: other for source, key in keyed if (other := definitions.get(source) or by_long_form.get(key))}


def _translate_dictionary_sources(inputs: ValidatedInputs, alignment: WordAlignment, terminology: bool) -> PhraseTable:
    sources, listed = _select_dictionary_sources(inputs, alignment, terminology), inputs.lists[0]
    if has_expressions := not (terminology or listed or inputs.reading.forms):
        sources += find_expressions(alignment.bitext, inputs.languages)
    is_limited = not terminology and not any(map(is_phrase, listed or ()))
    budget = (MAX_DICTIONARY_OCCURRENCES, MAX_DICTIONARY_CELLS) if is_limited else ()
    table = build_phrase_table(alignment.bitext, alignment.links, sources, inputs.languages, *budget)
    return select_expressions(table) if has_expressions else table


def _select_dictionary_sources(inputs: ValidatedInputs, alignment: WordAlignment, terminology: bool) -> list[str]:
    """Return the listed phrases, and the words that usually occur with two particular target words."""
    (source, target), pairs, listed = alignment.bitext, alignment.cooccurrence.tocoo(), inputs.lists[0]
    # A cosine of counts is the shared count over the geometric mean of the two words' counts.
    probabilities = pairs.data * np.sqrt(target.counts[pairs.col] / source.counts[pairs.row])
    line_count = np.count_nonzero(np.diff(target.starts))
    is_partner = probabilities >= np.maximum(
        MIN_PARTNER_PROBABILITY, MIN_PARTNER_LIFT * target.counts[pairs.col] / line_count
    )
    is_likely = (np.bincount(pairs.row, is_partner, len(source.counts)) >= 2) | terminology
    is_likely &= (source.counts >= MIN_DICTIONARY_COUNT) & (not inputs.reading.forms)
    words = listed or source.words
    likely = words.select(np.flatnonzero(np.append(is_likely, False)[source.words.rows(words)])[:MAX_DICTIONARY_WORDS])
    return list(dict.fromkeys([*filter(is_phrase, listed or ()), *likely]))
