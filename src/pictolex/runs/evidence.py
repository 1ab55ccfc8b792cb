"""A run's own copy of its evidence, in forms that `induce` takes again."""

import csv
import io
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from pictolex.core.dictionary import Dictionary
from pictolex.core.errors import InputError
from pictolex.core.pictures import PictureSets
from pictolex.core.progress import log, quietly
from pictolex.core.vectors import Vectors
from pictolex.formats.arrays import write_features, write_run_vectors
from pictolex.formats.cache import DiskCache
from pictolex.formats.files import PathLike, atomic_write, list_documents, open_bytes
from pictolex.formats.images import ImageFile, ImageFiles, list_images, read_captions
from pictolex.formats.lift import contains_lift, find_lift_file
from pictolex.formats.parallel import list_input_files
from pictolex.pipeline.arguments import is_image_directory, is_path, load_dictionary, load_words
from pictolex.pipeline.evidence import Evidence
from pictolex.pipeline.images import list_image_files, load_images, load_picture_sets
from pictolex.pipeline.inputs import IMAGE_OPTIONS, SIDE_NAMES, TEXT_OPTIONS, Target, ValidatedInputs
from pictolex.pipeline.lemmas import load_lemma_tables
from pictolex.pipeline.methods import AUTO, parse_method
from pictolex.pipeline.vectors import read_given_vectors
from pictolex.runs.gallery import PHOTO_DIRECTORY, write_gallery
from pictolex.runs.run import INPUTS_FILE, KNOWN_WORDS_FILE, MODEL_DIRECTORY, SEED_DIRECTORY

FILE_OPTIONS = ("images", "captions", "vectors", *TEXT_OPTIONS)
LIST_OPTIONS = ("words", "lemmas", "stop_words")
MAX_UNLISTED_IMAGES = 2000  # that are encoded only so that their words can be looked up later

FileNames = dict[str, list[str]]  # by option, relative to the evidence directory


def open_model(directory: Path, is_read_only: bool = False) -> DiskCache:
    """`directory` holds a run's evidence. Its name is unique, so records that were fitted elsewhere are not trusted."""
    return DiskCache(directory / MODEL_DIRECTORY, directory.name, is_read_only)


def check_rereadable(inputs: ValidatedInputs) -> None:
    """The evidence is read once to induce and once to be stored."""
    for path in filter(
        is_path, [side for option in ("vectors", *TEXT_OPTIONS) for side in inputs.get_all_sides(option)]
    ):
        if not Path(path).is_file() and not Path(path).is_dir():
            raise InputError(f"{path} is a pipe, which `save` cannot read a second time. Write it to a file first.")


def store_evidence(directory: Path, targets: Sequence[Evidence]) -> None:
    """Fill the new `directory`, given the evidence of each target."""
    evidence, inputs = targets[0], targets[0].inputs
    raw, encoding = inputs.raw, inputs.reading.encoding
    files, known_words = _store_images(
        directory, evidence, "picture files" in parse_method(inputs.ranking.method).kinds
    )
    if vectors := _get_stored_vectors(evidence):
        files["vectors"] = [f"{side}-vectors.npz" for side in SIDE_NAMES]
        for name, side_vectors in zip(files["vectors"], vectors, strict=True):
            write_run_vectors(directory / name, side_vectors)
        known_words += vectors[0].words
    further = {target.inputs.target.gloss_language: target for target in targets if target.inputs.target.gloss_language}
    for number, target in enumerate(further.values(), 2):
        for option, name in _store_further_target(directory / f"target-{number}", target).items():
            files[option].append(f"target-{number}/{name}")
    for option in TEXT_OPTIONS:
        for index, text in enumerate(inputs.get_gloss_sides(option)):
            files.setdefault(option, []).append(_store_text(directory, f"{option}-{index}", text, option == "parallel"))
    for corpora in filter(None, [evidence.lemmas and evidence.lemmas.corpora, evidence.corpora]):
        known_words += corpora.whole[0].words  # headwords, and then their forms
    known_words += [source for seed in inputs.seeds.values() for source, _ in seed.pairs]
    if is_path(raw.seed) and (Path(raw.seed).is_file() or contains_lift(raw.seed)):
        _copy_input_file(raw.seed, directory / SEED_DIRECTORY)
    by_tag = {target.language.tag: _encode_lists(target, encoding) for target in inputs.gloss_targets.values()}
    stored = {
        "files": files,
        **({"by_tag": by_tag} if further else by_tag[inputs.target.language.tag]),
        "words": inputs.lists[0] and inputs.lists[0].words,
        "stop_words": raw.stop_words and load_words(raw.stop_words, encoding).words,
        "lemmas": raw.lemmas and load_lemma_tables(inputs),
    }
    write_json(directory / KNOWN_WORDS_FILE, list(dict.fromkeys(known_words)))
    write_json(directory / INPUTS_FILE, stored)


def load_evidence_options(directory: Path) -> dict[str, Any]:
    """Return the stored evidence as keywords of `induce`."""
    try:
        stored = json.loads((directory / INPUTS_FILE).read_bytes())
        options: dict[str, Any] = {name: stored.get(name) for name in LIST_OPTIONS}
        for option in stored["files"].keys() & set(FILE_OPTIONS):
            options[option] = [directory / name for name in stored["files"][option]]
            if any(
                directory not in path.parents or ".." in path.parts[len(directory.parts) :] for path in options[option]
            ):
                raise ValueError(f"a file of {option} is outside it")
        if "by_tag" not in stored:
            return options | _decode_lists(stored)
        for tag, lists in stored["by_tag"].items():
            for option, value in _decode_lists(lists).items():
                options.setdefault(option, {})[tag] = value
        return options
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{directory} is damaged ({error}). Save over the run again; its decisions stay.") from error


def write_json(path: Path, value: object) -> None:
    with atomic_write(path) as file:
        file.write(json.dumps(value).encode())


def link_or_copy(file: ImageFile | str, destination: Path | str) -> None:
    """A hard link takes no space, and outlives the original."""
    source = Path(file) if isinstance(file, str) else file
    if not isinstance(source, Path):
        Path(destination).write_bytes(source.read_bytes())
        return
    with suppress(OSError):
        os.link(source.resolve(), destination)
        return
    shutil.copyfile(source, destination)


def _encode_lists(target: Target, encoding: str) -> dict[str, Any]:
    """Return the seed and the word lists of one gloss language, as values that JSON can represent."""
    seed, glossary = target.seed, target.raw.glossary
    return {
        "seed": seed and seed.pairs,
        "seed_details": seed and {"affixes": seed.affixes, "parts_of_speech": seed.parts_of_speech},
        "candidates": target.candidates and target.candidates.words,
        "glossary": glossary and load_dictionary(glossary, "glossary", encoding).pairs,
    }


def _decode_lists(stored: dict[str, Any]) -> dict[str, Any]:
    options = {option: stored[option] for option in ("candidates", "glossary") if stored.get(option)}
    if stored["seed"]:
        options["seed"] = Dictionary(map(tuple, stored["seed"]), "the seed", **stored.get("seed_details", {}))
    return options


def stores_learned_vectors(evidence: Evidence) -> bool:
    """Each target learns its own vectors for the source, so those of several cannot be stored as `vectors`."""
    return bool(evidence.space and evidence.space.vectors.is_learned and len(evidence.inputs.targets) == 1)


def _get_stored_vectors(evidence: Evidence) -> Sequence[Vectors]:
    inputs, space = evidence.inputs, evidence.space
    if not (inputs.raw.vectors or stores_learned_vectors(evidence)):
        return ()
    if space and (space.vectors.is_learned or parse_method(inputs.ranking.method) is AUTO):
        return space.vectors.sides
    with quietly():  # a published method maps them in place
        return read_given_vectors(inputs)


def _store_further_target(directory: Path, evidence: Evidence) -> dict[str, str]:
    """Store the images and the vectors of a further gloss language, and return the name of each by option."""
    directory.mkdir()
    files = _store_images(directory, evidence, needs_files=False)[0] if evidence.inputs.image_side_count == 2 else {}
    names = {option: sides[1] for option, sides in files.items() if len(sides) == 2}
    if vectors := _get_stored_vectors(evidence):
        names["vectors"] = "target-vectors.npz"
        write_run_vectors(directory / names["vectors"], vectors[1])
    return names


def _store_text(directory: Path, name: str, text: Any, is_parallel: bool) -> str:
    """Return the relative path under which the copy is read. Files keep their names, which may tell their format."""
    if not is_path(text):
        lines = (line if isinstance(line, str) else " ".join(line) for line in text)
        with atomic_write(directory / name) as file:
            file.write("\ufeff".encode())  # it overrides `encoding`
            file.writelines(
                line.replace("\r", " ").replace("\n", " ").encode(errors="replace") + b"\n" for line in lines
            )
        return name
    is_directory = Path(text).is_dir()
    if contains_lift(text) or not (is_parallel or is_directory):
        return f"{name}/{_copy_input_file(text, directory / name)}"
    for relative_name, path in (list_input_files(text) if is_parallel else list_documents(text)).items():
        (directory / name / relative_name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, directory / name / relative_name)
    return name if is_directory else f"{name}/{Path(text).name}"


def _copy_input_file(path: PathLike, directory: Path) -> str:
    """Return the copy's name. Of a FieldWorks export, which may hold hours of audio, only the lexicon is copied."""
    directory.mkdir()
    if not contains_lift(path):
        return Path(shutil.copyfile(path, directory / Path(path).name)).name
    name = f"{Path(path).stem}.lift"
    with open_bytes(find_lift_file(path)) as lexicon, (directory / name).open("wb") as copy:
        shutil.copyfileobj(lexicon, copy)
    return name


def _store_images(directory: Path, evidence: Evidence, needs_files: bool) -> tuple[FileNames, list[str]]:
    """Store features where those suffice, and else the files. Return their names, and the source words."""
    inputs, names, known_words = evidence.inputs, FileNames(), list[str]()
    images, captions = map(inputs.get_sides, IMAGE_OPTIONS)
    loaded = evidence.images if evidence.images or needs_files else load_images(inputs, DiskCache())
    sides = loaded.sets if loaded else ()
    gallery_files: list[ImageFiles] = []
    photo_ids: dict[ImageFile, int] = {}
    if captions or needs_files:
        for side, files in zip(SIDE_NAMES, map(list_images, images), strict=False):
            names.setdefault("images", []).append(name := f"{side}-pictures")
            _store_image_files(directory / name, files)
            known_words = known_words or list(files)
        for side, table in zip(SIDE_NAMES, captions, strict=False):
            names.setdefault("captions", []).append(name := f"{side}-captions.tsv")
            _store_captions(directory / name, read_captions(table, inputs.reading.encoding), photo_ids)
        gallery_files = list_image_files(inputs) if needs_files else [_get_image_files(side) for side in sides]
        known_words += gallery_files[0]
    elif images:
        sides = (_add_unlisted_words(inputs, sides[0]), *sides[1:])
        for side, sets in zip(SIDE_NAMES, sides, strict=False):
            names.setdefault("images", []).append(name := f"{side}-features.npz")
            write_features(directory / name, sets)
        gallery_files, known_words = [_get_image_files(side) for side in sides], list(sides[0].words)
    write_gallery(directory, gallery_files, photo_ids)
    return names, known_words


def _add_unlisted_words(inputs: ValidatedInputs, sets: PictureSets) -> PictureSets:
    """Return the features of all the source's images. With `words`, `sets` may have only those of the listed words."""
    source = inputs.get_sides("images")[0]
    if inputs.lists[0] is None or not is_image_directory(source):
        return sets
    encoded_words = sets.words.union(inputs.lists[0])
    unlisted_count = sum(len(files) for word, files in list_images(source).items() if word not in encoded_words)
    if unlisted_count > MAX_UNLISTED_IMAGES:
        log.info(
            "The run leaves out the %s pictures of unlisted words. Omit `words` to keep them.", f"{unlisted_count:,}"
        )
    elif unlisted_count:
        with quietly():
            return load_picture_sets([source], [None], inputs.reading.encoder, inputs.reading.layers)[0]
    return sets


def _get_image_files(sets: PictureSets) -> ImageFiles:
    members = np.split(sets.members, sets.offsets[1:-1])
    pairs = zip(sets.words, members, strict=True) if len(sets.files) else ()
    return {word: [sets.files[row] for row in dict.fromkeys(rows.tolist())] for word, rows in pairs}


def _store_image_files(directory: Path, files_by_word: ImageFiles) -> None:
    for word_index, (word, files) in enumerate(files_by_word.items()):
        (word_directory := directory / f"{word_index:08}").mkdir(parents=True)
        (word_directory / "word.txt").write_text(word, "utf-8")
        for index, file in enumerate(files):
            link_or_copy(file, word_directory / f"{index:06}")


def _store_captions(path: Path, captions: dict[Path, list[str]], photo_ids: dict[ImageFile, int]) -> None:
    text = io.StringIO()
    table = csv.writer(text, delimiter="\t", quoting=csv.QUOTE_ALL)
    table.writerow(["image", "caption"])
    (path.parent / PHOTO_DIRECTORY).mkdir(exist_ok=True)
    for photo, texts in captions.items():
        if photo not in photo_ids:
            photo_ids[photo] = len(photo_ids)
            link_or_copy(photo, path.parent / PHOTO_DIRECTORY / str(photo_ids[photo]))
        table.writerow([f"{PHOTO_DIRECTORY}/{photo_ids[photo]}", " ".join(" ".join(texts).split())])
    with atomic_write(path) as file:
        file.write(text.getvalue().encode("utf-8-sig"))
