"""Each language's headwords: align the lemmas that are known, cluster the other forms, and choose citation forms."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from scipy import sparse

from pictolex.compute.threads import call_concurrently
from pictolex.core.arrays import Floats, Indices, Mask
from pictolex.core.corpus import Bitext
from pictolex.corpus.truecaser import MIN_CASE_EVIDENCE, Truecaser
from pictolex.morphology.citation import LemmaSelector
from pictolex.morphology.clustering import Clusters, Forms, Scorer, cluster_forms
from pictolex.morphology.edit_rules import Examples
from pictolex.morphology.headwords import NO_TAG, TAGS, Headwords, predict_log_odds
from pictolex.morphology.lemma_tables import LemmaSources
from pictolex.morphology.tables import build_membership, find_best_columns
from pictolex.morphology.tagger import tag_entries
from pictolex.morphology.translations import FormLinks, Translations, pool_translations

MAX_EXAMPLES = 6000  # of a table's forms, spread over frequency
CORRECTION_WEIGHT = 5  # a reviewer's example counts for this many others
MIN_DICTIONARY_SIZE = 1000  # forms that a table must know, for its lack of a word to say anything
MAX_LOWERCASE_FRACTION = 0.005  # of a name's occurrences. God and Lord have more, as god and lord
# A table's lemma is set aside where a form and the lemma's other forms each have this many links, and share at most
# this fraction of their translations.
MIN_DOUBT_LINKS, MAX_DOUBT_OVERLAP = 3, 0.2
MIN_ISOLATED_COUNT, MIN_UNINFLECTED_FRACTION = 8, 0.75

Sides = Sequence[LemmaSources]  # the source, and then each target


class Analysis(NamedTuple):
    """Each form's lowercase lemma, and whatever was estimated with it."""

    lemmas: list[str]
    citation_probabilities: Floats | float = 1
    duplicate_probabilities: Floats | float = 0
    affix_scores: Floats | None = None


def find_headwords(sides: Sides, bitexts: Sequence[Bitext], as_forms: bool, is_terminology: bool) -> list[Headwords]:
    """`bitexts` is empty, or has for each target the part of the text whose lines translate each other.

    Forms are ranked as they stand if `as_forms`, or if the user's list has inflected words and so asks for them.
    Terms match by their lemmas however they are listed.
    """
    if not as_forms:  # each table answers from a process of its own, so they are queried at once
        call_concurrently(lambda: sides[0].lemmas, lambda: [side.lemmas for side in sides[1:]])
    is_unspaced = sides[0].corpus.writing.is_unspaced  # such languages inflect little
    lists_forms = bool(sides[0].listed_words) and not sides[0].are_headwords(sides[0].listed_words, is_unspaced)
    if as_forms or (lists_forms and not is_terminology):
        return _keep_forms(sides, bitexts, gathers_absent=not as_forms)
    learns = [True] * len(sides)
    if is_terminology:  # a compound must not be grouped with its part, as "Debian-Paket" with "Debian" or 间隙 with 间
        learns = [
            not is_unspaced,
            *(not (side.corpus.writing.is_unspaced or side.library_lemmas) for side in sides[1:]),
        ]
    # English glosses have few forms that the table and WordNet lack, and clustering joins too many (Judah, Judas).
    for index, side in enumerate(sides[1:], 1):
        learns[index] &= not (side.is_english and side.library_lemmas)
    analyses, target_links = _analyze(sides, bitexts if any(learns) else (), learns)
    source, *targets = map(_build_headwords, sides, analyses, strict=True)
    tagged = find_tagged_target(sides)
    if target_links and (links := target_links[tagged]).tags is not None and learns[0]:
        affix_scores = analyses[0].affix_scores
        assert affix_scores is not None
        affix_scores = affix_scores * (not sides[0].is_english)  # its own tokens are tagged
        tags, homographs = tag_entries(
            links.forms, links.tags, links.weights, source.word_ids, targets[tagged].word_ids, affix_scores
        )
        rows = {sides[0].get_form(word): row for row, word in enumerate(source.words)} if sides[0].seed_tags else {}
        for word, word_tags in sides[0].seed_tags.items():
            known = [TAGS.index(tag) for tag in word_tags if tag in TAGS]
            if known and (row := rows.get(sides[0].get_form(word), -1)) >= 0 and tags[row] not in known:
                tags[row] = known[0]
        source = source._replace(tags=tags, homographs=homographs)
    return [source, *targets]


def find_tagged_target(sides: Sides) -> int:
    """Return the index of the target from whose links the parts of speech are read: the first English one."""
    return next((index for index, side in enumerate(sides[1:]) if side.is_english), 0)


def _keep_forms(sides: Sides, bitexts: Sequence[Bitext], gathers_absent: bool) -> list[Headwords]:
    """Each form stands for itself, but a listed word that occurs only inflected replaces its forms."""
    if not gathers_absent or not any(side.absent_words for side in sides):
        return [_build_headwords(side, Analysis(side.apply_corrections(side.corpus.words.words)), {}) for side in sides]
    learns = [any(word not in side.lemmas for word in side.absent_words) and not side.library_lemmas for side in sides]
    results = []
    for side, analysis in zip(sides, _analyze(sides, bitexts if any(learns) else (), learns)[0], strict=True):
        lemmas, absent = dict(zip(side.corpus.words, analysis.lemmas, strict=True)), set(side.absent_words)
        words = [lemma if lemma in absent else form for form, lemma in lemmas.items()]
        results.append(_build_headwords(side, Analysis(side.apply_corrections(words)), lemmas))
    return results


def _analyze(sides: Sides, bitexts: Sequence[Bitext], learns: Sequence[bool]) -> tuple[list[Analysis], list[FormLinks]]:
    analyses = [Analysis(side.apply_corrections(side.initial_lemmas)) for side in sides]
    if not bitexts:
        return analyses, []
    links = [align_forms((sides[0], side), bitext) for side, bitext in zip(sides[1:], bitexts, strict=True)]
    # A less well known language goes first, so that the others are judged against whole lemmas.
    for index in sorted(range(len(sides)), key=lambda index: len(sides[index].lemmas) / len(sides[index].corpus.words)):
        if learns[index]:
            other_indices = [0] if index else range(1, len(sides))
            others = [
                OtherSide(sides[other], analyses[other].lemmas, links[(index or other) - 1]) for other in other_indices
            ]
            analyses[index] = learn_lemmas(sides[index], build_problem(sides[index], others))
    return analyses, links


def align_forms(sides: Sides, paired: Bitext) -> FormLinks:
    return FormLinks(
        paired, [_number_words(side.initial_lemmas)[1] for side in sides], [side.is_english for side in sides]
    )


class Problem(NamedTuple):
    """The text's forms, followed by the user's headwords that the text lacks, and the lemmas that are settled."""

    forms: Forms
    known_lemmas: dict[str, str]


class OtherSide(NamedTuple):
    """A text that translates the one whose lemmas are being learned."""

    side: LemmaSources
    lemmas: list[str]  # of its forms
    links: FormLinks


def build_problem(side: LemmaSources, others: Sequence[OtherSide]) -> Problem:
    """The columns are the lemmas of `others`. Texts in one language share theirs."""
    column_ids: dict[tuple[str, str], int] = {}
    form_columns = [
        np.array([column_ids.setdefault((other.language.tag, lemma), len(column_ids)) for lemma in lemmas], np.int64)
        for other, lemmas, _ in others
    ]
    by_language: dict[str, list[Translations]] = {}
    for (other, _, links), columns in zip(others, form_columns, strict=True):
        is_uninflected = np.array([other.lemmas.get(form) == form for form in other.corpus.words])
        counted = links.count_translations(int(other.is_source), columns, len(column_ids), is_uninflected)
        by_language.setdefault(other.language.tag, []).append(counted)
    translations = pool_translations(list(by_language.values()))
    words, fixed = side.corpus.words.words, side.fixed_lemmas
    known = _select_table_lemmas(side, translations) | {form: fixed[form] for form in words if form in fixed}
    # A script without capitals shows its names by their translations.
    all_columns, are_names = np.concatenate(form_columns), np.concatenate([other.side.is_name for other in others])
    column_names = np.bincount(all_columns, are_names) / np.bincount(all_columns) / len(by_language)
    is_caseless = np.array([word == word.upper() for word in words])
    is_name = side.is_name | (is_caseless & (2 * (translations.links @ column_names) > translations.counts))

    def find_column(gloss: str) -> int:
        for (other, _, _), columns in zip(others, form_columns, strict=True):
            row = other.corpus.words.row(gloss)
            column = int(columns[row]) if row >= 0 else column_ids.get((other.language.tag, other.get_form(gloss)), -1)
            if column >= 0:
                break
        return column

    entries = [
        (form, find_column(gloss)) for word, gloss in side.seed if fixed.get(form := side.get_form(word)) == form
    ]
    entries += _guess_translations([word for word in side.absent_words if word not in side.lemmas], words, translations)
    entries = [(word, column) for word, column in entries if column >= 0]
    rows = {word: row for row, word in enumerate(dict.fromkeys([*words, *(word for word, _ in entries)]))}
    cells = np.array([(rows[word], column) for word, column in entries], np.int64).reshape(-1, 2)
    forms = Forms.build(
        list(rows),
        translations.add_entries(cells, len(rows)),
        np.pad(is_name, (0, len(rows) - len(words))),
        np.array([word not in side.uninflected for word in rows]),
        side.seed_affixes,
    )
    return Problem(forms, known | {word: word for word, _ in entries})


def cluster_problem(problem: Problem, score: Scorer = predict_log_odds) -> Clusters:
    forms, known = problem
    # The prefix keeps an unsettled form apart from a known lemma with the same spelling.
    initial_ids = _number_words([known.get(form) or f" {form}" for form in forms.words])[1]
    return cluster_forms(forms, initial_ids, np.array([form in known for form in forms.words]), score)


def collect_examples(problem: Problem, cluster_ids: Indices) -> tuple[dict[int, str], Examples]:
    """Return the lemma of each cluster that has a known one, and the forms of those clusters as examples."""
    forms, known = problem
    anchors = {
        cluster: known[form] for form, cluster in zip(forms.words, cluster_ids.tolist(), strict=True) if form in known
    }
    is_example = np.isin(cluster_ids, list(anchors)) & forms.is_inflectable & ~forms.is_name
    rows = np.flatnonzero(is_example & (forms.translations.counts > 0))
    rows = rows[:: 1 + len(rows) // MAX_EXAMPLES]
    return anchors, Examples(
        rows, [anchors[cluster] for cluster in cluster_ids[rows].tolist()], np.ones(len(rows), np.float32)
    )


def learn_lemmas(side: LemmaSources, problem: Problem) -> Analysis:
    (ids, duplicate_probabilities), form_count = cluster_problem(problem), len(side.corpus.words)
    (anchors, examples), clusters = collect_examples(problem, ids), ids[:form_count].tolist()
    duplicate_probabilities[list(anchors)] = 0
    selector = LemmaSelector(problem.forms, ids, anchors, side.is_source and not side.is_english, predict_log_odds)
    cited, probabilities = selector.select_lemmas(examples)
    lemmas = [anchors.get(cluster) or cited[cluster] for cluster in clusters]
    corrected = side.apply_corrections(lemmas)
    if moved := [row for row, (old, new) in enumerate(zip(lemmas, corrected, strict=True)) if old != new]:
        # Corrections name the lemmas that were found without them. The forms that they move then teach the rest.
        weights = np.r_[examples.weights, np.full(len(moved), CORRECTION_WEIGHT)]
        examples = Examples(np.r_[examples.forms, moved], examples.lemmas + [corrected[row] for row in moved], weights)
        cited, probabilities = selector.select_lemmas(examples)
        lemmas = [anchors.get(cluster) or cited[cluster] for cluster in clusters]
        for row in moved:
            lemmas[row] = corrected[row]
        lemmas = side.apply_corrections(lemmas)
    citations, duplicates = probabilities[clusters], duplicate_probabilities[clusters]
    citations[moved], duplicates[moved] = 1, 0
    return Analysis(lemmas, citations, duplicates, problem.forms.affix_scores[:form_count])


def _select_table_lemmas(side: LemmaSources, translations: Translations) -> dict[str, str]:
    """Return the table's lemmas, except those that the translations contradict.

    A table has one lemma for a spelling, whatever it means. So Swahili "mkate" (bread) is under "kata" (cut), and
    Spanish "río" (river) under "reír" (laugh).
    """
    words = side.corpus.words.words
    lemma_ids = _number_words([side.lemmas.get(form, form) for form in words])[1]
    is_doubted = find_other_meanings(translations.links, lemma_ids) & ~side.is_name
    # A frequent form that is the only one of its lemma, and is translated by uninflected words, is a lemma itself.
    is_isolated = (np.bincount(lemma_ids)[lemma_ids] == 1) & (side.corpus.counts >= MIN_ISOLATED_COUNT)
    is_isolated &= translations.uninflected_counts > MIN_UNINFLECTED_FRACTION * (translations.links.sum(axis=1) + 0.1)
    return {
        form: form if isolated else lemma
        for form, doubted, isolated in zip(words, is_doubted.tolist(), is_isolated.tolist(), strict=True)
        if (lemma := side.lemmas.get(form)) and (lemma == form or not doubted)
    }


def find_other_meanings(links: sparse.csr_array, lemma_ids: Indices) -> Mask:
    """Return which forms (rows of `links`) have translations that the other forms of their lemma do not have."""
    by_lemma, cells, totals = build_membership(lemma_ids) @ links, links.tocoo(), links.sum(axis=1)
    if not cells.nnz:
        return np.zeros(len(totals), bool)
    by_lemma.sort_indices()
    others = by_lemma.sum(axis=1)[lemma_ids] - totals
    fractions = (by_lemma[lemma_ids[cells.row], cells.col] - cells.data) / np.maximum(others[cells.row], 1)
    overlaps = np.bincount(cells.row, np.minimum(cells.data / totals[cells.row], fractions), len(totals))
    return np.asarray((np.minimum(totals, others) >= MIN_DOUBT_LINKS) & (overlaps <= MAX_DOUBT_OVERLAP))


def _guess_translations(absent: list[str], forms: list[str], translations: Translations) -> list[tuple[str, int]]:
    """Give each of `absent` the most frequent translation of the forms that have all but its last two letters."""
    stems = {word: word[: max(4, len(word) - 2)] for word in absent if len(word) > 2}
    if not stems:
        return []
    votes: dict[str, Counter[int]] = {stem: Counter() for stem in stems.values()}
    matches = pl.Series(forms).str.extract_many(list(votes), overlapping=True).to_list()
    for form_stems, column in zip(matches, find_best_columns(translations.links).tolist(), strict=True):
        for stem in form_stems if column >= 0 else ():
            votes[stem][column] += 1
    return [(word, votes[stem].most_common(1)[0][0]) for word, stem in stems.items() if votes[stem]]


def _number_words(words: Sequence[str]) -> tuple[dict[str, int], Indices]:
    """Return an id for each distinct word, in order of first appearance, and the id of each of `words`."""
    ids: dict[str, int] = {}
    return ids, np.array([ids.setdefault(word, len(ids)) for word in words], np.int64)


def _build_headwords(side: LemmaSources, analysis: Analysis, form_lemmas: Mapping[str, str] | None = None) -> Headwords:
    """Where forms are ranked, the `analysis` has the ranked words, and `form_lemmas` what is known of their lemmas."""
    forms, (unsorted, ids) = side.corpus.words.words, _number_words(analysis.lemmas)
    order, spellings = np.argsort(-np.bincount(ids, side.corpus.counts), kind="stable"), list(unsorted)
    words, word_ids = [spellings[index] for index in order.tolist()], np.argsort(order).astype(np.int32)[ids]
    rows, first_forms = _number_words(words)[0], np.unique(word_ids, return_index=True)[1]
    truecaser = side.truecaser.merge_forms(word_ids, forms, words, side.language)
    cased = _truecase_words(side, words, truecaser, uses_library=form_lemmas is None)
    citation_probabilities = np.zeros(len(words), np.float32)
    np.maximum.at(citation_probabilities, word_ids, analysis.citation_probabilities)
    settled = {*side.lemmas.values(), *side.fixed_lemmas.values(), *map(side.get_form, side.corrections.values())}
    unlisted = set(side.resegmented)
    if len(side.library_lemmas) >= MIN_DICTIONARY_SIZE:
        unlisted |= rows.keys() - settled
    cased_forms = [
        cased[word]
        if form == words[word]
        else form
        if cased[word] == words[word]
        else side.truecaser.capitalized_forms.get(row, form)
        for row, (form, word) in enumerate(zip(forms, word_ids.tolist(), strict=True))
    ]
    return Headwords(
        words=cased,
        forms=cased_forms,
        word_ids=word_ids,
        lemma_ids=np.array(
            [rows.get((form_lemmas or {}).get(word, word), row) for word, row in rows.items()], np.int32
        ),
        gathered_ids=np.array([rows[word] for word in side.absent_words if word in rows], np.int32),
        name_scores=_score_names(cased, truecaser),
        citation_probabilities=citation_probabilities,
        duplicate_probabilities=np.full(len(forms), analysis.duplicate_probabilities, np.float32)[first_forms],
        is_settled=np.array([word in settled for word in words], bool),
        is_unlisted=np.array([word in unlisted for word in words], bool),
        tags=np.full(len(words), NO_TAG),
        homographs=np.empty((0, 3), np.int64),
        summary=_summarize_methods(side, analysis.lemmas) if form_lemmas is None else "",
    )


def _truecase_words(side: LemmaSources, words: list[str], truecaser: Truecaser, uses_library: bool) -> list[str]:
    """The user's spelling counts first, then the word's own in the text, then that of its forms."""
    typed = [*(word for _, word in side.user_table if not word.islower()), *side.corrections.values()]
    spellings, form_rows = {side.get_form(word): word for word in typed}, _number_words(side.corpus.words.words)[0]
    form_evidence, word_evidence = (
        (counts.capitalized_counts + counts.lowercase_counts).tolist() for counts in (side.truecaser, truecaser)
    )
    cased = truecaser.truecase(words)
    for row, word in enumerate(words):
        form = form_rows.get(word, -1)
        if word in spellings:
            cased[row] = spellings[word]
        elif form >= 0 and form_evidence[form] >= 1:
            cased[row] = side.cased_forms[form]
        # Only a dictionary knows the letter case of a word that is always first in its sentence.
        elif uses_library and (form_evidence[form] if form >= 0 else word_evidence[row]) < MIN_CASE_EVIDENCE:
            lemma = side.library_lemmas.get(word, "")
            cased[row] = lemma if lemma != word and side.language.lower(lemma) == word else cased[row]
    return cased


def _score_names(words: list[str], truecaser: Truecaser) -> Floats:
    """See `Headwords.name_scores`."""
    capitalized, lowercase = truecaser.capitalized_counts, truecaser.lowercase_counts
    if_capitalized = np.where(lowercase <= MAX_LOWERCASE_FRACTION * capitalized, 1, 0.5) * (
        not truecaser.capitalizes_nouns
    )
    scores = np.where(truecaser.is_capitalized, if_capitalized, np.where(lowercase > 0, -1, 0)).astype(np.float32)
    scores[[word.lower() == word.upper() for word in words]] = 0
    scores[[word.isupper() for word in words]] = -1  # an acronym
    return scores


def _summarize_methods(side: LemmaSources, lemmas: list[str]) -> str:
    counts = Counter(
        "by `lemmas`"
        if form in side.user_lemmas
        else "by simplemma"
        if side.lemmas.get(form) == lemma
        else "by what was learned"
        for form, lemma in zip(side.corpus.words, lemmas, strict=True)
        if form != lemma
    )
    return ", ".join(f"{count:,} {method}" for method, count in sorted(counts.items()))
