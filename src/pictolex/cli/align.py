"""Bring two sets of word vectors into one space."""

from argparse import ArgumentParser
from typing import Any

import pictolex
from pictolex.cli.options import MACHINES, add


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE.vec")
    parser.add_argument("target", metavar="TARGET.vec")
    parser.add_argument("source_output", metavar="SOURCE_OUT", help="word2vec text, or binary if it ends in .bin")
    parser.add_argument("target_output", metavar="TARGET_OUT")
    add(parser, "seed", "mapping")
    add(parser, "images", help="pictures of words in both languages, to start self-learning from")
    parser.add_argument("--save-map", metavar="FILE", help="keep the map, to apply it to other vectors")
    parser.add_argument("--map", dest="saved_map", metavar="FILE", help="apply a kept map instead of fitting one")
    add(parser, "max_words", "languages", "encoding", "encoder", "layers", "random_seed", *MACHINES)


def run(**options: Any) -> int:
    report = pictolex.align(**options).report
    if report is not None:
        print(report)
    return 0 if report is None or report.aligned else 1
