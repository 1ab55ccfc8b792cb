"""The signals that compare one side's images and captioned photos with the other side's."""

from collections.abc import Iterator

from pictolex.core.pictures import PictureSets, shared_rows
from pictolex.encoders.hub import pinned_model
from pictolex.formats.cache import DiskCache
from pictolex.pipeline.evidence import Evidence
from pictolex.pipeline.naming import IMAGE_PAIR_KINDS, load_word_features
from pictolex.signals.base import SignalSpec
from pictolex.signals.captions import SummedPhotos
from pictolex.signals.concept_overlap import AvgMaxWithConcepts, compute_root_posteriors
from pictolex.signals.recognition import Concepts
from pictolex.signals.shortlist import ShortlistedAvgMax

# A raw score means something only for a known encoder, so each of these has a network of its own.
FITTED_ENCODERS = {"google/siglip2-base-patch16-224": "siglip2", "facebook/dinov2-small": "dinov2-small"}


def build_image_signals(evidence: Evidence, model: DiskCache) -> Iterator[SignalSpec]:
    if not (images := evidence.images):
        return
    if len(images.cleaned_sets) == 2 and all(len(side.words) for side in images.cleaned_sets):
        source, target = images.cleaned_sets
        kind = get_encoder_kind("pictures", source)
        # Only the networks of runs with no other evidence read the concepts.
        has_other_evidence = images.captioned or evidence.inputs.kinds & {"vectors", "text"}
        reads_concepts = kind == IMAGE_PAIR_KINDS[0] and not has_other_evidence
        tower = load_word_features(evidence.inputs, source.encoder) if reads_concepts else None
        signal = _build_avgmax(source, target, tower.concepts if tower and tower.is_shipped else None, model)
        yield SignalSpec("pictures", signal, (source.words, target.words), kind, "pictures")
    if len(images.captioned) == 2:
        texts, mentions, photos = zip(*images.captioned, strict=True)
        if evidence.inputs.excludes_shared_images:
            masks = [~shared_rows(*sides) for sides in (photos, photos[::-1])]
            mentions = tuple((side * mask[:, None]).tocsr() for side, mask in zip(mentions, masks, strict=True))
        words = texts[0].words, texts[1].words
        yield SignalSpec("captions", SummedPhotos(mentions, photos), words, "captions", "pictures")


def get_encoder_kind(kind: str, pictures: PictureSets) -> str:
    """An identity ends in the encoder's layers, and the networks were fitted only on its default output."""
    encoder = FITTED_ENCODERS.get(pinned_model(pictures.encoder) or "")
    return f"{kind} by {encoder}" if encoder and pictures.encoder.endswith((":", ":class")) else kind


def _build_avgmax(
    source: PictureSets, target: PictureSets, concepts: Concepts | None, model: DiskCache
) -> ShortlistedAvgMax:
    key = [[side.words.words, side.counts.tolist(), side.encoder] for side in (source, target)]
    record = model.load("pictures", key)
    table = record["table"] if record else None
    if concepts:
        sides = {"source": source, "target": target}
        posteriors = model.get_or_compute(
            "concept posteriors",
            lambda: {name: compute_root_posteriors(sets, concepts) for name, sets in sides.items()},
            key,
        )
        signal: ShortlistedAvgMax = AvgMaxWithConcepts(source, target, table, [posteriors[name] for name in sides])
    else:
        signal = ShortlistedAvgMax(source, target, table)
    if not record:
        model.save("pictures", {"table": signal.table}, key)
    return signal
