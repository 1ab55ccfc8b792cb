"""The vector stages: word vectors are read or learned, and then mapped into one space."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from pictolex.compute.centring import prepared
from pictolex.core.arrays import NO_PAIRS, Indices
from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError, require_choice
from pictolex.core.options import MAPPINGS
from pictolex.core.progress import log
from pictolex.core.vectors import Vectors, is_alphabetical
from pictolex.embeddings.aligner import Alignment, default_mapping, fit_mapping
from pictolex.embeddings.linear import Map
from pictolex.embeddings.quality import Agreement, Report
from pictolex.embeddings.starts import alike_pictures
from pictolex.embeddings.training import MERGES, SkipGram, bilbowa, merged, skipgram
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.arguments import get_input_name, load_word_vectors
from pictolex.pipeline.images import Images, load_images
from pictolex.pipeline.inputs import SIDE_NAMES, ValidatedInputs
from pictolex.pipeline.seeds import match_seed
from pictolex.pipeline.text import Corpora, join_listed_phrases

PAPER_SETTINGS: dict[str, dict[str, Any]] = {"m-emb": {}, "g-emb": {"learning_rate": 0.15}, "v-emb": {"window": 16}}
SPECIFIC_SETTINGS = {"m-emb": set(), "g-emb": {"gamma", "delta"}, "v-emb": {"merge"}}
REQUIRED_KINDS = {"m-emb": "text", "g-emb": "sentence pairs", "v-emb": "aligned text"}
RECORD_NAME = "alignment of vectors"


class WordVectors(NamedTuple):
    """Unit rows, which are centred unless they are already in one space."""

    sides: tuple[Vectors, Vectors]
    seed: Indices  # the rows of the seed's pairs and of the accepted ones
    mapping: str | None  # None lets the size of the seed choose it, and lets `auto` fit it again
    is_learned: bool


class VectorSpace(NamedTuple):
    vectors: WordVectors
    alignment: Alignment

    def project(self) -> tuple[Vectors, Vectors]:
        """Return both sides in one space. Vectors that were read are overwritten, to save memory."""
        source, target = self.vectors.sides
        matrices = (side.matrix.copy() if self.vectors.is_learned else side.matrix for side in (source, target))
        x, z = self.alignment.map.apply(next(matrices), next(matrices), in_place=True)
        return Vectors(source.words, x), Vectors(target.words, z)


class EmbeddingTrainer:
    """One of the 2016 paper's three embeddings, with its settings checked."""

    def __init__(self, name: str, settings: Mapping[str, Any], max_words: int) -> None:
        self.name = require_choice("`embedding`", name, tuple(PAPER_SETTINGS))
        self._specific = {key: value for key, value in settings.items() if key in SPECIFIC_SETTINGS[self.name]}
        common = {key: value for key, value in settings.items() if key not in self._specific}
        for key in sorted(common.keys() - {field.name for field in fields(SkipGram)}):
            raise InputError(f"`{key}` is not a setting of {self.name}.")
        if "merge" in self._specific:
            self._specific["merge"] = require_choice("`merge`", self._specific["merge"], MERGES)
        self.settings = SkipGram(**{"max_words": max_words, **PAPER_SETTINGS[self.name], **common})

    def train(self, inputs: ValidatedInputs, corpora: Corpora | None) -> tuple[Vectors, Vectors]:
        inputs.require_kinds({REQUIRED_KINDS[self.name]}, self.name)
        assert corpora
        corpora, rng = join_listed_phrases(inputs, corpora), inputs.ranking.create_rng()
        if self.name == "g-emb" and corpora.parallel:
            source, target = bilbowa(corpora.whole, corpora.parallel, self.settings, rng, **self._specific)
        elif self.name == "v-emb" and corpora.aligned:
            source, target = merged(corpora.aligned, self.settings, rng, **self._specific)
        else:
            source, target = (skipgram(corpus, self.settings, rng) for corpus in corpora.whole)
        log.info("Learned %s vectors for %s and %s words", self.name, f"{len(source):,}", f"{len(target):,}")
        return source, target


def list_embeddings(inputs: ValidatedInputs) -> list[str]:
    """Return the embeddings that the text allows, the most suitable first."""
    joint = ["g-emb"] * bool(inputs.raw.parallel) + ["v-emb"] * ("aligned text" in inputs.kinds)
    return joint + ["m-emb"] * (not joint or inputs.seed is not None)


def load_vectors(inputs: ValidatedInputs, corpora: Corpora | None, fallback_mapping: str | None = None) -> WordVectors:
    """Read the given vectors, or else learn some. `fallback_mapping` applies if they need one and none is named."""
    ranking = inputs.ranking
    mapping = require_choice("`mapping`", ranking.mapping, MAPPINGS) if ranking.mapping else None
    if inputs.raw.vectors:
        mapping = mapping or fallback_mapping
        source, target = read_given_vectors(inputs, mapping != "none")
    else:
        name = ranking.embedding or list_embeddings(inputs)[0]
        trainer = EmbeddingTrainer(name, ranking.training or {}, inputs.reading.max_words)
        mapping = mapping or (fallback_mapping if trainer.name == "m-emb" else "none")
        source, target = trainer.train(inputs, corpora)
    seed = NO_PAIRS if inputs.seed is None else match_seed(inputs.seed, source.words, target.words)
    seed = np.r_[seed, Dictionary(inputs.feedback.accepted).rows(source.words, target.words)]
    sides = _prepare_vectors(source, mapping), _prepare_vectors(target, mapping)
    return WordVectors(sides, seed, mapping, is_learned=not inputs.raw.vectors)


def read_given_vectors(inputs: ValidatedInputs, centred: bool | None = None) -> tuple[Vectors, Vectors]:
    sides = []
    for side, side_name in enumerate(SIDE_NAMES):
        value, listed = inputs.raw.vectors[side], inputs.lists[side] or ()
        name = get_input_name(value, f"the {side_name} vectors")
        vectors = load_word_vectors(value, name, inputs.reading.max_words, listed, centred)
        log.info("Used %s %s vectors of %d dimensions", f"{len(vectors):,}", side_name, vectors.dimensions)
        sides.append(replace(vectors, words=inputs.languages[side].vocabulary(vectors.words)))
    return sides[0], sides[1]


def map_vectors(inputs: ValidatedInputs, vectors: WordVectors, images: Images | None, model: DiskCache) -> VectorSpace:
    """A map that `auto` fits again anyway stays valid after new decisions, provided that it aligned the spaces."""
    accepted = sorted(inputs.feedback.accepted)
    if record := model.load(RECORD_NAME) or model.load(RECORD_NAME, accepted):
        mapping, start, held_out, agreement, word_count = record["report"]
        report = Report(mapping, start, held_out, Agreement(*agreement), word_count)
        return VectorSpace(vectors, Alignment(Map(record["source"], record["target"]), report))
    source, target = vectors.sides

    def find_image_pairs() -> Indices:
        """A method that uses no images encodes them only if the other starts fail."""
        loaded = images or load_images(inputs, model)
        assert loaded
        return alike_pictures(loaded.sets[0], loaded.sets[1], source.words, target.words)

    name = vectors.mapping or default_mapping(vectors.seed, source.dimensions)
    starts = {"pictures": find_image_pairs} if "pictures" in inputs.kinds else {}
    alignment = fit_mapping(name, source, target, vectors.seed, inputs.ranking.create_rng(), starts)
    key = None if vectors.mapping is None and alignment.report.aligned else accepted
    model.save(RECORD_NAME, alignment.map._asdict() | {"report": alignment.report}, key)
    return VectorSpace(vectors, alignment)


def _prepare_vectors(vectors: Vectors, mapping: str | None) -> Vectors:
    if len(vectors) > 5000 and is_alphabetical(vectors.words.words):
        log.warning(
            "The vectors seem to be in alphabetical order. `max_words`, self-learning and the alignment report "
            "take the first words to be the most frequent, so sort the file by frequency if you can."
        )
    return prepared(vectors, mapping != "none")
