"""An experiment as one HTML file that loads nothing from outside."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pictolex.core.pictures import PictureSets
from pictolex.experiments.plots import Plot
from pictolex.experiments.results import NAMING, Results
from pictolex.experiments.tables import mean_cells, mean_figures, method_cells
from pictolex.experiments.trial import Trial
from pictolex.experiments.wording import mean_verdict, meanings, notes, verdict
from pictolex.exports.templating import render
from pictolex.runs.gallery import create_thumbnail

EXAMPLES, PICTURES = 8, 3
PLOTTED = ("avgmax", "text", "Avg-L-0.5", "Avg-L-ID", NAMING, "auto")  # against dispersion


class ShownWord(NamedTuple):
    text: str
    jpegs: list[bytes]


class Example(NamedTuple):
    """A gold word with the first answer of `auto`, if it gave one, and a right answer with its rank or 0."""

    word: ShownWord
    first: ShownWord | None
    right: ShownWord
    rank: int


def report_page(trial: Trial, results: Results) -> str:
    is_right = trial.runs[-1].ranks == 1
    return _page(
        "report.html",
        results=results,
        verdict=verdict(results),
        cells=method_cells(results.best_first),
        notes=notes(results),
        meanings=meanings(results.methods),
        alpha_plot=Plot(results.curves, [[f"{alpha:g}"] for alpha in results.alphas], "α, the weight of the text"),
        dispersion_plot=_dispersion_plot(trial, results),
        right_count=int(is_right.sum()),
        successes=_examples(trial, np.flatnonzero(is_right)),
        failures=_examples(trial, np.flatnonzero(~is_right)),
    )


def summary_page(pairs: Mapping[str, Results], folders: Mapping[str, str]) -> str:
    """The means over several language pairs, whose own reports are in `folders`."""
    means = dict(sorted(mean_figures(pairs).items(), key=lambda item: item[1]["p@1"], reverse=True))
    return _page(
        "summary.html",
        pairs=pairs,
        folders=folders,
        verdict=mean_verdict(pairs),
        cells=mean_cells(pairs, means),
        meanings=meanings(means),
    )


def _page(template: str, **values: Any) -> str:
    return "".join(render("pictolex.experiments", template, **values))


def _dispersion_plot(trial: Trial, results: Results) -> Plot:
    groups = results.by_dispersion
    names = [run.name for run in trial.runs if run.method in PLOTTED and "window" not in run.setting]
    return Plot(
        {name: [group.accuracy[name] for group in groups] for name in names if groups},
        [[f"{group.lowest:.2f} to {group.highest:.2f}", f"{group.words:,} words"] for group in groups],
        "the source word's image dispersion",
    )


def _examples(trial: Trial, words: np.ndarray) -> list[Example]:
    """A random sample of these gold words, the same at every run."""
    auto, (source, target) = trial.runs[-1], trial.pictures or (trial.source_pictures, None)
    return [
        Example(
            _shown(trial.words[word], source),
            _shown(trial.targets[auto.firsts[word]], target) if auto.firsts[word] >= 0 else None,
            _shown(max(trial.answers[word], key=trial.targets.__contains__), target),
            int(auto.ranks[word]),
        )
        for word in np.sort(np.random.default_rng(0).permutation(words)[:EXAMPLES]).tolist()
    ]


def _shown(word: str, pictures: PictureSets | None) -> ShownWord:
    if not pictures or not pictures.files or (row := pictures.words.row(word)) < 0:
        return ShownWord(word, [])
    members = pictures.members[pictures.offsets[row] : pictures.offsets[row + 1]][:PICTURES]
    return ShownWord(word, [jpeg for member in members if (jpeg := create_thumbnail(pictures.files[member]))])
