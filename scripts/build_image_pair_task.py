"""Write a task for scripts/fitting whose two sides have images in different styles.

    python -m scripts.build_image_pair_task SOURCES TASK OUTPUT_DIRECTORY

The source side has GCompris's images under their French words. The target side has the source images of TASK under
their English translations. SOURCES is as scripts/fit_image_weights.py takes it.
"""

import argparse
from pathlib import Path

from pictolex.core.folding import fold_word
from pictolex.formats.images import list_images
from scripts.fit_image_weights import ARTICLE, list_gcompris
from scripts.fitting.reruns import copy_images
from scripts.fitting.tasks import read_task

TASK_ARGUMENTS = "--images fr en --languages fr en --words words.txt --candidates candidates.txt"


def build_task(sources, task, output_directory):
    """A source word with no match is omitted, since a synonym among the targets might be a right answer."""
    options, gold = read_task(task)
    task_files = list_images(options["images"][0])
    target_files = {gold.of_word(word)[0]: files for word, files in task_files.items() if gold.of_word(word)}
    source_files, words = list_gcompris(sources)
    english_words = {key: fold_word(ARTICLE.sub("", word)) for key, word in words["en"].items()}
    keys = {
        ARTICLE.sub("", words["fr"][key]): key
        for key, english in english_words.items()
        if english in target_files and words["fr"].get(key)
    }
    for word, key in keys.items():
        copy_images(source_files[key], output_directory / "fr" / word)
    for word, files in target_files.items():
        copy_images(files, output_directory / "en" / word)
    lines_by_file = {
        "args": [TASK_ARGUMENTS],
        "words.txt": sorted(keys),
        "candidates.txt": sorted(target_files),
        "gold.tsv": [f"{word}\t{english_words[key]}" for word, key in keys.items()],
    }
    for name, lines in lines_by_file.items():
        (output_directory / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for argument in ("sources", "task", "output_directory"):
        parser.add_argument(argument, type=Path)
    build_task(**vars(parser.parse_args()))
