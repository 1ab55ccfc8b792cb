"""How a language's forms turn into their lemmas, learned from examples."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Floats, Indices, Mask, ranges
from pictolex.core.folding import to_nfc
from pictolex.core.sorting import renumber
from pictolex.morphology.letters import Letters, split_letters
from pictolex.morphology.tables import keep_largest, scale_table

MAX_CONTEXT_LENGTH = 6  # letters at either end of a form
BACKOFF_WEIGHT = 2.0  # the number of examples at which a context outweighs the next shorter one
CLASS_COUNT = 4  # nouns, verbs, adjectives and the rest
OTHER_CLASS_WEIGHT = 0.15  # of an example with another part of speech
MIN_PROBABILITY = 0.01
MIN_SITE_FRACTION = 0.02  # of the examples. If fewer have a prefix or an infix, those are taken for errors
RULES_PER_SITE, MIN_STEM_LENGTH = 4, 2
SITES = PREFIX, INFIX, SUFFIX = range(3)  # an infix, as in s-in-abi, is an edit of what follows the first letter

_HANGUL_JAMO = re.compile("[\u1100-\u11ff]")


class Examples(NamedTuple):
    forms: Indices
    lemmas: list[str]
    weights: Floats


class Proposals(NamedTuple):
    """Lemmas, without marks, that the rules derive from forms."""

    forms: Indices
    lemmas: list[str]
    probabilities: Floats


class EditRuleModel:
    """A rule deletes some letters at one site of a form and inserts others. The sites are edited independently.

    A rule's probability depends on the form's letters at the site and on its part of speech, with backoff to shorter
    contexts and to the other parts of speech.
    """

    def __init__(self, letters: Letters, classes: Indices, examples: Examples) -> None:
        """`classes` has the part of speech of each word of `letters`, which `examples.forms` index."""
        self._letters, self._classes, count = letters, classes, len(examples.forms)
        pairs = Letters([*(letters.words[form] for form in examples.forms.tolist()), *examples.lemmas])
        match = pairs.match_stems(np.arange(count), count + np.arange(count))
        # A suppletive pair, such as "went" and "go", shows no rule.
        is_regular: Mask = 2 * match.length >= np.minimum(pairs.lengths[:count], pairs.lengths[count:])
        self._forms, self._weights = examples.forms[is_regular], examples.weights[is_regular]
        self._rules: list[dict[tuple[int, str], int]] = [{(0, ""): 0} for _ in SITES]
        rule_ids = []
        for index, start, lemma_start, length in np.array([np.arange(count), *match[:3]]).T[is_regular].tolist():
            form, lemma = pairs.words[index], pairs.words[count + index]
            prefix, infix = (start, lemma[:lemma_start]), (0, "")
            if start > 1 and lemma[:lemma_start] == form[0]:
                prefix, infix = infix, (start - 1, "")
            edits = prefix, infix, (len(form) - start - length, lemma[lemma_start + length :])
            rule_ids.append([ids.setdefault(edit, len(ids)) for ids, edit in zip(self._rules, edits, strict=True)])
        self._rule_ids = np.array(rule_ids, np.int64).reshape(-1, len(SITES)).T

    def propose_lemmas(self, forms: Indices) -> Proposals:
        prefixes, infixes, suffixes = (self._predict_rules(site, forms) for site in SITES)
        prefixes = self._condition_on_endings(prefixes, forms)
        # A form has an infix only if it has no prefix. `starts` has the prefix rules and then the infix rules.
        unprefixed = sparse.diags_array(prefixes[:, [0]].toarray().ravel())
        starts = sparse.hstack([prefixes[:, 1:], unprefixed @ infixes], "coo")
        start_rules = [(0, *rule) for rule in self._rules[PREFIX]][1:]
        start_rules += [(int(deleted > 0), deleted, "") for deleted, _ in self._rules[INFIX]]
        end_rules, sizes = list(self._rules[SUFFIX]), np.diff(suffixes.indptr)[starts.row]
        cells = ranges(suffixes.indptr[starts.row], sizes)
        rows, start_ids, end_ids = np.repeat(starts.row, sizes), np.repeat(starts.col, sizes), suffixes.indices[cells]
        probabilities = np.repeat(starts.data, sizes) * suffixes.data[cells]
        stem_starts = np.array([kept + deleted for kept, deleted, _ in start_rules])[start_ids]
        stem_stops = self._letters.lengths[forms[rows]] - np.array([deleted for deleted, _ in end_rules])[end_ids]
        is_valid = (probabilities > MIN_PROBABILITY) & (stem_stops - stem_starts >= MIN_STEM_LENGTH)
        table, words = (
            np.array([forms[rows], start_ids, end_ids, stem_starts, stem_stops])[:, is_valid],
            self._letters.words,
        )
        lemmas = [
            words[form][: start_rules[first][0]] + start_rules[first][2] + words[form][start:stop] + end_rules[last][1]
            for form, first, last, start, stop in zip(*table.tolist(), strict=True)
        ]
        return Proposals(table[0], lemmas, probabilities[is_valid].astype(np.float32))

    def _condition_on_endings(self, prefixes: sparse.csr_array, forms: Indices) -> sparse.csr_array:
        """Scale the odds of a prefix rule by how often the form's ending comes with one, as -t does with German ge-."""
        has_prefix = self._rule_ids[PREFIX] > 0
        rates = prior = (has_prefix.sum() + 1) / (len(has_prefix) + 2)
        for length in (1, 2, 3):
            ids = renumber(self._letters.hash_suffixes(length))
            counts, totals = (
                np.bincount(ids[self._forms], weights, len(ids))[ids[forms]]
                for weights in (self._weights * has_prefix, self._weights)
            )
            rates = (counts + 2 * BACKOFF_WEIGHT * rates) / (totals + 2 * BACKOFF_WEIGHT)
        cells = prefixes.tocoo()
        cells.data *= np.where(cells.col > 0, (rates / prior)[cells.row], ((1 - rates) / (1 - prior))[cells.row])
        return scale_table(cells.tocsr(), prefixes.sum(axis=1) / (cells.sum(axis=1) + 1e-9))

    def _predict_rules(self, site: int, forms: Indices) -> sparse.csr_array:
        """Return the probability of the likeliest rules (columns) for each of `forms`."""
        shape, example_count = (len(forms), len(self._rules[site])), len(self._forms)
        if np.count_nonzero(self._rule_ids[site]) <= MIN_SITE_FRACTION * example_count * (site != SUFFIX):
            return sparse.csr_array((np.ones(len(forms), np.float32), (np.arange(len(forms)), 0 * forms)), shape)
        rows, rule_ids = np.r_[self._forms, forms], self._rule_ids[site]
        starts, stops = self._letters.starts[rows] + (site == INFIX), self._letters.stops[rows]
        classes = self._classes[rows].clip(max=CLASS_COUNT - 1)
        deleted = np.array([count for count, _ in self._rules[site]])[rule_ids]
        probabilities, remainders = sparse.csr_array(shape, dtype=np.float32), np.ones(len(forms))
        for length in range(MAX_CONTEXT_LENGTH, -1, -1):
            lengths = np.minimum(length, stops - starts)
            span = (stops - lengths, stops) if site == SUFFIX else (starts, starts + lengths)
            contexts = renumber(self._letters.hash_spans(*span))
            id_count = (contexts.max() + 1) * CLASS_COUNT
            tables, totals = [], np.full(len(forms), BACKOFF_WEIGHT)
            for ids, weight in ((contexts, OTHER_CLASS_WEIGHT), (contexts * CLASS_COUNT + classes, 1)):
                seen, weights = ids[:example_count], weight * self._weights
                context_totals = np.bincount(seen, weights, id_count)
                totals += context_totals[ids[example_count:]]
                # A rule applies only where the context includes the letters that it deletes.
                table = sparse.csr_array((weights * (deleted <= length), (seen, rule_ids)), (id_count, shape[1]))
                table.data[table.data <= MIN_PROBABILITY * np.repeat(context_totals, np.diff(table.indptr))] = 0
                table.eliminate_zeros()
                tables.append(table[ids[example_count:]])
            probabilities += sparse.diags_array(remainders / totals) @ (tables[0] + tables[1])
            remainders *= BACKOFF_WEIGHT / totals
        probabilities.data[probabilities.data < MIN_PROBABILITY] = 0
        probabilities.eliminate_zeros()
        return keep_largest(probabilities, RULES_PER_SITE)


class MarkRestorer:
    """Gives a lemma that the rules derived without marks its accents: the stem's from a form, the rest by analogy."""

    def __init__(self, examples: Sequence[tuple[str, str]]) -> None:
        self._endings: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for _, ending, contexts in _split_lemmas(examples):
            for context in contexts:
                self._endings[context][ending] += 1

    def restore_marks(self, lemmas: Sequence[str], forms: Sequence[Sequence[str]]) -> list[str]:
        """Return each lemma as most of its `forms` would spell it, or "" if its letters form no syllables."""
        pairs = [(form, lemma) for lemma, group in zip(lemmas, forms, strict=True) for form in group]
        splits, results = _split_lemmas(pairs), []
        for group in forms:
            votes: dict[str, int] = defaultdict(int)
            for stem, ending, contexts in islice(splits, len(group)):
                counts = next(filter(None, map(self._endings.get, contexts)), {ending: 1})
                votes[to_nfc(stem + max(counts, key=counts.__getitem__))] += 1
            spelling = max(votes, key=votes.__getitem__)
            results.append("" if _HANGUL_JAMO.search(spelling) else spelling)
        return results


def _split_lemmas(pairs: Sequence[tuple[str, str]]) -> Iterator[tuple[str, str, list[tuple[str, ...]]]]:
    """Yield each (form, lemma)'s lemma to the end of the stem with the form's marks, its ending, and the contexts."""
    letters, rows = Letters([word for pair in pairs for word in pair]), 2 * np.arange(len(pairs))
    matches = np.array(letters.match_stems(rows, rows + 1)[:3]).T.tolist()
    for pair, plain_lemma, (start, lemma_start, length) in zip(pairs, letters.words[1::2], matches, strict=True):
        form, lemma = map(split_letters, pair)
        ending = plain_lemma[lemma_start + length :]
        # The marks of the deleted ending and of the whole form show the stress and the vowel harmony.
        deleted_marks, marks = ("".join(sorted({text[1:] for text in part})) for part in (form[start + length :], form))
        stem = "".join(lemma[:lemma_start] + form[start : start + length])
        yield (
            stem,
            "".join(lemma[lemma_start + length :]),
            [(ending, deleted_marks, marks), (ending, deleted_marks), (ending,)],
        )
