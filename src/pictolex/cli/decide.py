"""Take the edits in an exported spreadsheet as decisions."""

from argparse import ArgumentParser
from typing import Any

import pictolex
from pictolex.cli.options import add


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a folder from induce --save")
    parser.add_argument("sheet", metavar="SHEET", help="an .xlsx, .csv or .tsv file from export, edited")
    parser.add_argument("--as", dest="author", metavar="NAME", help="who edited it (default: your account's name)")
    parser.add_argument("--language", metavar="TAG", help="its gloss language, if it is not an exported sheet")
    add(parser, "encoding")


def run(folder: str, **options: Any) -> None:
    print(pictolex.decide(folder, **options))
