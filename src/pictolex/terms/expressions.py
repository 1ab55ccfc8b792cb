"""Fixed expressions: runs of forms that go with a translation which none of their words has elsewhere."""

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Indices
from pictolex.core.corpus import Bitext
from pictolex.core.sorting import find_distinct
from pictolex.corpus.language import Language
from pictolex.morphology.tables import keep_largest
from pictolex.terms.matcher import sample_lines
from pictolex.terms.phrase_table import PhraseTable
from pictolex.terms.token_table import TokenTable

MAX_SAMPLE_TOKENS = 400_000  # twice a New Testament
LENGTHS = (2, 3)  # in words
MIN_LINE_COUNT = 6
MIN_TRANSLATED_FRACTION = 0.7  # of an expression's lines, that have its translation
MIN_DICE = 0.4
MIN_DICE_RATIO = 1.7  # over the best of its words, and over any shorter expression with that translation
MIN_CONFIDENCE = 0.7  # in its translation. Below it, most runs in Spanish and Swahili samples were fragments


def find_expressions(bitext: Bitext, languages: tuple[Language, Language]) -> list[str]:
    """Return the source's expressions as they are written, such as Spanish "cada día" (daily)."""
    source = TokenTable.load(bitext[0], languages[0], sample_lines(np.diff(bitext[0].starts), MAX_SAMPLE_TOKENS))
    target = TokenTable.load(bitext[1], languages[1], source.lines)
    line_count = len(source.lines)
    words, translations = (_index_lines(side.lemma_ids, side.line_ids, line_count) for side in (source, target))
    is_stop_word = source.is_stop_word[source.lemma_ids]
    expressions, best_dice = [], np.zeros(translations.shape[0])
    for length in LENGTHS:
        starts = np.arange(max(0, len(source.lemma_ids) - length + 1))
        # A function word at an edge is mostly an article or a linker that the translation does without.
        starts = starts[~is_stop_word[starts] & ~is_stop_word[starts + length - 1]]
        starts = starts[source.count_breaks(starts, starts + length) == 0]
        keys = source.form_keys(starts, starts + length)
        first_indices, run_ids, counts = find_distinct(keys)
        if not len(frequent := np.flatnonzero(counts >= MIN_LINE_COUNT)) or not translations.nnz:
            break
        runs = _index_lines(run_ids, source.line_ids[starts], line_count)[frequent]
        best = keep_largest(_compute_dice(runs, translations), 1).tocoo()
        run_counts, translation_counts = runs.sum(axis=1)[best.row], translations.sum(axis=1)[best.col]
        shared_counts = best.data * (run_counts + translation_counts) / 2
        is_fixed = (best.data >= MIN_DICE) & (shared_counts >= MIN_TRANSLATED_FRACTION * run_counts)
        is_fixed &= (run_counts >= MIN_LINE_COUNT) & (best.data >= MIN_DICE_RATIO * best_dice[best.col])
        tokens = starts[first_indices[frequent[best.row[is_fixed]]]]
        columns, dice = best.col[is_fixed], best.data[is_fixed]
        parts = source.lemma_ids[tokens[:, None] + np.arange(length)].ravel()
        part_lines, translation_lines = words[parts], translations[columns.repeat(length)]
        part_dice = 2 * (part_lines * translation_lines).sum(axis=1) / (part_lines + translation_lines).sum(axis=1)
        is_idiomatic = dice >= MIN_DICE_RATIO * part_dice.reshape(-1, length).max(axis=1)
        np.maximum.at(best_dice, best.col, best.data)
        # Overlapping runs share a translation, and the one that goes best with it is the expression.
        for token in tokens[is_idiomatic & (dice == best_dice[columns])].tolist():
            expressions.append(source.get_text(token, token + length))
    return [text for text in expressions if " " in text]  # without spaces, the segmenter has joined such runs


def select_expressions(table: PhraseTable) -> PhraseTable:
    """Keep the single words of `table`, and the expressions that one word surely translates, in their usual spelling.

    A run whose translation is a phrase too, as "his parents" is, is mostly an ordinary combination of words.
    """
    is_sure = np.zeros(len(table.sources), bool)
    source_ids, first_rows = np.unique(table.group_ids, return_index=True)
    is_sure[source_ids] = [bool(table.target_lemmas[row]) for row in first_rows.tolist()]
    is_sure[source_ids] &= table.confidences[first_rows] >= MIN_CONFIDENCE
    table = table.select_sources(np.flatnonzero(is_sure | np.array([" " not in text for text in table.sources], bool)))
    spellings = zip(table.sources, table.source_forms, strict=True)
    return table._replace(sources=[forms[0] if " " in text else text for text, forms in spellings])


def _index_lines(item_ids: Indices, line_ids: Indices, line_count: int) -> sparse.csr_array:
    """Return a table with a 1 for each item (row) and each line that has it."""
    ones = np.ones(len(item_ids), np.float32)
    return sparse.csr_array((ones, (item_ids, line_ids)), (item_ids.max(initial=0) + 1, line_count)).sign()


def _compute_dice(first: sparse.csr_array, second: sparse.csr_array) -> sparse.csr_array:
    """Return the Dice coefficient of the lines of each row of `first` and each row of `second`."""
    cells = (first @ second.T).tocoo()
    cells.data *= 2 / (first.sum(axis=1)[cells.row] + second.sum(axis=1)[cells.col])
    return cells.tocsr()
