"""Make a small dictionary from built-in drawings and vectors."""

from argparse import ArgumentParser
from typing import Any

import pictolex
from pictolex.cli.options import add
from pictolex.core.options import SIDES


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--languages", **SIDES, help="two language codes (default: de en)")
    parser.add_argument("-o", "--output", metavar="DIR", help="default: pictolex-demo")
    add(parser, "encoder", help="the picture encoder (default: facebook/dinov2-small, whose download is small)")
    add(parser, "threads")


def run(**options: Any) -> None:
    print(pictolex.demo(**options))
