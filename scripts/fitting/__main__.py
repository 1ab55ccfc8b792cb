"""Fit the networks of `auto`. Run it from the project's folder, as `python -m scripts.fitting`."""

import argparse
import shlex
from pathlib import Path

from threadpoolctl import threadpool_limits

from pictolex.ranker.networks import read_networks
from scripts.fitting.figures import HEADER, rows_of_figures
from scripts.fitting.lists import read_lists
from scripts.fitting.tasks import ORIGINS, Origins
from scripts.fitting.weights import STEPS, fit, write_networks

SHIPPED = Path(__file__).parents[2] / "src/pictolex/ranker/weights"


def gather(given, networks):
    """Run the tasks whose features the cache lacks. Delete a task's files there to gather them again."""
    from scripts.fitting.gathering import gather

    for task in given.tasks:
        gather(task.resolve(), given.cache, networks, shlex.split(given.options), given.parts)


def fit_and_write(given, networks):
    """Fit networks on the gathered features, and write them."""
    origins = Origins(given.origins)
    lists = [each for each in read_lists(given.caches) if origins.family(each.task) not in given.leave_out]
    fitted = fit(lists, networks, given.kinds, given.steps)
    write_networks(given.output, fitted, lists, origins)
    print("Wrote", ", ".join(fitted), "in", given.output)


def score(given, networks):
    """Print the accuracy and calibration on the gathered features."""
    lists, origins = read_lists(given.caches), Origins(given.origins)
    print(*HEADER, sep="\t")
    for family in sorted({origins.family(each.task) for each in lists}):
        if given.each_left_out:
            networks = fit([each for each in lists if origins.family(each.task) != family], {}, None, given.steps)
        members = [each for each in lists if origins.family(each.task) == family]
        for row in rows_of_figures(members, networks, given.every_situation):
            print(*row, sep="\t", flush=True)


def parser():
    top = argparse.ArgumentParser(prog="python -m scripts.fitting", description=__doc__)
    commands, verbs = top.add_subparsers(required=True), {}
    for name, run in {"gather": gather, "fit": fit_and_write, "score": score}.items():
        verbs[name] = verb = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        verb.set_defaults(run=run)
        verb.add_argument("--weights", type=Path, default=SHIPPED, help="the present networks (default: pictolex's)")
        verb.add_argument("--no-weights", dest="weights", action="store_const", const=None, help="start from nothing")
    verbs["gather"].add_argument("cache", type=Path)
    verbs["gather"].add_argument("tasks", type=Path, nargs="+", help="folders that hold args and gold.tsv")
    verbs["gather"].add_argument("--options", default="", help="more options of induce, as --options='--encoder NAME'")
    verbs["gather"].add_argument("--parts", nargs="+", choices=("lists", "reruns"), default=("lists", "reruns"))
    for verb in (verbs["fit"], verbs["score"]):
        verb.add_argument("caches", type=Path, nargs="+", help="of two files with one name, the later one counts")
        verb.add_argument("--origins", type=Path, default=ORIGINS, help="the tasks' families, sources and licences")
        verb.add_argument("--steps", type=int, default=STEPS)
    verbs["fit"].add_argument("--kinds", nargs="+", help="fit only these, and hold the present others fixed")
    verbs["fit"].add_argument("--leave-out", nargs="+", default=(), metavar="FAMILY")
    verbs["fit"].add_argument("-o", "--output", type=Path, default=SHIPPED, help="a folder (default: pictolex's own)")
    verbs["score"].add_argument("--each-left-out", action="store_true", help="score each family by a fit without it")
    verbs["score"].add_argument("--every-situation", action="store_true")
    return top


def main(arguments=None):
    given = parser().parse_args(arguments)
    with threadpool_limits(1):  # the matrices are small, and the sums then come out the same each time
        given.run(given, read_networks(given.weights) if given.weights else {})


if __name__ == "__main__":
    main()
