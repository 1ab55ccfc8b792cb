"""Start a dictionary, or check a saved run's translations, on a local web page."""

import sys
import webbrowser
from argparse import ArgumentParser
from contextlib import suppress
from typing import Any

import pictolex
from pictolex.cli.options import add


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", metavar="RUN", nargs="?", help="a folder from induce --save (default: the start page)"
    )
    parser.add_argument("--workspace", metavar="DIRECTORY", help="the start page's runs (default: Documents/pictolex)")
    parser.add_argument("--as", dest="author", metavar="NAME", help="who is reviewing (default: your account's name)")
    parser.add_argument("--port", type=int, metavar="N", help="default: 8741, or any free one if that is taken")
    parser.add_argument("--no-browser", action="store_true", help="only print the page's address")
    add(parser, "encoder", "threads")


def run(folder: str | None = None, no_browser: bool = False, **options: Any) -> None:
    with pictolex.review(folder, **options) as page, suppress(KeyboardInterrupt):
        print(page.url, flush=True)
        print("Each decision is saved as you make it. Press Ctrl-C to stop.", file=sys.stderr)
        if not no_browser and sys.stdout.isatty():
            webbrowser.open(page.single_use_url)
        page.wait()
