"""The words of a language as names of concepts: English words, the shipped glosses, and a user's glossary."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.core.arrays import Floats, Indices
from pictolex.core.folding import fold_word
from pictolex.core.tags import get_language_code, get_script
from pictolex.core.vocabulary import Vocabulary
from pictolex.encoders.concepts import DATA, VERSION, WordFeatures, load_english_names, load_inventory
from pictolex.formats.arrays import open_store
from pictolex.signals.recognition import PARTS_OF_SPEECH, Readings

GLOSS_DIRECTORY = DATA / "glosses"
# As word lists write English glosses: "to run", "a dog", "fly (v.)", "bark (of a tree)".
ENGLISH_GLOSS = re.compile(r"(?:(to|a|an|the) )?([^(]*[^( ]) *(?:\((?:(v|n|adj)(?:erb|oun|ective)?\.?|.*)\))?")
ACCEPTABLE_PROBABILITY = 0.4  # a gloss that is the usual one this often is right, though it has synonyms
MARKER_TAGS = {"to": "VERB", "v": "VERB", "a": "NOUN", "an": "NOUN", "the": "NOUN", "n": "NOUN", "adj": "ADJ"}


class Links(NamedTuple):
    """Word `words[i]` names meaning `meaning_ids[i]` with `probabilities[i]`.

    The meanings are the inventory's concepts, then their senses, and then the `extra_concepts`, which are English.
    """

    words: Sequence[str]
    meaning_ids: Indices
    probabilities: Floats
    extra_concepts: Sequence[str] = ()


class Glosses:
    """One language's words, the most usual first, with what each can mean."""

    def __init__(self, links: Links, key: Callable[[str], str] = fold_word) -> None:
        inventory, self._extra_concepts = load_inventory(), links.extra_concepts
        self._concept_ids = np.r_[np.arange(len(inventory.words)), inventory.sense_concept_ids]
        # An extra concept is taken to be a noun.
        self._tag_ids = np.r_[inventory.tag_ids[self._concept_ids], np.zeros(len(links.extra_concepts), np.int64)]
        priors = np.r_[inventory.priors, inventory.priors[inventory.sense_concept_ids] * inventory.sense_probabilities]
        # An extra concept comes from a glossary, so it is taken to be as usual as the glossary's median meaning.
        known_priors = priors[links.meaning_ids[links.meaning_ids < len(priors)]]
        extra_prior = np.median(known_priors) if len(known_priors) else inventory.priors.mean()
        priors = np.r_[priors, np.full(len(links.extra_concepts), extra_prior, np.float32)]
        words = Vocabulary(links.words, key)
        indices, shape = (words.rows(links.words), links.meaning_ids), (len(words), len(priors))
        probabilities = sparse.csr_array((links.probabilities, indices), shape)
        order = np.argsort(-(probabilities @ priors), kind="stable")
        self.words, self._probabilities, self._priors = words.select(order), probabilities[order], priors

    def get_usual_tag_ids(self, words: Vocabulary) -> Indices:
        """Return each word's likeliest part of speech, or -1 if it is not among these."""
        totals = self._probabilities @ (
            np.eye(len(PARTS_OF_SPEECH), dtype=np.float32)[self._tag_ids] * self._priors[:, None]
        )
        return np.append(totals.argmax(axis=1), -1)[self.words.rows(words)]

    def get_name_traits(self) -> dict[str, Floats]:
        """Return the traits of each word's likeliest English name. A word with none gets those of the rarest name."""
        name_indices, meaning_ids = (
            load_inventory().name_indices,
            (self._probabilities * self._priors).tocsr().argmax(axis=1),
        )
        concept_ids = np.append(self._concept_ids, len(name_indices)).take(meaning_ids, mode="clip")
        rows = np.append(name_indices, -1).take(concept_ids, mode="clip")
        return {name: values[rows] for name, values in load_english_names().traits.items()}

    def build_readings(self, words: Vocabulary, tower: WordFeatures) -> Readings:
        """Return the readings of `words`, which need not all be among these."""
        inventory, rows = load_inventory(), self.words.rows(words)
        selection = (np.ones((rows >= 0).sum(), np.float32), (np.flatnonzero(rows >= 0), rows[rows >= 0]))
        probabilities = sparse.csr_array(selection, (len(words), len(self.words))) @ self._probabilities
        used = np.unique(probabilities.indices).astype(np.int64)
        probabilities, first_sense, first_extra = probabilities[:, used], len(inventory.words), len(self._concept_ids)
        concepts, senses, extras = np.split(used, np.searchsorted(used, [first_sense, first_extra]))
        features = [tower.encode_concepts(concepts), tower.encode_senses(senses - first_sense)]
        if len(extras):
            features.append(tower.encode_words([self._extra_concepts[index] for index in extras - first_extra]))
        priors = (probabilities * self._priors[used]).tocsr()
        return Readings(priors, np.concatenate(features), self._tag_ids[used])

    def measure_coverage(self, words: Vocabulary) -> Floats:
        """Return, for each concept, the probability that one of `words` would be accepted as its name."""
        inventory, rows = load_inventory(), self.words.rows(words)
        by_meaning = (self._probabilities[rows[rows >= 0]].sum(axis=0) / ACCEPTABLE_PROBABILITY).clip(max=1)
        weights = np.r_[np.ones(len(inventory.words)), inventory.sense_probabilities]
        return np.bincount(self._concept_ids, by_meaning[: len(weights)] * weights).clip(max=1).astype(np.float32)


@cache
def _index_concepts() -> dict[str, list[int]]:
    concept_ids = defaultdict(list)
    for index, word in enumerate(load_inventory().words):
        concept_ids[word.lower()].append(index)
    return dict(concept_ids)


def find_concepts(english: str) -> list[int]:
    """Return the concepts of an English gloss. An article, "to" or a label such as "(v.)" selects a part of speech."""
    index, key = _index_concepts(), fold_word(english)
    if key in index or not (match := ENGLISH_GLOSS.fullmatch(key)):
        return index.get(key, [])
    concept_ids, tag = index.get(match[2], []), MARKER_TAGS.get(match[3] or match[1])
    return [i for i in concept_ids if not tag or PARTS_OF_SPEECH[load_inventory().tag_ids[i]] == tag]


def link_english_words(words: Iterable[str]) -> Links:
    """Link each of `words` that is in the inventory to its concepts."""
    pairs = [(word, concept_id) for word in words for concept_id in find_concepts(word)]
    concept_ids = np.array([concept_id for _, concept_id in pairs], np.int64)
    return Links([word for word, _ in pairs], concept_ids, np.ones(len(pairs), np.float32))


def link_glossary(pairs: Sequence[tuple[str, str]], shipped: Links | None) -> Links:
    """Link (English, translation) pairs. They replace the `shipped` glosses of their concepts.

    A glossary whose second column is the English one is turned round. An earlier translation is the more usual.
    """
    english_counts = [sum(bool(find_concepts(pair[column])) for pair in pairs) for column in (0, 1)]
    if english_counts[1] > english_counts[0]:
        pairs = [(english, word) for word, english in pairs]
    inventory = load_inventory()
    concept_ids = np.r_[np.arange(len(inventory.words)), inventory.sense_concept_ids]
    extra_ids: dict[str, int] = {}
    translations = defaultdict(list)
    for english, word in pairs:
        for meaning_id in find_concepts(english) or [extra_ids.setdefault(english, len(concept_ids) + len(extra_ids))]:
            translations[meaning_id].append(word)
    links = [
        (word, meaning_id, 1 / rank / sum(1 / other for other in range(1, len(words) + 1)))
        for meaning_id, words in translations.items()
        for rank, word in enumerate(words, 1)
    ]
    if shipped:
        is_replaced = np.isin(concept_ids[shipped.meaning_ids], list(translations))
        links += [
            link for link, replaced in zip(zip(*shipped[:3], strict=True), is_replaced, strict=True) if not replaced
        ]
    words, meaning_ids, probabilities = zip(*links, strict=True)
    return Links(words, np.array(meaning_ids, np.int64), np.array(probabilities, np.float32), list(extra_ids))


def read_shipped_links(tag: str) -> Links | None:
    """Return the glosses that come with the package for a language in the script of `tag`, if there are any."""
    name = f"{get_language_code(tag)}-{get_script(tag)}.npz" if tag else ""
    if name not in (path.name for path in GLOSS_DIRECTORY.iterdir()):
        return None
    with open_store(GLOSS_DIRECTORY / name, "glosses", VERSION) as (metadata, arrays):
        meaning_ids = len(load_inventory().words) + np.cumsum(arrays["sense_steps"], dtype=np.int64)
        return Links(metadata["words"].split("\n"), meaning_ids, arrays["percentages"] / np.float32(100))
