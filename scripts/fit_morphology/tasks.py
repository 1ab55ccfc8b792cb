"""Dictionary-making tasks whose lemmas and glosses are known, each run as a language that no library knows."""

import random
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fit_morphology.corpora import (
    GOSPELS,
    LUKE,
    NEW_TESTAMENT,
    TRANSLATIONS,
    read_gold,
    read_parallel_text,
)
from pictolex.alignment.cooccurrence import cooccurrence
from pictolex.core.vocabulary import Vocabulary
from pictolex.corpus.language import Language
from pictolex.formats.cache import DiskCache
from pictolex.morphology.lemma_tables import look_up_lemmas
from pictolex.morphology.lemmatizer import OtherSide, align_forms, build_problem
from pictolex.morphology.tables import find_best_columns
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.lemmas import build_lemma_sources
from pictolex.pipeline.text import tokenize

SEED_SIZE = 300
TABLE_FRACTION = 0.75  # of the forms, that a task with a table is given


class Specification(NamedTuple):
    code: str
    books: range
    given: str  # "seed", "table" or "nothing"


def list_specifications():
    """Most languages have a New Testament, and some a shorter text, with or without a partial table."""
    for code in TRANSLATIONS:
        books = GOSPELS if code in ("he", "tl") else NEW_TESTAMENT
        yield Specification(code, books, "nothing" if code in ("cs", "de", "he") else "seed")
    yield from (Specification("tr", GOSPELS, "nothing"), Specification("sw", GOSPELS, "nothing"))
    yield from (Specification("la", LUKE, "nothing"), Specification("hu", LUKE, "table"))


class Task:
    def __init__(self, directory, specification):
        self.code, books, self.given = specification
        self.name, self.key = f"{self.code}, {len(books)} books, {self.given}", Language(self.code).key
        text = read_parallel_text(directory, TRANSLATIONS[self.code], books)
        self.options = {"parallel": text, "languages": ("qaa", "en")}
        self._corpora = tokenize(load_inputs(self.options), DiskCache())
        forms, english = self._corpora.parallel
        gold = read_gold(directory, self.code, forms.words.words)
        # Most errors of simplemma's tables are lemmas that Wiktionary lacks.
        self.lemmas = {form: lemma for form, lemma in gold.lemmas.items() if lemma in gold.glosses}
        self.tags, self.glosses = gold.tags, {lemma: set(gold.glosses[lemma]) for lemma in self.lemmas.values()}
        usual_glosses = self._find_usual_glosses(forms, english)
        for lemma, gloss in usual_glosses.items():
            self.glosses[lemma].add(gloss)
        rng, self.seed = random.Random(0), {}
        if self.given == "seed":
            eligible = sorted(pair for pair in usual_glosses.items() if pair[0] in self.tags)
            self.seed = dict(rng.sample(eligible, min(SEED_SIZE, len(eligible) // 3)))
            self.options["seed"] = list(self.seed.items())
        if self.given == "table":
            self.options["lemmas"] = [pair for pair in self.lemmas.items() if rng.random() < TABLE_FRACTION], "-"

    def _find_usual_glosses(self, forms, english):
        """Return the English lemma that best co-occurs with each lemma that occurs more than once."""
        english_lemmas, sides = look_up_lemmas(english.words, Language("en")), []
        for corpus, lemmas in ((forms, self.lemmas), (english, english_lemmas)):
            mapped = [lemmas.get(form, form).lower() for form in corpus.words]
            words = Vocabulary(mapped)
            sides.append(corpus.map_words(words, words.rows(mapped).astype(np.int32)))
        columns = find_best_columns(cooccurrence(tuple(sides)))
        rows = zip(sides[0].words, sides[0].counts, columns, strict=True)
        return {lemma: sides[1].words[column] for lemma, count, column in rows if count > 1 and lemma in self.glosses}

    @cached_property
    def sides(self):
        return build_lemma_sources(load_inputs(self.options), [self._corpora], [self._corpora])

    @cached_property
    def problem(self):
        links = align_forms(self.sides, self._corpora.parallel)
        return build_problem(self.sides[0], [OtherSide(self.sides[1], self.sides[1].initial_lemmas, links)])

    @cached_property
    def _form_lemmas(self):
        return np.array(
            [form if form in self.seed else self.lemmas.get(form, "") for form in self.problem.forms.words], object
        )

    def get_cluster_lemmas(self, cluster_ids):
        """Return the lemma of each cluster's most frequent form that has one, or ""."""
        lemmas, rows = np.full(cluster_ids.max() + 1, "", object), np.flatnonzero(self._form_lemmas != "")[::-1]
        lemmas[cluster_ids[rows]] = self._form_lemmas[rows]
        return lemmas

    def judge_entries(self, entries):
        """Return, for each (headword, first form, gloss), 1 if it is right, 0 if wrong and -1 if that is unknown.

        It is wrong if an earlier headword is right for its lemma. Its spelling counts only if the task has examples.
        """
        claimants, labels = {}, []
        for headword, form, gloss in entries:
            lemma = self.lemmas.get(form.lower())
            if lemma is None or self.key(headword) in self.seed:
                labels.append(-1)
                continue
            is_right = bool(self.glosses[lemma] & set(gloss.lower().split())) and lemma not in self.seed
            is_right = is_right and (self.given == "nothing" or self.key(headword) == lemma)
            labels.append(int(is_right and claimants.setdefault(lemma, headword) == headword))
        return np.array(labels)
