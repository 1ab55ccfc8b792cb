"""How well 100 decisions tell the share of right answers among the unchecked ones. The gold plays the person.

From the project's folder: python -m benchmarks.estimates CACHE, where CACHE is from `python -m scripts.fitting gather`.
"""

import argparse
from pathlib import Path

import numpy as np

from pictolex.evaluation.calibration import Calibration
from pictolex.ranker.networks import load_shipped_networks
from scripts.fitting.figures import first_answers
from scripts.fitting.lists import OWN, read_lists

DECISIONS, AT_ONCE, DRAWS = 100, 20, 100


def simulate(confidences, right, rng):
    """The estimate's error and its interval's width, in points, and whether the interval holds the truth."""
    checked, calibration = np.zeros(len(right), bool), Calibration()
    for _ in range(DECISIONS // AT_ONCE):
        unchecked = np.flatnonzero(~checked)
        checked[unchecked[calibration.sample(confidences[unchecked], AT_ONCE, rng)]] = True
        calibration = Calibration(confidences[checked], right[checked])
    found, truth = calibration.estimate(confidences[~checked]), right[~checked].sum()
    points = 100 / found.entries
    return abs(found.right - truth) * points, (found.high - found.low) * points, found.low <= truth <= found.high


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("--tasks", nargs="+", help="default: all")
    parser.add_argument("--threshold", type=float, default=0.5)
    given, rng = parser.parse_args(), np.random.default_rng(0)
    print(
        "| task | entries | error before | mean error | within 5 | interval's width | it holds |\n" + "|---" * 7 + "|"
    )
    for each in read_lists([given.cache]):
        if each.situation == OWN and each.task in (given.tasks or [each.task]):
            confidences, right = first_answers(each, load_shipped_networks())
            confidences, right = confidences[confidences >= given.threshold], right[confidences >= given.threshold]
            if len(right) > 2 * DECISIONS:
                errors, widths, held = np.array([simulate(confidences, right, rng) for _ in range(DRAWS)]).T
                before = 100 * abs(confidences.mean() - right.mean())
                print(
                    f"| {each.task} {each.variant} | {len(right):,} | {before:.1f} | {errors.mean():.1f} | "
                    f"{(errors <= 5).mean():.0%} | {widths.mean():.1f} | {held.mean():.0%} |"
                )
