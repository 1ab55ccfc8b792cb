"""The stages that compare one side's images with the other side's words, through the encoder's text tower."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pictolex.core.arrays import NO_PAIRS, Floats, Indices, unit_rows
from pictolex.core.errors import InputError
from pictolex.core.lexicon import Lexicon
from pictolex.core.progress import log
from pictolex.core.tags import get_display_name
from pictolex.core.vocabulary import Vocabulary
from pictolex.encoders.concepts import ENCODED_CONCEPT_COUNT, WordFeatures, load_english_names, load_inventory
from pictolex.encoders.glosses import Glosses, find_concepts, link_english_words, link_glossary, read_shipped_links
from pictolex.encoders.loading import load_encoder
from pictolex.encoders.words import word_tower
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.arguments import is_image_directory, load_dictionary
from pictolex.pipeline.evidence import Evidence, Words
from pictolex.pipeline.images import Images
from pictolex.pipeline.inputs import ValidatedInputs
from pictolex.pipeline.word_encoding import describe_fits, encode_side, get_word_budget, is_language_unknown
from pictolex.ranker.networks import CONFIDENCE, NetworkSelector
from pictolex.signals.base import SignalSpec, WordLists
from pictolex.signals.concept_overlap import AvgMaxWithConcepts
from pictolex.signals.naming import CommonNames, Naming, Paraphrase, PooledImages, TargetPrior, WordRows
from pictolex.signals.recognition import PARTS_OF_SPEECH, Readings, Recognition, recognize_images

# An unnamed language is English if this fraction of its first words is. French and German lists reach a fifth.
MIN_ENGLISH_FRACTION, LANGUAGE_SAMPLE_SIZE = 0.4, 500
MIN_GLOSSED_FRACTION = 0.1  # of a list. Fewer words than this match the glosses by chance, or as loans
# The networks that scripts/fit_image_weights.py fits. Each is linear, which carries over to other kinds of image.
RECOGNITION, OPEN_RECOGNITION = "recognition", "open recognition"
# A drawing of shouting fits "whisper" far better than most concepts do, so a short list seems to answer most words.
# But distinct words seldom share a translation, so a list answers at most this many words for each of its own.
MAX_SYNONYM_RATIO = 1.25
# Names of one image are often near ties, which chance resemblance to an unrelated source word would decide. At this
# weight, only a clear loan changes their order.
SPELLING_WEIGHT = 0.25
CONFIDENCE_NETWORKS = {kind: f"{CONFIDENCE} of {kind}" for kind in (RECOGNITION, OPEN_RECOGNITION)}
# A run with images on both sides and only these primary kinds uses the networks of scripts/fit_image_pair_weights.py.
IMAGE_PAIR_KINDS = "pictures by siglip2", "naming", "paraphrase"
IMAGE_PAIR_NETWORKS = {kind: f"{kind} of image pairs" for kind in (*IMAGE_PAIR_KINDS, CONFIDENCE)}


class NamingInputs(NamedTuple):
    """`glosses` are those of each side whose language has some, other than English."""

    glosses: Sequence[Glosses | None] = (None, None)
    is_open: bool = False  # only the source has images, and the targets are all the names that can be given


class _SideWords(NamedTuple):
    """The words of one side that can be compared with images."""

    encoded: WordRows | None
    glossed: Vocabulary
    glosses: Glosses | None
    is_english: bool


def load_naming_inputs(inputs: ValidatedInputs) -> NamingInputs:
    """Load the glosses, and refuse images on one side that cannot be named, before any image is encoded."""
    if not inputs.image_side_count:
        return NamingInputs()
    is_one_sided = inputs.image_side_count == 1
    links = [None if is_one_sided else read_shipped_links(inputs.languages[0].tag)]
    links.append(read_shipped_links(inputs.languages[1].tag))
    if inputs.raw.glossary is not None:
        pairs = load_dictionary(inputs.raw.glossary, "glossary", inputs.reading.encoding).pairs
        links[1] = link_glossary(pairs, links[1])
    glosses = [side and Glosses(side, language.key) for side, language in zip(links, inputs.languages, strict=True)]
    is_open = is_one_sided and not inputs.lists[1] and bool(glosses[1] or _defaults_to_english(inputs))
    if is_one_sided and not is_open and not (inputs.lists[1] or _has_other_targets(inputs)):
        raise InputError(
            f"pictolex has no names in {get_display_name(inputs.languages[1].tag)}. Give a `glossary` from English "
            "into that language, `candidates`, or both sides' pictures."
        )
    naming = NamingInputs(glosses, is_open)
    if is_one_sided and (inputs.reading.encoder or all(map(is_image_directory, inputs.get_sides("images")))):
        identity = load_encoder(inputs.reading.encoder, inputs.reading.layers).identity
        _check_candidates(inputs, naming, _require_word_features(inputs, identity))
    return naming


def check_naming_inputs(inputs: ValidatedInputs) -> None:
    """Refuse what `method=naming` cannot run, before any image is encoded. It knows no glosses."""
    if inputs.image_side_count != 1:
        return
    if not (_defaults_to_english(inputs) or inputs.lists[1] or _has_other_targets(inputs)):
        raise InputError(
            f"This method names pictures without a list only in English, not in {inputs.languages[1].tag}. "
            "Give `candidates`, or use `method=auto`."
        )
    if inputs.reading.encoder:
        _require_word_features(inputs, load_encoder(inputs.reading.encoder, inputs.reading.layers).identity)


def get_image_words(
    inputs: ValidatedInputs, images: Images | None, naming: NamingInputs | None = None
) -> WordLists | None:
    """Return the words that have images. If only the source has any, the targets are the names that can be given.

    A published method passes no `naming`, and gets the English names in place of the concepts.
    """
    if not images:
        return None
    if len(images.sets) == 2:
        return images.sets[0].words, images.sets[1].words
    tower = _require_word_features(inputs, images.sets[0].encoder)
    if naming:
        _check_candidates(inputs, naming, tower)  # stored features show their encoder only now
    if inputs.lists[1] or not (naming.is_open if naming else _defaults_to_english(inputs)):
        return images.sets[0].words, inputs.lists[1] or Vocabulary(())
    names, language = load_english_names().words, "English"
    if naming and naming.glosses[1]:
        names, language = naming.glosses[1].words, get_display_name(inputs.languages[1].tag or "glossary")
    elif naming:
        inventory = load_inventory()
        names = Vocabulary(inventory.words[index] for index in np.argsort(-inventory.priors, kind="stable").tolist())
    if naming and not tower.is_shipped:
        names = names.select(np.arange(min(len(names), ENCODED_CONCEPT_COUNT)))
    log.info("No `candidates` were given, so the pictures are named from %s %s names", f"{len(names):,}", language)
    return images.sets[0].words, names


def select_naming_queries(evidence: Evidence, words: Words) -> Indices:
    """Return the sources whose candidates must be shortlisted, if there are too many targets to encode."""
    inputs, images = evidence.inputs, evidence.images
    is_needed = not inputs.lists[1] and inputs.languages[1].code != "en" and _has_other_targets(inputs)
    if not images or len(images.sets) == 2 or not is_needed:
        return np.arange(0)
    budget, tower = get_word_budget(evidence, 1, False), _require_word_features(inputs, images.sets[0].encoder)
    is_over_budget = (~tower.has_shipped_features(words.full_vocabulary[1])).sum() > budget
    return np.arange(min(len(words.requested[0]), budget) if is_over_budget else 0)


def build_naming_signals(
    evidence: Evidence, naming: NamingInputs, words: Words, shortlist: Indices, model: DiskCache
) -> Iterator[SignalSpec]:
    if not evidence.images or not (tower := load_word_features(evidence.inputs, evidence.images.sets[0].encoder)):
        return
    names = CommonNames(tower.names)
    pooled = [_pool_images(evidence, side, names, model) for side in (0, 1)]
    source, target = sides = [
        _select_side_words(evidence, naming, side, words.full_vocabulary[side], pooled[side], tower, shortlist)
        for side in (0, 1)
    ]
    for side, direction in enumerate(("", "reverse ")):
        other = sides[1 - side]
        for images in pooled[side] if other.encoded or other.glossed else ():
            if len(evidence.images.sets) == 1 and not images.is_captioned:
                yield _build_recognition(images.rows, target, tower, evidence.inputs.lists[1], naming.is_open, model)
                continue
            rows, kind = _embed_words(other, tower), "caption naming" if images.is_captioned else "naming"
            word_lists = (rows.words, images.rows.words) if side else (images.rows.words, rows.words)
            yield SignalSpec(direction + kind, Naming(images, rows, bool(side)), word_lists, kind, "pictures")
    if source.encoded and (target.encoded or target.glossed):
        rows = _embed_words(target, tower)
        signal = Paraphrase(source.encoded, rows, names)
        yield SignalSpec("paraphrase", signal, (source.encoded.words, rows.words), "paraphrase")
    if naming.is_open and target.glosses and evidence.images.captioned:  # `Recognition` has this prior within it
        sources = evidence.images.captioned[0].text.words
        prior = TargetPrior(len(sources), target.glosses.get_name_traits())
        yield SignalSpec("usual name", prior, (sources, target.glosses.words), "usual name", is_primary=False)


def select_calibration(signals: Sequence[SignalSpec], select_network: NetworkSelector) -> NetworkSelector:
    """Return a selector that gives a run whose only evidence is images the networks that were fitted on such runs."""
    kinds, names = {signal.kind for signal in signals if signal.is_primary}, {}
    if len(kinds) == 1 and kinds <= CONFIDENCE_NETWORKS.keys():
        names = {CONFIDENCE: CONFIDENCE_NETWORKS[kinds.pop()]}
    elif kinds <= set(IMAGE_PAIR_KINDS) and any(isinstance(spec.signal, AvgMaxWithConcepts) for spec in signals):
        names = IMAGE_PAIR_NETWORKS
    return lambda kind, features: select_network(names.get(kind, kind), features)


def add_parts_of_speech(
    lexicon: Lexicon, inputs: ValidatedInputs, naming: NamingInputs, signals: Sequence[SignalSpec]
) -> Lexicon:
    """Tag each candidate with the part of speech in which it best names its source's images, or else its usual one."""
    if not inputs.image_side_count or not len(lexicon.choices):
        return lexicon
    indices, inverse = np.unique(lexicon.choices, return_inverse=True)
    words = lexicon.targets.select(indices)
    glosses = naming.glosses[1] or Glosses(link_english_words(words if _is_english(inputs, 1, lexicon.targets) else ()))
    tag_ids = glosses.get_usual_tag_ids(words)[inverse]
    for spec in signals:
        if isinstance(spec.signal, Recognition):
            sources, targets = (
                spec.words[0].rows(lexicon.sources)[lexicon.group_ids],
                spec.words[1].rows(words)[inverse],
            )
            is_covered = (sources >= 0) & (targets >= 0)
            tag_ids[is_covered] = spec.signal.predict_tag_ids(sources[is_covered], targets[is_covered])
    return replace(lexicon, parts_of_speech=np.append(PARTS_OF_SPEECH, "")[tag_ids]) if tag_ids.max() >= 0 else lexicon


def encode_for_naming(evidence: Evidence, words: Words) -> tuple[WordLists, Floats, Floats]:
    """Return the sources that have images and the encoded targets, with the features of both, for `method=naming`."""
    assert evidence.images
    tower, vocabulary = (
        _require_word_features(evidence.inputs, evidence.images.sets[0].encoder),
        words.full_vocabulary[1],
    )
    images, *_ = _pool_images(evidence, 0, CommonNames(tower.names), DiskCache())
    targets = encode_side(evidence, 1, vocabulary, np.zeros(len(vocabulary), bool), None, tower, NO_PAIRS)
    assert targets
    return (images.rows.words, targets.words), images.rows.features, images.project_words(targets.features)


def load_word_features(inputs: ValidatedInputs, encoder_identity: str) -> WordFeatures | None:
    """Return what puts words in the images' space, if their encoder has a text tower."""
    tower = word_tower(encoder_identity, inputs.reading.encoder)
    return WordFeatures(tower) if tower else None


def _require_word_features(inputs: ValidatedInputs, encoder_identity: str) -> WordFeatures:
    if not (tower := load_word_features(inputs, encoder_identity)):
        raise InputError(
            "Comparing pictures with words needs an encoder that reads both, as the default one does. These pictures' "
            "encoder reads no words. Give the pictures themselves and leave out `encoder` and `layers`, or compare "
            "both sides' pictures."
        )
    return tower


def _check_candidates(inputs: ValidatedInputs, naming: NamingInputs, tower: WordFeatures) -> None:
    """Refuse a list that neither the glosses nor the encoder can read, if nothing else describes its words."""
    candidates, glosses = inputs.lists[1], naming.glosses[1]
    has_other_evidence = _has_other_targets(inputs) or inputs.reading.text_encoder or inputs.ranking.signals
    if not candidates or has_other_evidence or _is_english(inputs, 1, candidates):
        return
    if glosses and (glosses.words.rows(candidates) >= 0).mean() >= MIN_GLOSSED_FRACTION:
        return
    if is_language_unknown(candidates, tower):
        advice = "Give" if inputs.tags else "Name it in `languages`, in case pictolex has names in it. Or give"
        raise InputError(
            "The encoder does not know the language of the `candidates`, and no glosses match them, so the pictures "
            f"cannot be named. {advice} a `glossary` from English into that language, or both sides' pictures."
        )


def _has_other_targets(inputs: ValidatedInputs) -> bool:
    return bool(inputs.kinds & {"vectors", "text"})


def _defaults_to_english(inputs: ValidatedInputs) -> bool:
    """A target that nothing else describes is taken to be English."""
    return inputs.languages[1].code == "en" or not (inputs.tags or _has_other_targets(inputs))


def _is_english(inputs: ValidatedInputs, side: int, words: Vocabulary) -> bool:
    if inputs.languages[side].code:
        return inputs.languages[side].code == "en"
    sample = words.words[:LANGUAGE_SAMPLE_SIZE]
    return sum(map(bool, map(find_concepts, sample))) >= MIN_ENGLISH_FRACTION * len(sample)


def _select_side_words(
    evidence: Evidence,
    naming: NamingInputs,
    side: int,
    vocabulary: Vocabulary,
    pooled: Sequence[PooledImages],
    tower: WordFeatures,
    shortlist: Indices,
) -> _SideWords:
    """Encode words, and choose those that are read through their concepts."""
    inputs = evidence.inputs
    encode = partial(
        encode_side, evidence, side, vocabulary, images=next(iter(pooled), None), tower=tower, shortlist=shortlist
    )
    glosses, listed, is_skipped = naming.glosses[side], inputs.lists[side], np.zeros(len(vocabulary), bool)
    if pooled:  # each word is tested on its own images, so glosses are needed only if the language fails the test
        encoded = encode(is_skipped)
        is_glossed = glosses.words.rows(vocabulary) >= 0 if glosses and not encoded else is_skipped
        return _SideWords(encoded, vocabulary.select(np.flatnonzero(is_glossed)), glosses, False)
    if is_english := not glosses and _is_english(inputs, side, vocabulary):
        glosses = Glosses(link_english_words(vocabulary))
    is_glossed = glosses.words.rows(vocabulary) >= 0 if glosses else is_skipped
    # A glossed word is encoded as well only if that is free, or if the user listed it and it adds a view.
    if is_english and not (listed and inputs.get_sides("captions")):
        is_skipped = is_glossed & ~tower.has_shipped_features(vocabulary)
    elif glosses and not is_english and (not listed or is_language_unknown(listed, tower)):
        is_skipped = is_glossed
    return _SideWords(encode(is_skipped), vocabulary.select(np.flatnonzero(is_glossed)), glosses, is_english)


def _embed_words(side: _SideWords, tower: WordFeatures) -> WordRows:
    """Return the encoded words, followed by the other glossed ones, each as the mean of its concepts."""
    encoded = side.encoded
    added = side.glossed.select(np.flatnonzero(encoded.words.rows(side.glossed) < 0)) if encoded else side.glossed
    if encoded and not added:
        return encoded
    assert side.glosses
    features = unit_rows(side.glosses.build_readings(added, tower).compute_word_features())
    traits = describe_fits(np.full(len(added), np.nan, np.float32))
    if not encoded:
        return WordRows(added, features, traits)
    traits = {name: np.r_[encoded.traits[name], values] for name, values in traits.items()}
    return WordRows(Vocabulary([*encoded.words, *added], added.key), np.r_[encoded.features, features], traits)


def _build_recognition(
    images: WordRows,
    target: _SideWords,
    tower: WordFeatures,
    candidates: Vocabulary | None,
    is_open: bool,
    model: DiskCache,
) -> SignalSpec:
    glosses = target.glosses or Glosses(link_english_words(()))
    words = target.glossed.union(target.encoded.words) if target.encoded else target.glossed
    rows = target.encoded.words.rows(words) if target.encoded else np.full(len(words), -1)
    if target.is_english:  # a concept already has the word's own features
        rows[: len(target.glossed)] = -1
    indices = np.flatnonzero(rows >= 0)
    features = (target.encoded.features if target.encoded else tower.names)[rows[indices]]
    priors = sparse.eye_array(len(words), dtype=np.float32, format="csr")[:, indices]
    views = glosses.build_readings(words, tower), Readings(priors, features, np.zeros(len(indices), np.int64))
    coverage = glosses.measure_coverage(candidates or Vocabulary(()))[: len(tower.concepts.priors)]
    sum_odds = partial(_cache_array, model, "concept odds", tower.concepts.sum_odds)
    recognized = recognize_images(images.features, tower.concepts, coverage, sum_odds)
    signal = Recognition(recognized, *views, is_open, partial(_cache_array, model, "demands"))
    kind = OPEN_RECOGNITION if is_open else RECOGNITION
    return SignalSpec(
        "naming",
        signal,
        (images.words, words),
        kind,
        "pictures",
        max_sources_per_target=MAX_SYNONYM_RATIO,
        secondary_weight=SPELLING_WEIGHT,
    )


def _pool_images(evidence: Evidence, side: int, names: CommonNames, model: DiskCache) -> list[PooledImages]:
    """Return what a side's directories show of its words, and what its captioned photos do."""
    assert evidence.images

    def cache_baselines(name: str) -> Callable[[CommonNames, Floats], Floats]:
        return lambda names, images: _cache_array(model, f"baselines of {name} {side}", names.compute_baselines, images)

    pooled = [
        PooledImages.from_sets(sets, names, cache_baselines("directories"))
        for sets in evidence.images.cleaned_sets[side : side + 1]
        if side < len(evidence.inputs.get_sides("images"))
    ]
    for text, mentions, photos in evidence.images.captioned[side : side + 1]:
        pooled.append(PooledImages.from_captions(text.words, mentions, photos, names, cache_baselines("captions")))
    return [images for images in pooled if len(images.rows.words)]


def _cache_array(model: DiskCache, name: str, compute: Callable[..., Floats], *arrays: Floats) -> Floats:
    """`compute` compares images with the whole inventory, so the model has its result."""
    if model.directory is None:
        return compute(*arrays)
    key = [hashlib.sha256(np.ascontiguousarray(array)).hexdigest() for array in (load_inventory().priors, *arrays)]
    return model.get_or_compute(name, lambda: {"array": compute(*arrays)}, key)["array"]
