"""The `align` verb."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pictolex.compute.choice import use_machines
from pictolex.core.arrays import Floats, unit_rows
from pictolex.core.errors import InputError, require_choice
from pictolex.core.options import MAPPINGS, Hardware, Ranking, Reading, shared_options
from pictolex.core.progress import log
from pictolex.core.vectors import Vectors
from pictolex.embeddings.linear import project
from pictolex.embeddings.quality import Report
from pictolex.formats.arrays import read_map, write_map
from pictolex.formats.cache import DiskCache
from pictolex.formats.files import PathLike, write_together
from pictolex.formats.vectors import write_vectors
from pictolex.pipeline.arguments import DictionaryLike, Layers, Sides
from pictolex.pipeline.inputs import ValidatedInputs, load_inputs
from pictolex.pipeline.vectors import load_vectors, map_vectors, read_given_vectors
from pictolex.runs.outputs import guard_outputs


@dataclass(frozen=True)
class Aligned:
    """Two sets of unit vectors in one space. There is no report when a kept map was applied."""

    source: Vectors
    target: Vectors
    report: Report | None


@shared_options()
def align(
    source: Any,
    target: Any,
    source_output: PathLike | None = None,
    target_output: PathLike | None = None,
    *,
    seed: DictionaryLike | None = None,
    mapping: str | None = None,
    images: Sides | None = None,
    save_map: PathLike | None = None,
    saved_map: PathLike | None = None,
    max_words: int = Reading.max_words,
    languages: tuple[str, str] | None = None,
    encoding: str = Reading.encoding,
    encoder: str | None = None,
    layers: Layers = (),
    random_seed: int = Ranking.random_seed,
    threads: int | None = None,
    device: str = Hardware.device,
    cluster: str | None = None,
) -> Aligned:
    """Map two sets of vectors into one space. Check `report.aligned` on the result.

    Args:
        source: the source language's vectors.
        target: the target language's vectors.
        source_output: a file for the mapped source vectors: word2vec text, or binary if it ends in .bin.
        target_output: the same for the target's.
        images: both sides' pictures, to start self-learning from.
        save_map: a file in which to keep the map, to apply it to other vectors.
        saved_map: such a file, to apply in place of fitting a map.
    """
    mapping = mapping and require_choice("`mapping`", mapping, MAPPINGS)
    if saved_map is not None and any(option is not None for option in (seed, mapping, images, save_map)):
        raise InputError("`saved_map` applies a kept map, so leave out `seed`, `mapping`, `images` and `save_map`.")
    if images and mapping not in (None, "self-learning"):
        raise InputError("`images` can only start `mapping=self-learning`.")
    inputs = load_inputs(
        {"images": images, "vectors": (source, target), "seed": seed, "mapping": mapping, "random_seed": random_seed}
        | {"max_words": max_words, "languages": languages, "encoding": encoding, "encoder": encoder, "layers": layers}
    )
    guard_outputs((source_output, target_output, save_map), [*inputs.paths, saved_map])
    # Half of a new pair beside half of an old one would look sound, and not be in one space.
    with use_machines(threads, device, cluster), write_together():
        if saved_map is not None:
            result = _apply_saved(saved_map, inputs)
        else:
            space = map_vectors(inputs, load_vectors(inputs, None), None, DiskCache())
            result = Aligned(*space.project(), space.alignment.report)
            if save_map is not None:
                centres = (side.centre for side in space.vectors.sides)
                write_map(save_map, *map(_saved_side, centres, space.alignment.map, strict=True))
                log.info("Wrote the map to %s", save_map)
        for output, vectors in ((source_output, result.source), (target_output, result.target)):
            if output is not None:
                write_vectors(output, vectors)
                log.info("Wrote %s vectors to %s", f"{len(vectors):,}", output)
    return result


def _saved_side(centre: Floats | None, matrix: Floats | None) -> tuple[Floats, Floats]:
    assert centre is not None
    return centre, np.eye(len(centre), dtype=np.float32) if matrix is None else matrix


def _apply_saved(path: PathLike, inputs: ValidatedInputs) -> Aligned:
    sides, mapped = read_map(path), []
    for (centre, matrix), vectors in zip(sides, read_given_vectors(inputs), strict=True):
        if vectors.dimensions != len(centre):
            raise InputError(f"{path} maps vectors of {len(centre)} dimensions, not {vectors.dimensions}.")
        rows = unit_rows(vectors.matrix, vectors.matrix)
        rows -= centre
        mapped.append(Vectors(vectors.words, project(rows, matrix, in_place=True)))
    return Aligned(mapped[0], mapped[1], None)
