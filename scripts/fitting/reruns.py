"""Situations that need a run of their own: a task as a user with less, or worse, evidence would bring it.

Each yields (situation, weight, options, gold).
"""

import shutil
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from pictolex.core.folding import fold_word
from pictolex.formats.dictionaries import read_dictionary, read_words
from pictolex.formats.images import list_images
from scripts.fitting.relisting import closed_lists
from scripts.fitting.tasks import Gold

# How many words, the share that have an answer, how many targets; how many such runs, and their weight together.
# One word a side cannot show whether the lists match, so there a match is taken to be the rarer case.
PICTURE_LISTS = (
    (250, 1, 250, 1, 0.2), (200, 0.6, 400, 1, 0.2), (200, 0.2, 300, 1, 0.25), (200, 0, 600, 1, 0.25),
    (40, 0.1, 200, 2, 0.15), (40, 1, 40, 1, 0.1), (40, 0, 40, 1, 0.1), (12, 0.5, 12, 2, 0.05), (12, 1, 12, 2, 0.08),
    (12, 0, 12, 3, 0.1), (5, 0.6, 5, 4, 0.06), (5, 1, 5, 8, 0.2), (5, 0, 5, 12, 0.25), (4, 0.5, 100, 2, 0.03),
    (3, 1, 3, 3, 0.04), (3, 0, 3, 6, 0.08), (2, 1, 2, 3, 0.03), (2, 0, 2, 6, 0.06), (1, 1, 1, 8, 0.05),
    (1, 0, 1, 20, 0.2),
)  # fmt: skip
DIRTY_SHARE = 0.3
FEW_VECTORS = 8000
UNRELATED_LINES = 12_000
SHORT_TEXTS = (200, 3000)  # lines
COINED = ["".join(letters) for letters in np.random.default_rng(0).choice(list("აბგდევზთიკლმნოპრსტუ"), (200, 7))]
COINED_TARGETS = [
    "".join(letters) for letters in np.random.default_rng(1).choice(list("աբգդեզէըթժիլխծկհձղճ"), (600, 7))
]

_listed = cache(list_images)


def reruns(options, gold, rng):
    if "images" in options and "candidates" in options:
        yield from _pictures(options, gold, rng)
    elif len(options.get("images", ())) == 1 and "words" in options:
        yield from _pictures_without_candidates(options, gold, rng)
    elif "vectors" in options and "seed" in options:
        yield from _vectors(options, gold, rng)
    for kind in ("parallel", "documents"):
        if len(options.get(kind, ())) == 2:
            yield from _texts(options, kind, gold, rng)


def _pictures(options, gold, rng):
    with tempfile.TemporaryDirectory() as folder:
        shape = len(COINED), 0.9, 250
        yield "dirty pictures", 0.2, *cut_pictures(options, gold, shape, Path(folder), rng, True, DIRTY_SHARE)
    for words, answered, targets, runs, weight in PICTURE_LISTS:
        for _ in range(runs):
            with tempfile.TemporaryDirectory() as folder:
                renames = rng.random() < 0.5 and words <= len(COINED)
                renames_targets = renames and len(options["images"]) == 2 and rng.random() < 0.5
                shape = words, answered, targets
                cut = cut_pictures(options, gold, shape, Path(folder), rng, renames, renames_targets=renames_targets)
                yield f"pictures of {words} words, {answered:.0%} answered", weight / runs, *cut


def _pictures_without_candidates(options, gold, rng):
    for size in (1, 1, 1, 1, 1, 1, 5, 5, 5, 5, 40):
        words = rng.choice(list(_listed(options["images"][0])), size, replace=False).tolist()
        yield f"pictures of {size} words, no candidates", 0.02 * size**0.5, options | {"words": words}, gold


def cut_pictures(options, gold, shape, folder, rng, renames=False, dirty_share=0, renames_targets=False):
    """The options and gold of a run on the pictures alone of a few words, which are copied into `folder`.

    `shape` is as `closed_lists` takes it. If it `renames`, the source words are coined, as in an unrelated language.
    With `renames_targets` the target words are coined too, so that only the images are compared.
    """
    pictures = [_listed(side) for side in options["images"]]
    spelt = {fold_word(word): word for word in (pictures[1] if pictures[1:] else read_words(options["candidates"]))}
    answers = {word: [spelt[each] for each in gold.of_word(word) if each in spelt] for word in pictures[0]}
    sources, targets = closed_lists(answers, *shape, rng)
    # Short lists share a few coined words, since each new one makes an encoder that reads words load again.
    names = rng.choice(COINED[: max(12, len(sources))], len(sources), replace=False).tolist() if renames else sources
    everything = [file for files in pictures[0].values() for file in files]
    for name, word in zip(names, sources, strict=True):
        files = [
            everything[rng.integers(len(everything))] if rng.random() < dirty_share else f for f in pictures[0][word]
        ]
        copy_images(files, folder / "source" / name)
    new_targets = rng.permutation(COINED_TARGETS[: len(targets)]).tolist() if renames_targets else targets
    target_names = dict(zip(targets, new_targets, strict=True))
    for word in targets if pictures[1:] else ():
        copy_images(pictures[1][word], folder / "target" / target_names[word])
    cut = {name: options[name] for name in ("encoder", "languages") if name in options}
    cut |= {"images": [folder / "source", folder / "target"][: len(pictures)], "words": names}
    cut["candidates"] = sorted(new_targets) if renames_targets else targets
    if renames and "languages" in cut:
        cut["languages"] = "qaa", "qab" if renames_targets else cut["languages"][1]
    pairs = ((name, answer) for name, word in zip(names, sources, strict=True) for answer in answers[word])
    return cut, Gold.of((name, target_names.get(answer, answer)) for name, answer in pairs)


def copy_images(files, folder):
    folder.mkdir(parents=True)
    for at, file in enumerate(files):
        shutil.copyfile(file, folder / f"{at}{file.suffix}")


def _vectors(options, gold, rng):
    small, pairs = options | {"max_words": FEW_VECTORS, "mapping": "cca"}, read_dictionary(options["seed"]).pairs
    for share in (0.6, 1):
        seed = [(word, pairs[rng.integers(len(pairs))][1] if rng.random() < share else right) for word, right in pairs]
        yield f"{share:.0%} of the seed wrong", 0.2, small | {"seed": seed}, gold
    yield "vectors not aligned", 0.3, small | {"seed": None, "mapping": "none"}, gold


def _texts(options, kind, gold, rng):
    sides = [path.read_text(encoding="utf-8").split("\n") for path in options[kind]]
    for lines in SHORT_TEXTS:
        if (step := len(sides[0]) // lines) > 1:
            yield f"{lines} lines of text", 0.25, options | {kind: [side[::step] for side in sides]}, gold
    if kind == "parallel":
        yield "unrelated text", 0.4, unrelated_text(options, sides), gold


def unrelated_text(options, sides):
    """Different halves of a parallel text, as `text`."""
    half = len(sides[0]) // 2
    return options | {"parallel": None, "text": [sides[0][:half][:UNRELATED_LINES], sides[1][half:][:UNRELATED_LINES]]}
