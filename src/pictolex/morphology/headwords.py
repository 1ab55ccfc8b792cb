"""The result of lemmatization for one language. This module imports nothing heavy, since a look-up loads it."""

import json
import lzma
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from pictolex.compute.network import Network
from pictolex.core.arrays import Floats, Indices, Mask, spans
from pictolex.core.corpus import Tokens
from pictolex.core.vocabulary import Vocabulary
from pictolex.corpus.language import Language

# Universal Dependencies tags, open classes first. PROPN is decided by capitalization, so it is no class here.
TAGS = ("NOUN", "VERB", "ADJ", "ADV", "PRON", "DET", "ADP", "AUX", "CCONJ", "SCONJ", "NUM", "PART", "INTJ")
NO_TAG = -1
BATCH_ROWS = 2048  # so that a network's hidden layer stays in the processor's cache


class Headwords(NamedTuple):
    """The words that `auto` ranks in one language, most frequent first."""

    words: list[str]  # in their usual letter case
    forms: list[str]  # likewise
    word_ids: Tokens  # each form's word
    lemma_ids: Tokens  # each word's lemma, which is the word itself unless forms are ranked
    gathered_ids: Tokens  # the listed words that occur only in inflected forms
    name_scores: Floats  # 1 if written as a name, 0.5 if often so, -1 if not, 0 if the letter case cannot tell
    citation_probabilities: Floats  # that a word is the citation form of its lexeme
    duplicate_probabilities: Floats  # that a word is a form of a more frequent one
    is_settled: Mask  # whether a table, the seed or a reviewer gave the word as a lemma
    is_unlisted: Mask  # whether the language's dictionary lacks the word, which may be a chance compound or a typo
    tags: Indices  # each word's usual part of speech, as an index in `TAGS`, or `NO_TAG`
    homographs: Indices  # rows of a word, a word of the other language, and the other tag that this translation has
    summary: str

    def build_vocabulary(self, language: Language) -> Vocabulary:
        forms = zip(self.forms[::-1], self.word_ids[::-1].tolist(), strict=True)
        inflections = {language.key(form): self.words[word] for form, word in forms if form != self.words[word]}
        return Vocabulary(self.words, language.key, inflections)

    def to_record(self, prefix: str) -> dict[str, Any]:
        return {prefix + name: value for name, value in self._asdict().items()}

    @classmethod
    def from_record(cls, record: Mapping[str, Any], prefix: str) -> Headwords:
        return cls(*(record[prefix + name] for name in cls._fields))


@cache
def load_networks() -> dict[str, Network]:
    """Return the shipped networks: "form pair", "merge", "citation" and "entry"."""
    text = (files("pictolex.morphology") / "weights" / "networks.json").read_bytes()
    return {name: Network.of(numbers) for name, numbers in json.loads(text).items()}


@cache
def load_english_synsets() -> dict[str, str]:
    """Return the ids of the frequent WordNet synsets of each English word that has a synonym, joined by spaces."""
    text = lzma.decompress((files("pictolex.morphology") / "weights" / "english_synsets.tsv.xz").read_bytes()).decode()
    return dict(line.split("\t") for line in text.splitlines())


def predict_log_odds(network_name: str, features: Mapping[str, Any], row_keys: Any = None) -> Floats:
    """Apply a shipped network. `row_keys` identify the rows for the fitting script, which replaces this function."""
    network = load_networks()[network_name]
    batches = spans(len(features[network.features[0]]), BATCH_ROWS)
    parts = [network({name: features[name][batch] for name in network.features}) for batch in batches]
    return np.concatenate([np.empty(0, np.float32), *parts])
