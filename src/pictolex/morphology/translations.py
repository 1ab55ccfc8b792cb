"""What a parallel text says about the meaning of each word form, and about whether two forms mean the same."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.alignment.cooccurrence import cooccurrence
from pictolex.alignment.word_alignment import PIECE_TOKENS, ROUNDS, align_words, token_links
from pictolex.core.arrays import Floats, Indices, Mask, ranges
from pictolex.core.corpus import Bitext, Corpus, split_long_lines
from pictolex.core.vocabulary import Vocabulary
from pictolex.morphology.headwords import TAGS
from pictolex.morphology.tables import find_best_columns, get_cells, keep_largest, scale_table
from pictolex.morphology.tagger import EnglishTagger

PROFILE_SIZE = 4  # translations by which a row is compared with others
MIN_PROFILE_WEIGHT = 0.04
FIRST_LANGUAGE_WEIGHT = 4  # against all the other target languages together, as it is usually the best lemmatized


class Translations(NamedTuple):
    """Rows are forms, or groups of forms. Columns are the other language's lemmas."""

    counts: Floats  # the occurrences of each row in the paired lines
    links: sparse.csr_array  # expected alignment counts
    cooccurrences: sparse.csr_array  # the row's occurrences whose paired line has the column
    tag_counts: Floats  # the links to each of `TAGS`; all 0 if neither language is English
    uninflected_counts: Floats  # the links to tokens that are spelled as their lemma
    column_counts: Floats
    line_count: int
    languages: tuple[Translations, ...] = ()  # the tables of each target language, if these add up several

    def sum_rows(self, members: sparse.csr_array) -> Translations:
        """Return a row for each row of `members`, which has a 1 in the column of each row to add up."""
        languages = tuple(part.sum_rows(members) for part in self.languages)
        return Translations._make([*(members @ table for table in self[:5]), *self[5:7], languages])

    def add_entries(self, cells: Indices, row_count: int) -> Translations:
        """Return these with `row_count` rows, where each (row, column) of `cells` is linked once more."""
        padding = sparse.eye_array(row_count, len(self.counts), dtype=np.float32, format="csr")
        counts, links, cooccurrences, tag_counts, uninflected_counts = (padding @ table for table in self[:5])
        weights = 1 / np.bincount(cells[:, 0])[cells[:, 0]].astype(np.float32)
        entries = sparse.csr_array((weights, tuple(cells.T)), links.shape)
        languages = tuple(
            part.add_entries(cells[part.column_counts[cells[:, 1]] > 0], row_count) for part in self.languages
        )
        tables = counts, links + entries, cooccurrences + entries, tag_counts, uninflected_counts
        return Translations(*tables, self.column_counts, self.line_count, languages)

    @property
    def column_rates(self) -> Floats:
        """The probability that a random line has each column."""
        return -np.expm1(-(self.column_counts + 0.5) / self.line_count)


def pool_translations(languages: Sequence[Sequence[Translations]]) -> Translations:
    """Average the texts of each of `languages`, and add up the languages, whose columns are disjoint.

    A row is averaged over the texts that translate its lines, so a missing segment does not weaken the others.
    """
    texts = [text for language in languages for text in language]
    if len(texts) == 1:
        return texts[0]
    counts, line_count = np.max([text.counts for text in texts], axis=0), max(text.line_count for text in texts)
    parts = []
    for language in languages:
        factors = (counts / np.maximum(sum(text.counts for text in language), 1)).clip(max=1).astype(np.float32)
        scale, lines = sparse.diags_array(factors, format="csr"), sum(text.line_count for text in language)
        for text in language:
            parts.append([*(scale @ table for table in text[1:5]), text.column_counts * (line_count / lines)])
    sums = [sum(tables[1:], tables[0]) for tables in zip(*parts, strict=True)]
    by_language = tuple(pool_translations([language]) for language in languages) if len(languages) > 1 else ()
    return Translations._make([counts, *sums, line_count, by_language])


class FormLinks:
    """Links between the forms of two languages, found by aligning the lemmas that are known so far."""

    def __init__(self, bitext: Bitext, lemma_ids: Sequence[Indices], is_english: Sequence[bool]) -> None:
        self._bitext = bitext = split_long_lines(bitext, PIECE_TOKENS)
        lemmas = _map_to_lemmas(bitext[0], lemma_ids[0]), _map_to_lemmas(bitext[1], lemma_ids[1])
        taggers = [EnglishTagger(side) if english else None for side, english in zip(bitext, is_english, strict=True)]
        tag_counts = [len(TAGS) if english else 1 for english in is_english]
        shape = tuple(len(side.words) * count for side, count in zip(bitext, tag_counts, strict=True))
        sums = [sparse.csr_array(shape, dtype=np.float32)]
        for links in token_links(lemmas, align_words(lemmas, cooccurrence(lemmas), ROUNDS[:2]), ROUNDS[-1]):
            rows, columns = (
                side.read_lines(links.lines).tokens * count + (tagger.tag_tokens(links.lines) if tagger else 0)
                for side, tagger, count in zip(bitext, taggers, tag_counts, strict=True)
            )
            sums.append(sparse.csr_array((links.weights, (rows[links.sources], columns[links.targets])), shape))
            # Adding tables of similar size keeps the work linear.
            while len(sums) > 1 and 2 * sums[-1].nnz >= sums[-2].nnz:
                sums.append(sums.pop() + sums.pop())
        cells = sum(sums[1:], sums[0]).tocoo()
        (sources, source_tags), (targets, target_tags) = map(np.divmod, cells.coords, tag_counts, strict=True)
        # One element for each pair of forms and part of speech of the English one.
        self.forms: tuple[Indices, Indices] = sources, targets
        self.weights: Floats = cells.data
        self.tags: Indices | None = source_tags if is_english[0] else target_tags if is_english[1] else None

    def count_translations(
        self, side: int, other_lemma_ids: Indices, lemma_count: int, is_other_uninflected: Mask
    ) -> Translations:
        """Return the translations of the forms of `side` by the other side's lemmas."""
        corpus, other = self._bitext[side], _map_to_lemmas(self._bitext[1 - side], other_lemma_ids, lemma_count)
        rows, columns = self.forms[side], self.forms[1 - side]
        counts, column_counts = corpus.counts.astype(np.float32), other.counts.astype(np.float32)
        tag_counts = np.zeros((len(counts), len(TAGS)), np.float32)
        if self.tags is not None:
            np.add.at(tag_counts, (rows, self.tags), self.weights)
        return Translations(
            counts,
            sparse.csr_array((self.weights, (rows, other_lemma_ids[columns])), (len(counts), len(column_counts))),
            scale_table(cooccurrence((corpus, other)), np.sqrt(counts), np.sqrt(column_counts)),
            tag_counts,
            np.bincount(rows, self.weights * is_other_uninflected[columns], len(counts)).astype(np.float32),
            column_counts,
            max(1, int(np.count_nonzero(np.diff(corpus.starts)))),
        )


def _map_to_lemmas(corpus: Corpus, lemma_ids: Indices, lemma_count: int = 0) -> Corpus:
    words = Vocabulary(map(str, range(lemma_count or lemma_ids.max() + 1)))
    return corpus.map_words(words, lemma_ids.astype(np.int32))


class Meanings:
    """Each row's few likeliest translations, by its links and by its lines."""

    def __init__(self, translations: Translations) -> None:
        self._translations, counts = translations, np.maximum(translations.counts, 1)
        self._rates = translations.column_rates
        # Forms are often linked to the pronouns and prepositions that their affixes express.
        self._informativeness = -np.log(self._rates).clip(max=-0.01)
        weighted = scale_table(translations.links, np.ones_like(counts), self._informativeness**2)
        profiles = scale_table(weighted, 1 / (weighted.sum(axis=1) + 1e-6))
        profiles.data[profiles.data < MIN_PROFILE_WEIGHT] = 0
        profiles.eliminate_zeros()
        self.profiles = keep_largest(profiles, PROFILE_SIZE)
        self.best = find_best_columns(self.profiles).clip(0)
        self._presence = scale_table(translations.cooccurrences, 1 / counts)
        self._presence.sort_indices()

    def describe_rows(self) -> dict[str, Floats]:
        counts, columns = self._translations.counts, self._translations.column_counts
        best_links = get_cells(self._translations.links, np.arange(len(counts)), self.best)
        return {
            "log count": np.log(counts + 0.5),
            "linked fraction": best_links / np.maximum(counts, 1),
            "fraction of translation": best_links / np.maximum(columns[self.best], 1),
            "translation informativeness": self._informativeness[self.best],
            "translation dominance": get_cells(self.profiles, np.arange(len(counts)), self.best),
        }

    def compare_rows(self, rare: Indices, frequent: Indices) -> dict[str, Floats]:
        """Return the features of pairs of rows.

        The links of a form that occurs once are often wrong, so the test that works for it is whether the other
        row's translations are present in its line.
        """
        features: dict[str, Floats] = {}
        for name, first, second in (("rare", rare, frequent), ("frequent", frequent, rare)):
            sizes = np.diff(self.profiles.indptr)[second]
            cells, pairs = ranges(self.profiles.indptr[second], sizes), np.repeat(np.arange(len(first)), sizes)
            rows, columns, weights = first[pairs], self.profiles.indices[cells], self.profiles.data[cells]
            presence = get_cells(self._presence, rows, columns).clip(max=1)
            terms = {
                f"presence in {name}": weights * presence,
                f"presence surprisal in {name}": np.sqrt(weights * presence) * self._informativeness[columns],
            }
            if name == "rare":
                terms["link similarity"] = np.sqrt(weights * get_cells(self.profiles, rows, columns))
            features |= {key: np.bincount(pairs, term, len(first)).astype(np.float32) for key, term in terms.items()}
        return features | {"same translation": (self.best[rare] == self.best[frequent]).astype(np.float32)}


def compare_meanings(translations: Translations, rare: Indices, frequent: Indices) -> list[dict[str, Floats]]:
    """Return the features of the pairs of rows, and those of every row.

    The networks were fitted on one target language, and in the sum of several every row would look ambiguous. So each
    language gives its own features, which are averaged over the languages that translate the rows.
    """
    if not translations.languages:
        meanings = Meanings(translations)
        return [meanings.compare_rows(rare, frequent), meanings.describe_rows()]
    coverage = np.array([(part.counts + 1e-3) / (translations.counts + 1e-3) for part in translations.languages])
    priors = np.array([FIRST_LANGUAGE_WEIGHT, *[1 / (len(coverage) - 1)] * (len(coverage) - 1)])[:, None]
    weights = priors * coverage[:, rare] * coverage[:, frequent], priors * coverage
    by_language = zip(*(compare_meanings(part, rare, frequent) for part in translations.languages), strict=True)
    return [
        {name: np.average([row[name] for row in features], 0, row_weights).astype(np.float32) for name in features[0]}
        for features, row_weights in zip(by_language, weights, strict=True)
    ]
