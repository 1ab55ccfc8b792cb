"""Image files to features: from the cache, or encoded in batches on threads or on a cluster."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
from PIL import Image

from pictolex.compute.machines import Recipe, machines
from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats, Indices, Mask, batches_by_size, compute_offsets, spans
from pictolex.core.errors import InputError
from pictolex.core.pictures import PictureSets
from pictolex.core.progress import format_list, log, track
from pictolex.core.vocabulary import Vocabulary
from pictolex.encoders.base import Encoder
from pictolex.encoders.cache import FeatureCache
from pictolex.encoders.decode import UnreadablePictureError, decode
from pictolex.encoders.digests import digest_of, file_digests
from pictolex.formats.images import ImageFile, read_image

Files = Mapping[str, Sequence[ImageFile]]

CLUSTER_BATCH = 16  # pictures that are worth a task's round trip
MAX_BATCH_BYTES = 1 << 24

SkipReason = str  # for skipping a picture


class Layout(NamedTuple):
    """`PictureSets` without its features. `usable` says which of the numbered pictures are its rows."""

    words: Vocabulary
    offsets: Indices
    members: Indices
    files: list[ImageFile]
    usable: Mask


def encode_words(files: Files, encoder: Encoder, name: str, sparse: bool = False) -> PictureSets:
    """Each word's pictures. Files with the same content share a row; unreadable ones are skipped and listed.

    `sparse` features are mostly zeros, and are compressed in the cache.
    """
    features = np.empty((0, 0), np.float32)

    def store_row(number: int, count: int, vector: Floats) -> None:
        nonlocal features
        if not len(features):
            features = np.empty((count, len(vector)), np.float32)
        features[number] = vector

    words, offsets, members, used, usable = stream_features(files, encoder, name, store_row, sparse)
    rows = np.flatnonzero(usable)
    for part in spans(len(rows), 1024) if not usable.all() else ():  # in place, since features can fill the memory
        features[part] = features[rows[part]]
    return PictureSets(words, offsets, members, features[: len(rows)], encoder.identity, used)


def stream_features(
    files: Files, encoder: Encoder, name: str, store_row: Callable[[int, int, Floats], None], sparse: bool = False
) -> Layout:
    """Give each distinct picture's number, their count and its features to `store_row`, and hold on to no features.

    Pictures are numbered in order of first use, so the result does not depend on what was cached.
    """
    paths = list(dict.fromkeys(path for word_paths in files.values() for path in word_paths))
    numbers: dict[bytes, int] = {}
    number_of: dict[ImageFile, int] = {}
    with closing(FeatureCache(encoder.identity, compress=sparse)) as cache:
        for digest, path in zip(track(file_digests(paths, cache), f"Reading {name}", len(paths)), paths, strict=True):
            if digest:
                number_of[path] = numbers.setdefault(digest, len(numbers))
        distinct = list({number: path for path, number in number_of.items()}.values())
        usable = np.zeros(len(distinct), bool)
        with closing(_iterate_features(distinct, list(numbers), encoder, cache, name)) as results:
            for number, vector in results:
                store_row(number, len(distinct), vector)
                usable[number] = True
    rows = np.append(np.where(usable, np.cumsum(usable) - 1, -1), -1)  # the last is for files that have no number
    rows_by_word = {word: rows[[number_of.get(path, -1) for path in word_paths]] for word, word_paths in files.items()}
    sets = {word: word_rows[word_rows >= 0] for word, word_rows in rows_by_word.items() if (word_rows >= 0).any()}
    if empty_words := [word for word in files if word not in sets]:
        log.info("%s: no usable picture for %s", name, format_list(empty_words))
    if not sets:
        raise InputError(f"{name}: none of the files is a picture that can be read.")
    offsets = compute_offsets(np.array([len(word_rows) for word_rows in sets.values()]))
    return Layout(
        Vocabulary(sets), offsets, np.concatenate(list(sets.values())), list(compress(distinct, usable)), usable
    )


def _iterate_features(
    files: list[ImageFile], digests: list[bytes], encoder: Encoder, cache: FeatureCache, name: str
) -> Generator[tuple[int, Floats]]:
    missing: list[int] = []
    yield from cache.found(digests, missing)
    results = _encode_files(((files[number], digests[number]) for number in missing), encoder) if missing else ()
    skipped = 0
    with cache.saving() as save:
        for result, number in zip(track(results, f"Encoding {name}", len(missing)), missing, strict=True):
            if isinstance(result, SkipReason):
                log.warning("Skipped %s: %s", files[number], result)
                skipped += 1
            else:
                save(digests[number], result)
                yield number, result
    counts = len(missing) - skipped, len(digests) - len(missing), skipped
    log.info("%s: %s pictures encoded, %s found in the cache, %s skipped", name, *(f"{n:,}" for n in counts))


def _encode_files(files: Iterable[tuple[ImageFile, bytes]], encoder: Encoder) -> Iterator[Floats | SkipReason]:
    """The features of each file, in order, provided that it still has the given digest."""
    contents, cluster = (_read_content(*file) for file in files), machines.get().cluster
    if cluster and encoder.load_again:
        recipe = Recipe(_load_same_encoder, encoder.load_again, encoder.identity)
        batches = batches_by_size(contents, MAX_BATCH_BYTES, max(encoder.batch, CLUSTER_BATCH))
        return chain.from_iterable(cluster.map(_encode_batch, recipe, ((batch,) for batch in batches)))
    encoder.prepare()
    return chain.from_iterable(
        in_threads(partial(_encode_batch, encoder), batches_by_size(contents, MAX_BATCH_BYTES, encoder.batch))
    )


def _read_content(file: ImageFile, digest: bytes) -> bytes | SkipReason:
    try:
        content = read_image(file)
    except OSError as error:
        return str(error)
    return content if digest_of(content) == digest else "it changed during the run"


def _encode_batch(encoder: Encoder, contents: Sequence[bytes | SkipReason]) -> list[Floats | SkipReason]:
    skipped = {index: content for index, content in enumerate(contents) if isinstance(content, SkipReason)}

    def decode_images() -> Iterator[Image.Image]:
        for index, content in enumerate(contents):
            try:
                if isinstance(content, bytes):
                    yield decode(content, encoder.side)
            except UnreadablePictureError as error:
                skipped[index] = str(error)

    features = iter(encoder.encode_all(decode_images()))
    return [skipped[index] if index in skipped else next(features) for index in range(len(contents))]


def _load_same_encoder(load: Callable[[], Encoder], identity: str) -> Encoder:
    encoder = load()
    if encoder.identity != identity:
        raise InputError(f"the encoder is {encoder.identity}, not {identity}. Give every machine the same model.")
    encoder.prepare()
    return encoder
