"""This checkout against an earlier release, side by side: `induce` on task directories, and then look-ups.

A task is a directory whose file `args` holds what follows `pictolex induce`. Run it once beforehand with each version,
so that pictures are encoded and loops compiled. Both are compiled to bytecode here, as an installation would be.
"""

import argparse
import compileall
import os
import tempfile
from pathlib import Path

from timing import PICTOLEX, command, report

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("earlier", type=Path, help="a checkout of the earlier release")
parser.add_argument("tasks", type=Path, nargs="*")
parser.add_argument("--empty-cache", action="store_true", help="also time each task with nothing in pictolex's cache")
parser.add_argument("--first-run", type=Path, metavar="TASK", help="time it with Numba's cache empty too")
parser.add_argument("--unlisted", nargs=2, action="append", default=[], metavar=("TASK", "WORD"))
given = parser.parse_args()
EARLIER = {"PYTHONPATH": str(given.earlier.resolve() / "src"), "ORT_DISABLE_TELEMETRY": "1"}
for checkout in (given.earlier, Path(__file__).parents[1]):
    compileall.compile_dir(checkout / "src", quiet=1)


def run_induce(task, *options, **variables):
    arguments = (task / "args").read_text().split()
    return command(*PICTOLEX, "induce", *arguments, *options, cwd=task, env=os.environ | variables)


def compare_releases(task, scratch, emptied):
    """Return the seconds of each release. Each run gets new directories for the variables in `emptied`."""
    before, now = (
        run_induce(
            task,
            *("-o", Path(scratch, "lexicon.tsv")),
            **variables | {name: tempfile.mkdtemp(dir=scratch) for name in emptied},
        )
        for variables in (EARLIER, {})
    )
    print(f"{task.name}, emptied {emptied}: {before} before, {now} now", flush=True)
    return before.seconds, now.seconds


with tempfile.TemporaryDirectory() as scratch:
    for emptied in ([], ["PICTOLEX_CACHE"])[: (1 + given.empty_cache) * bool(given.tasks)]:
        seconds = [compare_releases(task, scratch, emptied) for task in given.tasks]
        report("The earlier release, in all", *map(sum, zip(*seconds, strict=True)))
    if given.first_run:
        report("Its first run", *compare_releases(given.first_run, scratch, ["PICTOLEX_CACHE", "NUMBA_CACHE_DIR"]))
    for task, word in given.unlisted:
        run = Path(tempfile.mkdtemp(dir=scratch), "run")
        saved, looked_up = run_induce(Path(task), "--save", run), command(*PICTOLEX, "translate", run, word)
        assert "did not list" in looked_up.output, f"{word} is listed in {task}"
        print(
            f"{task}: induce --save {saved}; translate {word} {looked_up}, or {looked_up.seconds / saved.seconds:.2f}"
        )
