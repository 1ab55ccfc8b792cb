"""Write a saved run as a table, a termbase, a FieldWorks lexicon or a book."""

from argparse import ArgumentParser
from typing import Any

import pictolex
from pictolex.core.options import ONE_OR_TWO


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="RUN", help="a folder from induce --save")
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".xlsx, .csv, .tsv, .txt (pairs), .tbx, .lift, .zip (LIFT with its pictures), .html (a book) or .tmx",
    )
    parser.add_argument("--reverse", action="store_true", help="from the target language to the source")
    parser.add_argument("--only-checked", action="store_true", help="leave out what no person checked")
    parser.add_argument("--only-new", action="store_true", help="leave out what the seed or the last LIFT export has")
    parser.add_argument(
        "--since", type=int, metavar="N", help="with --only-new: the last LIFT export that was imported, or 0 for none"
    )
    parser.add_argument("--segments", action="store_true", help="write a sheet of the segments to correct")
    parser.add_argument("--no-names", action="store_true", help="leave out names and numbers")
    parser.add_argument(
        "--top", type=int, metavar="N", help="candidates for each undecided word (default: the best, and other senses)"
    )
    parser.add_argument(
        "--min-confidence",
        type=float,
        metavar="P",
        help="leave out suggestions less likely than this (default: 0.5 in a book, LIFT and TBX, else 0)",
    )
    parser.add_argument("--languages", **ONE_OR_TWO, help="the run's language tags (default: those that it remembers)")
    parser.add_argument(
        "--gloss-languages",
        nargs="+",
        metavar="TAG",
        help="those to write (default: all, or the first where only one fits)",
    )
    parser.add_argument("--notes", action="store_true", help="keep the reviewers' notes in a book or TBX")
    parser.add_argument("--tbx-version", type=int, metavar="2008|2019", help="of TBX-Basic (default: 2008)")
    book = parser.add_argument_group("the book")
    book.add_argument("--title", metavar="TEXT", help="default: from the languages' names")
    book.add_argument("--alphabet", metavar='"a b c ch ..."', help="the letters in order (default: the language's own)")
    book.add_argument(
        "--catalogue", metavar="FILE.po", help="the book's own sentences (default: in the gloss language)"
    )
    book.add_argument("--numbers", action="store_true", help="keep numbers")


def run(folder: str, **options: Any) -> None:
    pictolex.export(folder, **options)
