"""NumPy files of image features, maps and a run's vectors. Ours state their kind and version, and none is a pickle."""

import json
import math
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from pictolex.core.arrays import Floats, Indices, Mask, spans
from pictolex.core.errors import InputError
from pictolex.core.pictures import PictureSets
from pictolex.core.vectors import Vectors
from pictolex.core.vocabulary import Vocabulary
from pictolex.formats.files import (
    MAX_TABLE_SIZE,
    PathLike,
    atomic_write,
    is_stream,
    read_text,
    report_full_disk,
    require_path,
)
from pictolex.formats.images import ImageFile

MAX_COMPRESSION_RATIO = (
    100  # of an archive that unpacks to more than a table may; real features shrink less than tenfold
)
PART_ROWS = 1024


class RowsInParts(NamedTuple):
    """A float32 matrix that need not fit in memory."""

    shape: tuple[int, int]
    parts: Iterable[Floats]


class RowSpool:
    """Rows of one length that arrive in any order, and wait in a file."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._width = file, 0

    def put(self, row: int, vector: Floats) -> None:
        self._width = len(vector)
        if self._file.tell() != 4 * self._width * row:  # seeking would empty the buffer
            self._file.seek(4 * self._width * row)
        self._file.write(vector.astype("<f4").tobytes())

    def only(self, mask: Mask) -> RowsInParts:
        def parts() -> Iterator[Floats]:
            self._file.seek(0)
            for part in spans(int(np.flatnonzero(mask)[-1]) + 1, PART_ROWS):
                content = self._file.read(4 * self._width * (part.stop - part.start))
                yield np.frombuffer(content, "<f4").reshape(-1, self._width)[mask[part]]

        return RowsInParts((int(mask.sum()), self._width), parts())


@contextmanager
def spool_rows(output: PathLike) -> Iterator[RowSpool]:
    """The file lies beside `output`, since the usual temporary folder is often in memory."""
    directory = next(parent for parent in Path(output).absolute().parents if parent.exists())
    with report_full_disk(output), tempfile.TemporaryFile(dir=None if is_stream(output) else directory) as file:
        yield RowSpool(file)


def write_store(path: PathLike, kind: str, version: int, metadata: dict[str, Any], /, **arrays: Any) -> None:
    about = json.dumps({"kind": kind, "version": version, **metadata}).encode()
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in {"about": np.frombuffer(about, np.uint8), **arrays}.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                if isinstance(array, RowsInParts):
                    npy.write_array_header_1_0(member, {"descr": "<f4", "fortran_order": False, "shape": array.shape})
                    member.writelines(part.tobytes() for part in array.parts)
                else:
                    npy.write_array(member, np.asarray(array), allow_pickle=False)


def check_arrays(arrays: Any, path: PathLike) -> None:
    """Before any memory is set aside for an archive's arrays, see that they are as large as they say."""
    members = arrays.zip.infolist()
    size = sum(member.file_size for member in members)
    if size > max(MAX_TABLE_SIZE, MAX_COMPRESSION_RATIO * Path(path).stat().st_size):
        raise InputError(
            f"{path} unpacks to {size:,} bytes, over the limit of {MAX_COMPRESSION_RATIO} times its size. "
            "If it is sound, save it again without compression."
        )
    for member in members:
        with arrays.zip.open(member) as file:
            read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
            shape, _, dtype = read_header(file)
            # Reading a member to its very end is what makes zipfile test its checksum.
            if file.tell() + math.prod(shape) * dtype.itemsize != member.file_size:
                raise ValueError(f"{member.filename} does not hold an array of its stated shape")


@contextmanager
def open_store(path: PathLike, kind: str, version: int) -> Iterator[tuple[dict[str, Any], Mapping[str, NDArray[Any]]]]:
    """Yield a store's facts and arrays. A missing or misshapen part becomes an error about the file."""
    file = require_path(path)
    try:
        with file.open("rb") as opened, np.lib.npyio.NpzFile(opened, allow_pickle=False) as arrays:
            check_arrays(arrays, path)
            metadata = json.loads(arrays["about"].tobytes())
            if metadata["kind"] != kind:
                raise InputError(f"{path} holds {metadata['kind']}, not {kind}.")
            if metadata["version"] > version:
                raise InputError(f"{path} has format version {metadata['version']}. Upgrade pictolex to read it.")
            yield metadata, arrays
    except InputError, MemoryError:
        raise
    except Exception as error:  # NumPy, zipfile and zlib raise many kinds on a damaged file
        raise InputError(f"{path} is damaged, or is not {kind} written by pictolex ({error}).") from error


FEATURES_KIND, FEATURES_VERSION = "picture features", 1


def write_features(path: PathLike, pictures: PictureSets) -> None:
    write_feature_rows(path, pictures.encoder, pictures.words, pictures.offsets, pictures.members, pictures.features)


def write_feature_rows(
    path: PathLike, encoder: str, words: Vocabulary, offsets: Indices, members: Indices, features: Floats | RowsInParts
) -> None:
    metadata = {"encoder": encoder, "words": words.words}
    write_store(path, FEATURES_KIND, FEATURES_VERSION, metadata, offsets=offsets, members=members, features=features)


def read_features(path: PathLike) -> PictureSets:
    """Ours; a `.npz` of an array a word, or of `words` and `features`; or a `.npy` beside a `.txt` of words."""
    with _report_numpy_errors(path):
        loaded = np.load(path, "c", allow_pickle=False)  # mapped, so that a false shape is an error and takes no memory
        if isinstance(loaded, np.ndarray):
            words = Path(path).with_suffix(".txt")
            if not words.exists():
                raise InputError(f"{path} needs {words} beside it, with the word of each row on its own line.")
            return PictureSets.of_rows(
                [line.strip() for line in read_text(words).strip().split("\n")], np.array(loaded)
            )
        with loaded:
            check_arrays(loaded, path)
            if {"words", "features"} <= set(loaded) and loaded["words"].dtype.kind == "U":
                return PictureSets.of_rows(loaded["words"].tolist(), loaded["features"])
            if "about" not in loaded or loaded["about"].dtype != np.uint8:
                return PictureSets.of(loaded)
    with open_store(path, FEATURES_KIND, FEATURES_VERSION) as (metadata, arrays):
        offsets, members = (arrays[name].astype(np.int64) for name in ("offsets", "members"))
        features = np.ascontiguousarray(arrays["features"], np.float32)
        return PictureSets(Vocabulary(metadata["words"]), offsets, members, features, metadata["encoder"])


def read_feature_directories(files: Mapping[str, Sequence[ImageFile]]) -> PictureSets:
    """Words' folders that hold `.npy` files in place of pictures."""

    def load(path: ImageFile) -> NDArray[np.float32]:
        with _report_numpy_errors(str(path)):
            return np.array(np.load(str(path), "c", allow_pickle=False), ndmin=2)

    with _report_numpy_errors("A folder of features"):
        return PictureSets.of(
            {word: np.concatenate([load(path) for path in paths]) for word, paths in files.items() if paths}
        )


@contextmanager
def _report_numpy_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:  # NumPy, zipfile and zlib raise many kinds on a damaged file
        raise InputError(
            f"{path} is damaged, or holds no arrays of numbers with one row a picture (pickles are never loaded). "
            "Give a folder of pictures, a file from `pictolex encode -o`, or a .npy or .npz file."
        ) from error


MAP_KIND, MAP_VERSION = "a map between vector spaces", 1
SIDES = ("source", "target")

MapSide = tuple[Floats, Floats]  # the centre of the unit rows, and the matrix


def write_map(path: PathLike, source: MapSide, target: MapSide) -> None:
    arrays = {f"{name}_centre": side[0] for name, side in zip(SIDES, (source, target), strict=True)}
    write_store(path, MAP_KIND, MAP_VERSION, {}, **arrays, source_matrix=source[1], target_matrix=target[1])


def read_map(path: PathLike) -> tuple[MapSide, MapSide]:
    with open_store(path, MAP_KIND, MAP_VERSION) as (_, arrays):
        source, target = (
            (arrays[f"{name}_centre"].astype(np.float32), arrays[f"{name}_matrix"].astype(np.float32)) for name in SIDES
        )
        if any(matrix.shape != centre.shape + source[1].shape[1:] for centre, matrix in (source, target)):
            raise ValueError("its arrays do not fit together")
        return source, target


RUN_VECTORS_SUFFIX = "-vectors.npz"  # by which `read_vectors` knows them
VECTORS_KIND, VECTORS_VERSION = "a run's vectors", 2


def write_run_vectors(path: Path, vectors: Vectors) -> None:
    with atomic_write(path.with_suffix(".npy")) as file:
        np.lib.format.write_array(file, vectors.matrix, allow_pickle=False)
    centre = {} if vectors.centre is None else {"centre": vectors.centre}
    write_store(path, VECTORS_KIND, VECTORS_VERSION, {"words": vectors.words.words}, **centre)


def read_run_vectors(path: Path) -> Vectors:
    """Changes to the matrix stay in memory."""
    with open_store(path, VECTORS_KIND, VECTORS_VERSION) as (metadata, arrays):
        matrix = np.load(path.with_suffix(".npy"), mmap_mode="c", allow_pickle=False)
        return replace(Vectors.of(metadata["words"], matrix, str(path)), centre=arrays.get("centre"))
