"""The image stage: directories of images, captioned photos and stored features, as each word's features."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from pictolex.alignment.cooccurrence import line_counts
from pictolex.core.arrays import Floats
from pictolex.core.corpus import Corpus
from pictolex.core.errors import InputError
from pictolex.core.folding import fold_word
from pictolex.core.pictures import PictureSets, shared_rows, unshared
from pictolex.core.progress import format_list, log, quietly
from pictolex.core.vocabulary import Vocabulary
from pictolex.corpus.builder import CorpusBuilder
from pictolex.encoders.encode import encode_words
from pictolex.encoders.loading import load_encoder
from pictolex.formats.arrays import read_feature_directories, read_features
from pictolex.formats.cache import DiskCache
from pictolex.formats.files import require_path
from pictolex.formats.images import ImageFiles, list_images, read_captions
from pictolex.pipeline.arguments import Layers, is_image_directory, is_path
from pictolex.pipeline.inputs import SIDE_NAMES, TEXT_OPTIONS, ValidatedInputs
from pictolex.signals.cleaning import Placeholder, cleaned

PHOTOS_PER_WORD = 20  # as many as the papers take from a search engine


@dataclass(frozen=True)
class ImageListing:
    """Each word's image files."""

    files: ImageFiles
    name: str

    def __str__(self) -> str:
        return self.name


class Captions(NamedTuple):
    """Line `i` of `text` has the captions of `photos[i]`. `mentions` counts each word (column) in each line (row)."""

    photos: list[Path]
    text: Corpus
    mentions: sparse.csr_array


class CaptionedPhotos(NamedTuple):
    """One side's readable photos. `mentions` has a row for each, and a column for each word of `text`."""

    text: Corpus
    mentions: sparse.csr_array
    features: Floats


class Images(NamedTuple):
    """Each list has an element for each side that has images."""

    sets: Sequence[PictureSets]  # as they were encoded
    captioned: Sequence[CaptionedPhotos] = ()
    cleaned_sets: Sequence[PictureSets] = ()  # without placeholders, and with less weight on off-topic images


def load_images(inputs: ValidatedInputs, model: DiskCache) -> Images | None:
    """Return the features as the published methods use them."""
    if not inputs.image_side_count:
        return None
    return Images(_encode_sets(inputs, _read_captions(inputs), model))


def load_cleaned_images(inputs: ValidatedInputs, model: DiskCache) -> Images | None:
    """Return the features as `auto` uses them."""
    if not inputs.image_side_count:
        return None
    captions = _read_captions(inputs)
    sets, captioned = _encode_sets(inputs, captions, model), _encode_photos(inputs, captions, model)
    if not inputs.get_sides("images"):
        return Images(sets, captioned)
    sides = unshared(*sets) if inputs.excludes_shared_images else sets
    # A captioned photo belongs to every word of its captions.
    photos = [side.features for side in captioned]
    is_exempt = [shared_rows(side.features, np.concatenate(photos)) for side in sides if photos]
    cleaned_sets, placeholders = cleaned(sides, is_exempt)
    if placeholders and not inputs.excludes_shared_images:
        _log_placeholders(placeholders, sides, cleaned_sets)
    return Images(sets, captioned, cleaned_sets)


def list_image_files(inputs: ValidatedInputs) -> list[ImageFiles]:
    """Return each side's files of the listed words, for the methods that read the images themselves."""
    sides = zip(_merge_captions(inputs, _read_captions(inputs)), inputs.lists, strict=True)
    return [_open_side(side, listed) for side, listed in sides]  # type: ignore[misc]


def load_picture_sets(
    sides: Sequence[Any], requested: Sequence[Vocabulary | None], encoder_name: str | None, layers: Layers
) -> list[PictureSets]:
    """Return each side's features. Everything that can be checked is checked before any image is encoded.

    Files are encoded to match any features among `sides`, unless `encoder_name` names another encoder.
    """
    opened = [_open_side(side, words) for side, words in zip(sides, requested, strict=True)]
    identities = {side.encoder for side in opened if isinstance(side, PictureSets)}
    stored = min(identities, default="")
    if not all(isinstance(side, PictureSets) for side in opened):
        encoder = load_encoder(encoder_name, layers, like=stored)
        identities.add(encoder.identity)
    elif (encoder_name or layers) and load_encoder(encoder_name, layers, stored).identity != stored:
        raise InputError(
            f"These pictures are already encoded, by {stored}, so `encoder` and `layers` cannot apply. Leave them out."
        )
    if len(identities) > 1:
        raise InputError(
            f"The two sides' features come from different encoders ({' and '.join(sorted(identities))}) and cannot "
            "be compared. Give the `encoder` and `layers` that made the stored ones, or encode both sides again."
        )
    loaded = [
        side if isinstance(side, PictureSets) else encode_words(side, encoder, str(value))
        for side, value in zip(opened, sides, strict=True)
    ]
    if len({side.features.shape[1] for side in loaded}) > 1:
        raise InputError("The two sides' features differ in length. Encode both with the same encoder.")
    return loaded


def _open_side(side: Any, requested: Vocabulary | None) -> PictureSets | ImageFiles:
    """Return features, or the files that are still to be encoded."""
    if isinstance(side, PictureSets):
        return side
    if isinstance(side, Mapping):
        return PictureSets.of(side)
    if not is_path(side) and not isinstance(side, ImageListing):
        raise InputError("Pictures must be a path, the result of encode(), or a mapping of words to feature arrays.")
    if is_path(side) and require_path(side).is_file():
        return read_features(side)
    files = side.files if isinstance(side, ImageListing) else list_images(side)
    keys = set(map(fold_word, requested or files))
    if not any((selected := {word: paths for word, paths in files.items() if fold_word(word) in keys}).values()):
        raise InputError(f"{side} has no pictures for any listed word. Check that the source language comes first.")
    if all(str(path).endswith(".npy") for paths in selected.values() for path in paths):
        return read_feature_directories(selected)
    return selected


def _read_captions(inputs: ValidatedInputs) -> list[Captions]:
    """A listed phrase counts as one word."""
    sides = []
    for side, table in enumerate(inputs.get_sides("captions")):
        captions = read_captions(table, inputs.reading.encoding)
        builder = CorpusBuilder(inputs.reading.tokens, inputs.get_listed_words(side), inputs.languages[side])
        builder.add_section("captions", map(" ".join, captions.values()), str(table), keep_text=False)
        text = builder.build_corpora()["captions"]
        sides.append(Captions(list(captions), text, line_counts(text.read_lines(slice(0, len(text))), len(text.words))))
    return sides


def _merge_captions(inputs: ValidatedInputs, captions: list[Captions]) -> list[Any]:
    """Return each side's images, with each word's captioned photos after those in its directory."""
    sides = list(inputs.get_sides("images"))
    if captions and not all(map(is_image_directory, sides)):
        raise InputError(
            "`captions` can join folders of pictures, but not files of features. Give `images` the folders."
        )
    return [images if table is None else _list_photos(images, table) for images, table in zip_longest(sides, captions)]


def _list_photos(directory: Any, captions: Captions) -> ImageListing:
    """A word takes the photos in whose captions it is the largest fraction of the tokens. Common words come first."""
    files = list_images(directory) if directory else {}
    directory_words, by_word = Vocabulary(files), captions.mentions.tocsc()
    fractions = by_word.data / np.diff(captions.text.starts)[by_word.indices]
    counts, starts = np.diff(by_word.indptr), by_word.indptr.tolist()
    order = by_word.indices[np.lexsort((-fractions, np.repeat(np.arange(len(counts)), counts)))]
    photos = [captions.photos[photo] for photo in order.tolist()]
    for column in np.argsort(-counts, kind="stable").tolist():
        word, start = captions.text.words[column], starts[column]
        word = directory_words[directory_words.row(word)] if word in directory_words else word
        files.setdefault(word, []).extend(photos[start : min(starts[column + 1], start + PHOTOS_PER_WORD)])
    return ImageListing(files, captions.text.name)


def _encode_sets(inputs: ValidatedInputs, captions: list[Captions], model: DiskCache) -> list[PictureSets]:
    # Unlisted words can still help to align the vectors, and captions cost no more for having them.
    needs_all = captions or any(map(inputs.get_sides, ("vectors", *TEXT_OPTIONS)))
    requested = [None if needs_all else listed for listed in inputs.lists[: inputs.image_side_count]]
    sets = _load_or_encode(inputs, _merge_captions(inputs, captions), requested, captions, model, "sets")
    for side_name, side in zip(SIDE_NAMES, sets, strict=False):
        log.info("Used %s pictures of %s %s words", f"{len(side.features):,}", f"{len(side.words):,}", side_name)
    return sets


def _encode_photos(inputs: ValidatedInputs, captions: list[Captions], model: DiskCache) -> list[CaptionedPhotos]:
    listings = [
        ImageListing({str(line): [photo] for line, photo in enumerate(side.photos)}, side.text.name)
        for side in captions
    ]
    with quietly():
        encoded = (
            _load_or_encode(inputs, listings, [None] * len(listings), captions, model, "photos") if captions else []
        )
    return [
        CaptionedPhotos(side.text, side.mentions[list(map(int, sets.words))], sets.features[sets.members])
        for side, sets in zip(captions, encoded, strict=True)
    ]


def _load_or_encode(
    inputs: ValidatedInputs,
    sides: Sequence[Any],
    requested: Sequence[Vocabulary | None],
    captions: list[Captions],
    model: DiskCache,
    name: str,
) -> list[PictureSets]:
    """A saved run holds captioned photos as files, so its model has their features too."""
    model = model if captions else DiskCache()
    names, key = [f"{side} {name}" for side in SIDE_NAMES[: len(sides)]], [side.text.words.words for side in captions]
    if all(records := [model.load(record_name, key) for record_name in names]):
        return [PictureSets(**{**record, "words": Vocabulary(record["words"])}) for record in records if record]
    loaded = load_picture_sets(sides, requested, inputs.reading.encoder, inputs.reading.layers)
    for record_name, sets in zip(names, loaded, strict=True):
        record = {field: getattr(sets, field) for field in ("offsets", "members", "features", "encoder")}
        model.save(record_name, record | {"words": sets.words.words}, key)
    return loaded


def _log_placeholders(
    placeholders: list[Placeholder], sides: Sequence[PictureSets], cleaned_sets: Sequence[PictureSets]
) -> None:
    names = format_list(
        [_describe_placeholder(placeholder, sides[placeholder.side]) for placeholder in placeholders], 3
    )
    for side_name, sets in zip(SIDE_NAMES, cleaned_sets, strict=False):
        if not len(sets.words):
            raise InputError(f"The {side_name} words all have the same pictures: {names}. Give each word its own.")
    log.warning("Set aside shared pictures that say nothing about their words, as placeholders do: %s", names)


def _describe_placeholder(placeholder: Placeholder, sets: PictureSets) -> str:
    word = sets.words[sets.group_ids[np.argmax(sets.members == placeholder.row)]]
    name = sets.files[placeholder.row] if len(sets.files) else f"a picture of {word}"
    return f"{name} ({placeholder.words:,} words)"
