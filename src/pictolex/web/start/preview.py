"""The first items of each input, as the pipeline's first stages read them. It runs in a worker process."""

from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from pictolex.core.corpus import Corpus
from pictolex.core.errors import InputError
from pictolex.encoders.base import DEFAULT_ENCODER
from pictolex.encoders.hub import get_download_bytes
from pictolex.formats.cache import DiskCache
from pictolex.formats.images import list_images
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.text import tokenize_targets
from pictolex.web.start.languages import get_language_name

MAX_PAIRS, MAX_WORDS, MAX_TEXT_LENGTH = 5, 12, 400


def build_preview(options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` are keywords of `induce`. Each kind of evidence has its `count` and its first `items`."""
    inputs = load_inputs(options)
    if not inputs.tags:
        raise InputError("The file does not name its `languages`. Choose them here.")
    preview: dict[str, Any] = {"languages": list(map(get_language_name, inputs.tags))}
    if inputs.seed:
        preview["seed"] = {"count": len(inputs.seed), "items": inputs.seed.pairs[:MAX_PAIRS]}
    for field, words in zip(("words", "candidates"), inputs.lists, strict=True):
        if words:
            preview[field] = {"count": len(words), "items": list(islice(words, MAX_WORDS))}
    for directory in inputs.get_sides("images"):
        preview["images"] = _describe_images(Path(directory))
        preview["download_bytes"] = get_download_bytes(inputs.reading.encoder or DEFAULT_ENCODER)
    bitexts = [corpora.parallel for corpora in tokenize_targets(inputs, DiskCache()) if corpora and corpora.parallel]
    if bitexts:
        preview["text"] = _describe_text([bitexts[0][0], *(target for _, target in bitexts)])
    return preview


def _describe_text(corpora: Sequence[Corpus]) -> dict[str, Any]:
    """`corpora` are the source and each target. A line that was set aside has no tokens."""
    has_tokens = np.array([np.diff(corpus.starts) > 0 for corpus in corpora])
    lines = np.flatnonzero(has_tokens[0] & has_tokens[1:].any(axis=0))
    # The lines that have most of the translations come first, since a target may cover only a part of the text.
    lines = lines[np.argsort(-has_tokens[:, lines].sum(axis=0), kind="stable")]
    items = [
        {
            "reference": corpora[0].read_reference(line),
            "texts": [_truncate_text(corpus.read_line(line)) for corpus in corpora],
        }
        for line in lines[:MAX_PAIRS].tolist()
    ]
    return {"count": len(lines), "items": items}


def _truncate_text(text: str) -> str:
    return text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}…"


def _describe_images(directory: Path) -> dict[str, Any]:
    files_by_word = {word: files for word, files in list_images(directory).items() if files}
    items = [
        {"word": word, "count": len(files), "name": Path(str(files[0])).relative_to(directory).as_posix()}
        for word, files in islice(files_by_word.items(), MAX_WORDS)
    ]
    return {"count": len(files_by_word), "items": items}
