"""An experiment's figures."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from pictolex.evaluation.accuracy import figures_of
from pictolex.evaluation.dispersion import Dispersion
from pictolex.evaluation.significance import mcnemar, wilson_interval
from pictolex.experiments.trial import ALPHAS, Trial
from pictolex.pipeline.methods import PLAIN_METHODS

DISPERSION_GROUPS = 4
NAMING = "naming"  # the one single signal that the papers do not have


@dataclass(frozen=True)
class Result:
    """One method's shares, over all gold words. `p` is McNemar's, on first answers, against the baseline."""

    name: str
    figures: dict[str, float]
    interval: tuple[float, float]
    coverage: float
    p: float | None
    without_shared_pictures: float | None


@dataclass(frozen=True)
class DispersionGroup:
    """The gold words within a range of dispersion, and each method's P@1 on them."""

    lowest: float
    highest: float
    words: int
    accuracy: dict[str, float]


@dataclass(frozen=True)
class Lead:
    """The method with the most right first answers, and McNemar's p for its lead over the next one."""

    winner: str
    runner_up: str
    p: float


@dataclass(frozen=True)
class Results:
    """`baseline` is the best method that uses one signal, which is what the 2016 paper tests against.

    It is `naming` only where the papers' methods have nothing but spelling to go on. `inputs` says in words what
    was given for each option.
    """

    words: int
    baseline: str
    methods: dict[str, Result]
    alphas: list[float]
    curves: dict[str, list[float]]
    dispersion: dict[str, dict[str, float | None]]
    by_dispersion: list[DispersionGroup]
    shared_pictures: int
    removed_seed_pairs: int
    signature: str
    lead: Lead
    candidates: int
    inputs: dict[str, str]

    @classmethod
    def of(cls, trial: Trial, inputs: dict[str, str]) -> Results:
        singles = [run for run in trial.runs if run.method in PLAIN_METHODS and len(PLAIN_METHODS[run.method][1]) == 1]
        if any(run.method not in (NAMING, "spelling") for run in singles):
            singles = [run for run in singles if run.method != NAMING]
        baseline = max(singles, key=lambda run: (run.ranks == 1).sum())
        methods = {
            run.name: Result(
                run.name,
                figures_of(run.ranks),
                wilson_interval(int((run.ranks == 1).sum()), len(run.ranks)),
                float((run.firsts >= 0).mean()),
                None if run is baseline else mcnemar(run.ranks == 1, baseline.ranks == 1).p,
                None if run.unshared is None else float(run.unshared.mean()),
            )
            for run in trial.runs
        }
        sides = dict(zip(("source", "target"), map(Dispersion.of, trial.pictures or ()), strict=False))
        winner, runner_up, *_ = sorted(trial.runs, key=lambda run: _merit(methods[run.name]), reverse=True)
        return cls(
            words=len(trial.words),
            baseline=baseline.name,
            methods=methods,
            alphas=ALPHAS if trial.curves else [],
            curves=trial.curves,
            dispersion={name: {"mean": side.mean, "deviation": side.deviation} for name, side in sides.items()},
            by_dispersion=_by_dispersion(trial, sides["source"]) if sides else [],
            shared_pictures=trial.shared_pictures,
            removed_seed_pairs=trial.removed_seed_pairs,
            signature=trial.signature,
            lead=Lead(winner.name, runner_up.name, mcnemar(winner.ranks == 1, runner_up.ranks == 1).p),
            candidates=len(trial.targets),
            inputs=inputs,
        )

    @property
    def best_first(self) -> list[Result]:
        return sorted(self.methods.values(), key=_merit, reverse=True)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def _merit(result: Result) -> tuple[float, float]:
    return result.figures["p@1"], result.figures["mrr"]


def _by_dispersion(trial: Trial, source: Dispersion) -> list[DispersionGroup]:
    """The gold words in equal groups. One with fewer than two pictures has no dispersion, and is in none."""
    assert trial.pictures
    values = np.array([*source.words.values(), None], float)[trial.pictures[0].words.rows(trial.words)]
    ordered = np.argsort(values)[: np.count_nonzero(~np.isnan(values))]
    return [
        DispersionGroup(
            float(values[group[0]]),
            float(values[group[-1]]),
            len(group),
            {run.name: float((run.ranks[group] == 1).mean()) for run in trial.runs},
        )
        for group in np.array_split(ordered, DISPERSION_GROUPS)
        if len(group)
    ]
