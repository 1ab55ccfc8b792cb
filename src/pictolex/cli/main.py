"""The `pictolex` command. Verbs import their heavy libraries only when they run, so help is instant."""

import argparse
import sys
from collections.abc import Sequence
from functools import partial
from typing import Any, TextIO

from pictolex.cli import (
    align,
    decide,
    demo,
    dispersion,
    encode,
    evaluate,
    experiment,
    export,
    fetch,
    induce,
    reinduce,
    relate,
    review,
    train,
    translate,
)
from pictolex.cli.options import with_flags
from pictolex.core.errors import InputError
from pictolex.core.process import configure_process
from pictolex.core.version import __version__

VERBS = (
    *(demo, fetch, induce, translate, review, decide, reinduce, export),
    *(evaluate, encode, align, train, experiment, relate, dispersion),
)
BAD_INPUT, INTERRUPTED = 2, 130


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="pictolex", description="Make a bilingual dictionary from the evidence you have."
    )
    top.add_argument("--version", action="version", version=f"pictolex {__version__}")
    verbs = top.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for verb in VERBS:
        name = verb.__name__.rpartition(".")[2]
        # Options that are not given are left out, so that each default stands once, in the Python API.
        own = verbs.add_parser(name, help=verb.__doc__, description=verb.__doc__, argument_default=argparse.SUPPRESS)
        own.set_defaults(run=verb.run, reword=partial(with_flags, verb=own))
        verb.add_options(own)
    return top


def main(arguments: Sequence[str] | None = None) -> int:
    options = vars(parser().parse_args(arguments))
    configure_process(options.get("threads"))
    from pictolex.cli.console import harmless_output

    with harmless_output() as terminal:
        return _run(options, terminal)


def _run(options: dict[str, Any], terminal: TextIO) -> int:
    from pictolex.cli.console import reporting

    reword = options.pop("reword")
    try:
        with reporting(reword, terminal):
            return options.pop("run")(**options) or 0
    except (InputError, OSError) as error:
        print(f"pictolex: error: {reword(str(error))}", file=sys.stderr)
        return BAD_INPUT
    except MemoryError:
        print("pictolex: error: out of memory. Try a lower --max-words.", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("pictolex: interrupted.", file=sys.stderr)
        return INTERRUPTED
