"""The `encode` verb."""

from typing import Any

from pictolex.compute.choice import use_machines
from pictolex.core.options import Hardware, shared_options
from pictolex.core.pictures import PictureSets
from pictolex.core.progress import log
from pictolex.core.vocabulary import Vocabulary
from pictolex.encoders.encode import stream_features
from pictolex.encoders.loading import load_encoder
from pictolex.formats.arrays import spool_rows, write_feature_rows, write_features
from pictolex.formats.files import PathLike
from pictolex.formats.images import list_images
from pictolex.pipeline.arguments import Layers, is_image_directory
from pictolex.pipeline.images import load_picture_sets
from pictolex.runs.outputs import guard_outputs


@shared_options()
def encode(
    folder: PathLike,
    *,
    encoder: str | None = None,
    layers: Layers = (),
    output: PathLike | None = None,
    threads: int | None = None,
    device: str = Hardware.device,
    cluster: str | None = None,
) -> PictureSets:
    """Turn pictures into features, which are cached and can be given as `images`.

    Args:
        folder: a folder with a folder of pictures for each word, or with pictures that are named for their words.
        output: a file to which the features are also written.
    """
    if output is not None:
        guard_outputs([output], [folder])
    with use_machines(threads, device, cluster):
        (pictures,) = load_picture_sets([folder], [None], encoder, layers)
    if output is not None:
        write_features(output, pictures)
        _note_written(pictures.words, output)
    return pictures


def encode_to_disk(
    folder: PathLike, encoder: str | None = None, layers: Layers = (), output: PathLike | None = None, **where: Any
) -> None:
    """As `encode`, but the features go to the cache and to `output` without being held in memory."""
    if not is_image_directory(folder):
        encode(folder, encoder=encoder, layers=layers, output=output, **where)
        return
    if output is not None:
        guard_outputs([output], [folder])
    with use_machines(**where):
        files, model = list_images(folder), load_encoder(encoder, layers)
        if output is None:
            stream_features(files, model, str(folder), lambda *_: None)
            return
        with spool_rows(output) as rows:
            layout = stream_features(files, model, str(folder), lambda number, _, vector: rows.put(number, vector))
            write_feature_rows(
                output, model.identity, layout.words, layout.offsets, layout.members, rows.only(layout.usable)
            )
    _note_written(layout.words, output)


def _note_written(words: Vocabulary, output: PathLike) -> None:
    log.info("Wrote the features of %s words to %s", f"{len(words):,}", output)
