"""The published methods. Each ranks by one signal, or by a fixed fusion of signals, and gives no confidence."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from pictolex.alignment.cooccurrence import cooccurrence
from pictolex.alignment.word_alignment import align_words
from pictolex.core.arrays import Indices, is_pair_in, take, unit_rows
from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.lexicon import Lexicon
from pictolex.core.pictures import PictureSets, unshared
from pictolex.core.progress import log
from pictolex.core.vectors import Vectors
from pictolex.core.vocabulary import Vocabulary
from pictolex.embeddings.bootstrap import bootstrap
from pictolex.encoders.bergsma import ColourHistogram, VisualWords
from pictolex.encoders.encode import encode_words
from pictolex.formats.cache import DiskCache
from pictolex.fusion.published import WeightedSum, dispersion_filter, dispersion_weights, early_fusion, late_fusion
from pictolex.pipeline.evidence import Evidence, Words, get_text_words, merge_word_lists
from pictolex.pipeline.images import list_image_files, load_cleaned_images, load_images
from pictolex.pipeline.inputs import (
    OPTIONS_BY_KIND,
    PAIRED_OPTIONS,
    SIDE_NAMES,
    TEXT_KINDS,
    TEXT_OPTIONS,
    ValidatedInputs,
)
from pictolex.pipeline.methods import DISPERSION_WEIGHTS, Method, select_kinds, uses_csls
from pictolex.pipeline.naming import check_naming_inputs, encode_for_naming, get_image_words
from pictolex.pipeline.text import Corpora, join_listed_phrases, tokenize
from pictolex.pipeline.vectors import VectorSpace, load_vectors, map_vectors
from pictolex.signals.base import ReindexedSignal, SharedSignal, Signal, WordLists
from pictolex.signals.cosine import Cosine
from pictolex.signals.counts import ScoreTable, SparseCosine
from pictolex.signals.csls import Csls, HubCorrected, cosines_between
from pictolex.signals.pictures import POOLING, BestMatches, dispersion
from pictolex.signals.spelling import Spelling

DEFAULT_MAPPING = "ridge"  # as in the 2016 paper
ORDER_HINT = "Check that the source language comes first."
HISTOGRAMS = ("sift", "colour")


def rank_by_published_method(inputs: ValidatedInputs, method: Method, model: DiskCache) -> tuple[Lexicon, Evidence]:
    """Read only the evidence that `method` needs, and return each word's best candidates with that evidence."""
    kinds = select_kinds(inputs, method)
    if "source pictures" in kinds:
        check_naming_inputs(inputs)
    corpora = tokenize(inputs, model)
    corpora = corpora and join_listed_phrases(inputs, corpora)
    vectors = load_vectors(inputs, corpora, DEFAULT_MAPPING) if "vectors" in kinds else None
    load = load_cleaned_images if method.name == "naming" else load_images
    images = load(inputs, model) if kinds & {"pictures", "source pictures"} else None
    space = map_vectors(inputs, vectors, images, model) if vectors and "vectors" in method.kinds else None
    evidence = Evidence(inputs, corpora, images=images, space=space)
    known = [get_image_words(inputs, images)]
    if "picture files" in kinds:
        source_files, target_files = list_image_files(inputs)
        known.append((Vocabulary(source_files), Vocabulary(target_files)))
    if corpora and kinds & TEXT_KINDS:
        known.append(get_text_words(inputs, corpora))
    if vectors:
        known.append((vectors.sides[0].words, vectors.sides[1].words))
    words = merge_word_lists(inputs.lists, [word_lists for word_lists in known if word_lists])
    factory = SignalFactory(evidence, words, is_strict=len(kinds) == 1)
    lexicon = _rank_by_signal(inputs, words, *factory.build_method(method, space and project_vectors(space)))
    started_from_images = space and space.alignment.report.start == "pictures"
    _log_unused_inputs(inputs, method, kinds | ({"pictures"} if started_from_images else set()))
    return lexicon, evidence


@dataclass(eq=False)
class ProjectedVectors:
    """Both sides in one space, with the signals that were built from them."""

    sides: tuple[Vectors, Vectors]
    signals: dict[tuple[str, bool], Signal] = field(default_factory=dict)


def project_vectors(space: VectorSpace) -> ProjectedVectors:
    report = space.alignment.report
    (log.info if report.aligned else log.warning)("%s", report)
    return ProjectedVectors(space.project())


@dataclass(eq=False)
class SignalFactory:
    """Builds each signal over `words` once.

    If it `is_strict`, a signal that covers none of a side's words is an error. If it `shares_bounds`, several methods
    can use one signal without computing its upper bounds again.
    """

    evidence: Evidence
    words: WordLists
    is_strict: bool
    shares_bounds: bool = False
    _signals: dict[tuple[str, bool], Signal] = field(default_factory=dict)

    def build_method(self, method: Method, vectors: ProjectedVectors | None) -> tuple[Signal, dict[str, Signal]]:
        """Return the signal that ranks, and its components for the lexicon's columns."""
        parts = {name: self._get_signal(name, method.is_early_fusion, vectors) for name in method.signal_names}
        first, *others = parts.values()
        if not method.fusion_weight:
            return WeightedSum([(1 / len(parts), part) for part in parts.values()]) if others else first, parts
        fuse, images = early_fusion if method.is_early_fusion else late_fusion, self._get_image_sets("")[0]
        if method.fusion_weight not in DISPERSION_WEIGHTS:
            return fuse(first, others[0], float(method.fusion_weight)), parts
        weigh = dispersion_weights if method.fusion_weight == "id" else dispersion_filter
        weights = weigh(dispersion(images), images.words.rows(self.words[0])) if len(images.words) else 1
        return fuse(first, others[0], weights), parts

    def _get_signal(self, name: str, is_centred: bool, vectors: ProjectedVectors | None) -> Signal:
        """The signals of vectors are stored with them, so that they are freed together."""
        signals = vectors.signals if vectors and name == "text" else self._signals
        if (name, is_centred) not in signals:
            signal = self._build_signal(name, is_centred, vectors)
            signals[name, is_centred] = SharedSignal(signal) if self.shares_bounds else signal
        return signals[name, is_centred]

    def _build_signal(self, name: str, is_centred: bool, vectors: ProjectedVectors | None) -> Signal:
        if name == "spelling":
            return self._correct_hubs(Spelling(*self.words))
        if name == "naming":
            return self._build_naming_signal()
        if name in ("alignment", "co-occurrence", "bootstrap"):
            assert self.evidence.corpora
            return self._build_text_signal(name, self.evidence.corpora)
        if name == "text":
            assert vectors
            source, target = vectors.sides
            spaces = [side.matrix.copy() if is_centred else side.matrix for side in vectors.sides]
            build = cosines_between(spaces, is_centred, self._is_csls)
            return self._reindex("a vector", (source.words, target.words), build)
        return self._build_image_signal(name, is_centred)

    def _build_image_signal(self, name: str, is_centred: bool) -> Signal:
        source, target = self._get_image_sets(name)

        def build_best_matches(sources: Indices, targets: Indices) -> Signal:
            return self._correct_hubs(BestMatches(source, sources, target, targets, name != "maxmax"))

        build: Callable[[Indices, Indices], Signal] = build_best_matches
        if name in POOLING:
            pooled = [POOLING[name](side) for side in (source, target)]
            build = cosines_between(pooled if is_centred else list(map(unit_rows, pooled)), is_centred, self._is_csls)
        return self._reindex("pictures", (source.words, target.words), build)

    def _build_naming_signal(self) -> Signal:
        words, x, z = encode_for_naming(self.evidence, Words(self.words, self.words))

        def build(sources: Indices, targets: Indices) -> Signal:
            rows = take(x, sources), take(z, targets)
            return Csls(*rows, x, z) if self._is_csls else Cosine(*rows)

        return self._reindex("pictures", words, build)

    def _build_text_signal(self, name: str, corpora: Corpora) -> Signal:
        bitext = corpora.parallel if name == "alignment" else corpora.aligned
        assert bitext
        words, requirement = (bitext[0].words, bitext[1].words), "a place in the text"
        if name == "bootstrap":
            x, z = bootstrap(bitext, self.evidence.inputs.ranking.create_rng())
            return self._reindex(
                requirement, words, lambda rows, columns: self._correct_hubs(SparseCosine(x[rows], z[columns]))
            )
        table = align_words(bitext, cooccurrence(bitext)).scores() if name == "alignment" else cooccurrence(bitext)
        return self._reindex(
            requirement, words, lambda rows, columns: self._correct_hubs(ScoreTable(table[rows][:, columns]))
        )

    def _get_image_sets(self, name: str) -> tuple[PictureSets, PictureSets]:
        """Return the histograms of that `name`, or else the encoder's features."""
        inputs, images = self.evidence.inputs, self.evidence.images
        source, target = images.sets if images and name not in HISTOGRAMS else _compute_histograms(inputs, name)
        return unshared(source, target) if inputs.excludes_shared_images else (source, target)

    @property
    def _is_csls(self) -> bool:
        return uses_csls(self.evidence.inputs.ranking)

    def _correct_hubs(self, signal: Signal) -> Signal:
        return HubCorrected(signal) if self._is_csls else signal

    def _reindex(self, requirement: str, covered: WordLists, build: Callable[[Indices, Indices], Signal]) -> Signal:
        """Call `build` with the rows in `covered` of those of `words` that are there, and so have the `requirement`."""
        rows = [side.rows(listed) for side, listed in zip(covered, self.words, strict=True)]
        indices = [np.flatnonzero(side >= 0) for side in rows]
        shape = len(rows[0]), len(rows[1])
        for side_name, side in zip(SIDE_NAMES, indices, strict=True):
            if not len(side):
                message = f"None of the listed {side_name} words has {requirement}. {ORDER_HINT}"
                if self.is_strict:
                    raise InputError(message)
                log.warning("%s", message)
                return ReindexedSignal(Spelling([], []), side, side, shape)
        return ReindexedSignal(build(rows[0][indices[0]], rows[1][indices[1]]), indices[0], indices[1], shape)


def _compute_histograms(inputs: ValidatedInputs, name: str) -> list[PictureSets]:
    """Return the features of Bergsma and Van Durme (2011)."""
    sides = list_image_files(inputs)
    training_files = [file for files in sides[1].values() for file in files]
    encoder = VisualWords(training_files, inputs.ranking.create_rng()) if name == "sift" else ColourHistogram()
    return [
        encode_words(files, encoder, f"{name} of the {side_name}", sparse=True)
        for files, side_name in zip(sides, SIDE_NAMES, strict=True)
    ]


def _rank_by_signal(inputs: ValidatedInputs, words: WordLists, signal: Signal, parts: dict[str, Signal]) -> Lexicon:
    """Return each word's accepted candidates, and enough of its best ones to make up for those that are rejected."""
    (sources, targets), feedback = words, inputs.feedback
    accepted, rejected = (Dictionary(pairs).rows(sources, targets) for pairs in (feedback.accepted, feedback.rejected))
    candidate_count = inputs.ranking.top + int(np.bincount(rejected[:, 0]).max(initial=0))
    best = signal.propose(np.arange(len(sources)), min(candidate_count, len(targets)))
    is_filled = best.targets >= 0
    pairs, scores = np.column_stack([np.nonzero(is_filled)[0], best.targets[is_filled]]), best.scores[is_filled]
    missing = accepted[~is_pair_in(accepted, pairs)]
    pairs, scores = np.r_[pairs, missing], np.r_[scores, signal.pairs(*missing.T.copy())]
    order = np.argsort(pairs[:, 0], kind="stable")
    pairs, scores = pairs[order], scores[order]
    columns = {name: scores if part is signal else part.pairs(*pairs.T.copy()) for name, part in parts.items()}
    return Lexicon.of_pairs(sources, targets, pairs, scores, np.full_like(scores, np.nan), columns)


def _log_unused_inputs(inputs: ValidatedInputs, method: Method, kinds: set[str]) -> None:
    used = {option for kind in kinds for option in OPTIONS_BY_KIND[kind]}
    if "vectors" in kinds:
        used.add("seed")
        if inputs.raw.vectors and not kinds & {"aligned text", "sentence pairs"}:
            used -= set(TEXT_OPTIONS)
    given = [option for option in (*PAIRED_OPTIONS, "seed") if getattr(inputs.raw, option) is not None]
    if unused := [f"`{option}`" for option in given if option not in used]:
        log.info("Not used by %s: %s", method.name, ", ".join(unused))
