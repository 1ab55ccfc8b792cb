"""Expected against true numbers of right answers, in situations where confidence is easily too high.

From the project's folder: python -m benchmarks.confidence TASKS [--encoder NAME]
TASKS holds task folders as docs/fitting.md describes them, of which this reads the four named below.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import pictolex
from scripts.fitting.reruns import cut_pictures, unrelated_text
from scripts.fitting.tasks import read_task

PHOTOS, DRAWINGS, TEXT, VECTORS = "things-de-en", "demo-de-en", "tatoeba-es-en", "no-dictionary-zh-en"
# How many words, the share of them that have an answer, how many targets; and how many runs.
SHAPES = {
    "300 pictured words, none with its translation among the candidates": ((300, 0, 1000), 1),
    "the same, a fifth with one": ((300, 0.2, 1000), 1),
    "twenty runs with five unrelated words a side": ((5, 0, 5), 20),
    "twenty runs with one word a side, unrelated": ((1, 0, 1), 20),
    "twenty runs with five matching words a side": ((5, 1, 5), 20),
}


def first_answers(options, gold):
    """Each first answer's confidence, and whether it is right."""
    lexicon = pictolex.induce(**options)
    return [(found[0].confidence, gold.is_right(word, found[0].target)) for word, found in lexicon.items() if found]


def on_pictures(options, gold, shape, rng, changes):
    with tempfile.TemporaryDirectory() as folder:
        cut, answers = cut_pictures(options, gold, shape, Path(folder), rng)
        return first_answers(cut | changes, answers)


def picture_situations(tasks, arguments, rng):
    photos, drawings = (read_task(tasks / name, arguments) for name in (PHOTOS, DRAWINGS))
    for medium, task in (("photos", photos), ("drawings", drawings)):
        for name, (shape, runs) in SHAPES.items():
            if medium == "photos" or runs > 1:
                yield f"{name} ({medium})", [each for _ in range(runs) for each in on_pictures(*task, shape, rng, {})]
    words = rng.permutation(photos[0]["words"].read_text(encoding="utf-8").splitlines())[:40].tolist()
    mixed = {"images": [photos[0]["images"][0], drawings[0]["images"][1]], "encoder": photos[0].get("encoder")}
    yield "40 photos against the demo's English drawings", first_answers(mixed | {"words": words}, photos[1])


def other_situations(tasks, arguments, rng):
    options, gold = read_task(tasks / TEXT)
    sides = [path.read_text(encoding="utf-8").split("\n") for path in options["parallel"]]
    yield "unrelated `--text`", first_answers(unrelated_text(options, sides), gold)
    options, gold = read_task(tasks / VECTORS, arguments)
    yield VECTORS, first_answers(options, gold)
    yield f"{VECTORS} without its photos", first_answers(options | {"images": None}, gold)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("--encoder")
    parser.add_argument("--pictures-only", action="store_true", help="leave out the slow situations")
    given = parser.parse_args()
    print("| situation | answers | expected right | right | at 0.9 or more | of those, right |\n" + "|---" * 6 + "|")
    for situations in (picture_situations, other_situations)[: 1 if given.pictures_only else 2]:
        arguments = ["--encoder", given.encoder] if given.encoder else []
        for name, answers in situations(given.tasks, arguments, np.random.default_rng(1)):
            confidences, right = np.array(answers).reshape(-1, 2).T
            counts = (
                len(right),
                confidences.sum(),
                right.sum(),
                (confidences >= 0.9).sum(),
                right @ (confidences >= 0.9),
            )
            print(f"| {name} |", " | ".join(f"{count:,.0f}" for count in counts), "|", flush=True)
