"""Fit the networks of runs whose only evidence is images on both sides, encoded by the default encoder.

    python -m scripts.fitting gather CACHE TASK... --parts reruns
    python -m scripts.fit_image_pair_weights CACHE [--leave-out FAMILY...]

Only reruns are used, since the other lists keep unlisted targets as competitors, which such a run does not load. With
--leave-out, the fit is scored on those families, and is written only if --output is given.
"""

import argparse
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from pictolex.pipeline.naming import IMAGE_PAIR_KINDS, IMAGE_PAIR_NETWORKS
from pictolex.ranker.networks import CONFIDENCE, read_networks
from scripts.fit_image_weights import FAMILY_WEIGHT, fit_confidence
from scripts.fitting.__main__ import SHIPPED
from scripts.fitting.figures import HEADER, rows_of_figures
from scripts.fitting.lists import read_lists
from scripts.fitting.signal_fit import fit_signals
from scripts.fitting.tasks import Origins
from scripts.fitting.weights import write_networks

STEP_COUNT = 500
RELATIVE_FEATURES = ["csls", "lead among the source's partners"]
SIZE_FEATURES = ["log source rivals", "log target rivals"]
# Each network reads features that are relative to the run, and one that does not depend on the images' style. With all
# the features of their kinds, networks fitted without THINGS had a calibration error of 33 points on it.
FEATURES_BY_KIND = {
    # Only this kind reads the lead among the target's partners, which reveals an image that belongs to another word.
    "pictures by siglip2": [*RELATIVE_FEATURES, "lead among the target's partners", "concept overlap", *SIZE_FEATURES],
    "naming": [*RELATIVE_FEATURES, "lead over the best common name", *SIZE_FEATURES],
    "paraphrase": [*RELATIVE_FEATURES, "score"],
}


def fit_networks(lists, spelling):
    """Return the networks of IMAGE_PAIR_KINDS and of the confidence, beside the fixed network `spelling`."""
    fixed = {"spelling": spelling}
    networks = fit_signals(lists, fixed, IMAGE_PAIR_KINDS, STEP_COUNT, FEATURES_BY_KIND)
    weights = np.concatenate([word_list.judged * word_list.weight / word_list.judged.sum() for word_list in lists])
    weights *= FAMILY_WEIGHT / weights.sum()
    return networks | {CONFIDENCE: fit_confidence(["balanced log odds"], lists, weights, fixed | networks)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--leave-out", nargs="+", default=(), metavar="FAMILY")
    parser.add_argument("--weights", type=Path, default=SHIPPED, help="the directory of the spelling network")
    parser.add_argument("--output", type=Path, help="a directory (default: pictolex's own)")
    arguments, origins, lists, left_out = parser.parse_args(), Origins(), [], []
    for word_list in read_lists([arguments.cache]):
        (left_out if origins.family(word_list.task) in arguments.leave_out else lists).append(word_list)
    spelling = read_networks(arguments.weights)["spelling"]
    with threadpool_limits(1):  # so that the sums are the same each time
        networks = fit_networks(lists, spelling)
    for row in (HEADER, *rows_of_figures(left_out or lists, networks | {"spelling": spelling}, True)):
        print(*row, sep="\t")
    if arguments.output or not arguments.leave_out:
        write_networks(arguments.output or SHIPPED, networks, lists, origins, IMAGE_PAIR_NETWORKS)


if __name__ == "__main__":
    main()
