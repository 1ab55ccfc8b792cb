"""The inventory of concepts that images are recognized as, and words in the same space as images.

Encoding the inventory would take minutes, so the default encoder's features come with the package. The scripts
build_english_names.py, build_concepts.py and fit_image_weights.py make the files; see concept_data/CREDITS.md.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from pictolex.core.arrays import Floats, Indices, Mask, compute_offsets, spans, take, unit_rows
from pictolex.core.vocabulary import Vocabulary
from pictolex.encoders.words import WordTower
from pictolex.formats.arrays import open_store
from pictolex.signals.recognition import PARTS_OF_SPEECH, Concepts

DATA = Path(__file__).parents[1] / "concept_data"
NAMES_FILE, NAMES_KIND, VERSION = DATA / "names.npz", "English names", 1
CONCEPTS_FILE, PRIOR_FILE = DATA / "concepts.npz", DATA / "prior.json"
PROMPT = "a photo of a {}."  # for every language
ENCODED_CONCEPT_COUNT = 2000  # for a tower whose features do not come with the package
MAX_FREQUENCY = 5  # on the Zipf scale; commoner words, such as "have", are not more often pictured
CUE_WEIGHT = 0.15  # a cue that fits an image as well as a name does then multiplies the odds of its sense by about 50


@dataclass(frozen=True)
class CompressedFeatures:
    centre: Floats
    axes: Floats  # a row for each principal axis, as long as one step of the codes
    codes: NDArray[np.int8]  # a row for each axis, and a column for each word

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Any]) -> CompressedFeatures:
        return cls(arrays["centre"], arrays["axes"].astype(np.float32), arrays["codes"])

    def decompress(self) -> Floats:
        features = np.empty((self.codes.shape[1], len(self.centre)), np.float32)
        for part in spans(len(features), 2048):  # whole temporaries would cost as much time as the product
            features[part] = self.codes[:, part].astype(np.float32).T @ self.axes + self.centre
        return unit_rows(features, features)


@dataclass(frozen=True)
class EnglishNames:
    """English words in PROMPT, the commonest first. `tower` is the identity of their encoder."""

    words: Vocabulary
    traits: Mapping[str, Floats]
    tower: str
    features: CompressedFeatures


@dataclass(frozen=True)
class Inventory:
    """A concept is an English word with a part of speech. The first ones are among the names, and share their features.

    A concept's senses are consecutive. `cues` has a row for each sense, with the concepts that set it apart.
    """

    words: Sequence[str]
    tag_ids: Indices
    traits: Mapping[str, Floats]
    name_indices: Indices
    added_features: CompressedFeatures  # of the verbs and adjectives, which have prompts of their own
    sense_concept_ids: Indices
    sense_probabilities: Floats
    cues: sparse.csr_array

    @cached_property
    def constants(self) -> dict[str, Any]:
        return json.loads(PRIOR_FILE.read_bytes())

    @cached_property
    def priors(self) -> Floats:
        odds = np.exp(sum(weight * self.traits[name] for name, weight in self.constants["trait weights"].items()))
        return odds / odds.sum()


@cache
def load_english_names() -> EnglishNames:
    with open_store(NAMES_FILE, NAMES_KIND, VERSION) as (metadata, arrays):
        traits = dict(zip(metadata["traits"], arrays["traits"].astype(np.float32), strict=True))
        features = CompressedFeatures.from_arrays(arrays)
        return EnglishNames(Vocabulary(metadata["words"]), traits, metadata["tower"], features)


@cache
def load_inventory() -> Inventory:
    with open_store(CONCEPTS_FILE, "concepts", VERSION) as (metadata, arrays):
        words, name_indices = metadata["words"], arrays["name_indices"].astype(np.int64)
        is_tagged = np.array(metadata["tags"])[:, None] == PARTS_OF_SPEECH
        traits = dict(zip(metadata["traits"], arrays["traits"].astype(np.float32), strict=True))
        for name in ("is phrase", "log mentions", "log kinds"):
            traits[name] = load_english_names().traits[name][name_indices] * (name_indices >= 0)
        traits["frequency"] = traits["frequency"].clip(max=MAX_FREQUENCY)
        traits["phrase's frequency"] = traits["frequency"] * traits["is phrase"]
        # The frequency of "hands" is mostly that of the plural, which no dictionary would give as the name.
        singulars = set(words)
        traits["is plural"] = np.array([word.endswith("s") and word[:-1] in singulars for word in words], np.float32)
        traits |= {f"is {tag}": is_tagged[:, i].astype(np.float32) for i, tag in enumerate(PARTS_OF_SPEECH) if i}
        cue_offsets = compute_offsets(arrays["cue_counts"].astype(np.int64))
        cues = arrays["cue_weights"].astype(np.float32), arrays["cue_indices"].astype(np.int64), cue_offsets
        return Inventory(
            words,
            is_tagged.argmax(axis=1),
            traits,
            name_indices[name_indices >= 0],
            CompressedFeatures.from_arrays(arrays),
            np.repeat(np.arange(len(words)), arrays["sense_counts"]),
            arrays["sense_probabilities"].astype(np.float32),
            sparse.csr_array(cues, (len(cue_offsets) - 1, len(words))),
        )


@cache
def load_shipped_name_features() -> Floats:
    return load_english_names().features.decompress()


@cache
def load_shipped_concept_features() -> Floats:
    inventory = load_inventory()
    return np.concatenate([load_shipped_name_features()[inventory.name_indices], inventory.added_features.decompress()])


class WordFeatures:
    """A text tower's features of words, concepts and senses. If `is_shipped`, the inventory needs no encoding."""

    def __init__(self, tower: WordTower) -> None:
        self._tower, self.is_shipped = tower, tower.identity == load_english_names().tower

    def encode_words(self, words: Sequence[str]) -> Floats:
        """Return a unit row for each of one or more words."""
        rows = self._find_shipped_rows(words)
        missing = [PROMPT.format(words[index].replace("_", " ")) for index in np.flatnonzero(rows < 0).tolist()]
        if len(missing) == len(words):
            return self._tower.encode(missing)
        features = self.names[rows]
        if missing:
            features[rows < 0] = self._tower.encode(missing)
        return features

    def has_shipped_features(self, words: Vocabulary) -> Mask:
        return self._find_shipped_rows(words) >= 0

    def encode_concepts(self, concept_ids: Indices) -> Floats:
        if self.is_shipped or not len(concept_ids):
            return take(self.concepts.features, concept_ids)
        return self.encode_words([load_inventory().words[index] for index in concept_ids.tolist()])

    def encode_senses(self, sense_ids: Indices) -> Floats:
        """Return the features of each sense's concept, moved toward its cues and away from its other senses' cues.

        So a photo of an animal makes "bat" a murciélago, and one of a club makes it a bate.
        """
        inventory = load_inventory()
        features = self.encode_concepts(inventory.sense_concept_ids[sense_ids]).copy()
        if self.is_shipped:
            is_ambiguous = np.bincount(inventory.sense_concept_ids) > 1
            rows = np.flatnonzero(is_ambiguous[inventory.sense_concept_ids[sense_ids]])
            features[rows] += np.float32(CUE_WEIGHT) * self._compute_cue_directions(sense_ids[rows])
        return features

    def _compute_cue_directions(self, sense_ids: Indices) -> Floats:
        inventory = load_inventory()
        concept_ids, groups = np.unique(inventory.sense_concept_ids[sense_ids], return_inverse=True)
        siblings = np.flatnonzero(np.isin(inventory.sense_concept_ids, concept_ids))
        cues = inventory.cues[siblings]
        directions = unit_rows(
            cues @ self.concepts.features - np.outer(cues.sum(axis=1), load_english_names().features.centre)
        )
        indices = np.searchsorted(concept_ids, inventory.sense_concept_ids[siblings]), np.arange(len(siblings))
        means = sparse.csr_array((inventory.sense_probabilities[siblings], indices), (len(concept_ids), len(siblings)))
        return (
            directions[np.searchsorted(siblings, sense_ids)] - (means @ directions / means.sum(axis=1)[:, None])[groups]
        )

    @cached_property
    def names(self) -> Floats:
        """The features of the English names, the commonest first."""
        if self.is_shipped:
            return load_shipped_name_features()
        return self.encode_words(load_english_names().words.words[:ENCODED_CONCEPT_COUNT])

    @cached_property
    def concepts(self) -> Concepts:
        inventory = load_inventory()
        constants = inventory.constants
        if self.is_shipped:
            features = load_shipped_concept_features()
            concept_ids, mean_image = np.arange(len(features)), np.array(constants["mean image"], np.float32)
        else:
            concept_ids = np.flatnonzero(inventory.name_indices < ENCODED_CONCEPT_COUNT)  # the first concepts
            features, mean_image = self.names[inventory.name_indices[concept_ids]], np.zeros_like(self.names[0])
        priors, tag_ids = inventory.priors[concept_ids], inventory.tag_ids[concept_ids]
        return Concepts(
            features, priors / priors.sum(), tag_ids, mean_image, constants["scale"], constants["hub weight"]
        )

    def _find_shipped_rows(self, words: Sequence[str] | Vocabulary) -> Indices:
        return load_english_names().words.rows(words) if self.is_shipped else np.full(len(words), -1)
