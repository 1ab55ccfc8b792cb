"""Find translations and write a lexicon."""

from argparse import ArgumentParser
from typing import Any

import pictolex
from pictolex.cli.options import add_groups, with_training_apart
from pictolex.core.errors import InputError
from pictolex.core.options import INDUCE_OPTIONS


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="LEXICON", help="a .tsv, .csv or .xlsx file")
    parser.add_argument("--save", metavar="RUN", help="keep the run in this folder, for translate, review and export")
    parser.add_argument("--examples", metavar="FILE", help="also write lines of the corpus that show each pair")
    add_groups(parser, INDUCE_OPTIONS, has_several_targets=True)


def run(**options: Any) -> int:
    if not options.keys() & {"output", "save"}:
        raise InputError("Say where the result goes: -o LEXICON.tsv, --save RUN, or both.")
    if "parallel" in options and not options.get("forms"):  # they then load while the libraries are being imported
        from pictolex.morphology.table_lookup import open_tables

        open_tables(options.get("languages", ())[:2])
    return 0 if pictolex.induce(**with_training_apart(options)).sound else 1
