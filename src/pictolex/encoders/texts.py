"""Texts to features, through the cache."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing
from typing import Protocol

import numpy as np

from pictolex.compute.threads import in_threads
from pictolex.core.arrays import Floats, Indices, spans, unit_rows
from pictolex.core.progress import track
from pictolex.encoders.cache import FeatureCache

Batch = tuple[list[int], Indices]  # the numbers of some texts, and their tokens, a row each


class TextModel(Protocol):
    identity: str  # changes whenever the features would

    def features(self, texts: list[str]) -> Iterator[tuple[int, Floats]]:
        """Each text's number and its features, in any order. It is called only for texts that are not in the cache."""


def encode_texts(texts: Sequence[str], model: TextModel) -> Floats:
    """A unit row for each text."""
    numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
    rows = np.empty((0, 0), np.float32)
    with (
        closing(FeatureCache(model.identity, compress=False)) as cache,
        closing(_features(list(numbers), model, cache)) as found,
    ):
        for number, row in found:
            if not len(rows):
                rows = np.empty((len(numbers), len(row)), np.float32)
            rows[number] = row
    return unit_rows(rows if len(numbers) == len(texts) else rows[[numbers[text] for text in texts]])


def _features(texts: list[str], model: TextModel, cache: FeatureCache) -> Generator[tuple[int, Floats]]:
    keys = [text.encode(errors="surrogatepass") for text in texts]
    missing: list[int] = []
    yield from cache.found(keys, missing)
    if missing:
        encoded = model.features([texts[number].encode(errors="replace").decode() for number in missing])
        with cache.saving() as save:
            for place, row in track(encoded, "Encoding words", len(missing)):
                save(keys[missing[place]], row)
                yield missing[place], row


def batches_by_length(tokens: Sequence[Sequence[int]], most: int) -> list[Batch]:
    """All the texts of a batch have as many tokens, so that it needs no padding."""
    by_length = defaultdict(list)
    for number, text in enumerate(tokens):
        by_length[len(text)].append(number)
    batches = [numbers[part] for _, numbers in sorted(by_length.items()) for part in spans(len(numbers), most)]
    return [(numbers, np.array([tokens[number] for number in numbers], np.int64)) for numbers in batches]


def run_batches(batches: list[Batch], run: Callable[[Indices], Floats]) -> Iterator[tuple[int, Floats]]:
    """A lone text is run twice over, since one row takes other routines, whose last bits differ."""

    def features(batch: Batch) -> Floats:
        _, tokens = batch
        return run(tokens if len(tokens) > 1 else tokens.repeat(2, axis=0))[: len(tokens)]

    for (numbers, _), rows in zip(batches, in_threads(features, batches), strict=True):
        yield from zip(numbers, rows, strict=True)
