"""The `experiment` verb: run every method, and write the tables and the report."""

import json
import re
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import Any

from pictolex.compute.choice import use_machines
from pictolex.core.errors import InputError
from pictolex.core.options import EXPERIMENT_OPTIONS, Hardware, shared_options
from pictolex.core.progress import log
from pictolex.experiments.report import report_page, summary_page
from pictolex.experiments.results import Results
from pictolex.experiments.tables import Cells, as_latex, as_text, mean_cells, mean_figures, method_cells
from pictolex.experiments.trial import run_trial
from pictolex.experiments.wording import mean_verdict, named_inputs, notes, verdict
from pictolex.formats.dictionaries import read_column_languages
from pictolex.formats.files import PathLike, atomic_write, write_together
from pictolex.pipeline.arguments import DictionaryLike, is_path
from pictolex.pipeline.inputs import load_inputs
from pictolex.runs.outputs import guard_outputs

FILES = ("results.json", "results.txt", "results.tex", "report.html")


@dataclass(frozen=True)
class Experiment:
    """The results of each language pair. `methods` is a short cut for the usual case of one pair."""

    pairs: dict[str, Results]

    @property
    def methods(self) -> dict[str, Any]:
        (results,) = self.pairs.values()
        return results.methods

    def cells(self) -> Cells:
        first, *others = self.pairs.values()
        return mean_cells(self.pairs, mean_figures(self.pairs)) if others else method_cells(first.methods.values())

    def as_dict(self) -> dict[str, Any]:
        first, *others = self.pairs.values()
        return (
            {"pairs": {name: results.as_dict() for name, results in self.pairs.items()}} if others else first.as_dict()
        )

    def __str__(self) -> str:
        first, *others = self.pairs.values()
        if others:
            remarks = [mean_verdict(self.pairs), "Means over the language pairs, then each pair's P@1."]
        else:
            remarks = [verdict(first), *notes(first)]
        return "\n".join([as_text(self.cells()), "", *remarks])


@shared_options(*EXPERIMENT_OPTIONS)
def experiment(
    *,
    gold: DictionaryLike,
    output: PathLike | None = None,
    all_pairs: bool = False,
    sweep: bool = False,
    **options: Any,
) -> Experiment:
    """Compare every method that the evidence allows.

    Args:
        gold: a dictionary of right answers.
        output: a folder for the tables and the report.
        all_pairs: run every pair of `gold`'s columns; `{source}` and `{target}` in paths stand for their labels.
        sweep: also learn vectors at windows 4 to 16 and 64 to 500 dimensions.
    """
    jobs = _language_pairs(gold, options) if all_pairs else {"": options}
    prepared = {name: load_inputs(job) for name, job in jobs.items()}
    folders = {name: re.sub(r"[^\w-]", "_", name) for name in jobs}
    for name, inputs in prepared.items():
        inputs.require_one_target("An experiment")
        guard_outputs(
            [Path(output, folder, file) for folder in {"", folders[name]} for file in FILES if output is not None],
            [*inputs.paths, gold],
        )
    done = {}
    for name in jobs:
        answers = prepared[name].load_pairs(gold, "gold dictionary")
        with use_machines(**vars(Hardware.pick(options))):
            trial = run_trial(prepared[name], answers, sweep)
        done[name] = Results.of(trial, named_inputs({"gold": gold, **jobs[name]}))
        if output is not None:
            _write(Path(output, folders[name]), Experiment({name: done[name]}), report_page(trial, done[name]))
    result = Experiment(done)
    if output is not None and len(done) > 1:
        _write(Path(output), result, summary_page(done, folders))
    return result


def _language_pairs(gold: Any, options: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each unordered pair of the gold file's columns, with the labels filled into the paths."""
    if (
        not is_path(gold)
        or options.get("languages")
        or not all(mark in str(options) for mark in ("{source}", "{target}"))
    ):
        raise InputError(
            "`all_pairs` takes a gold file with a column for each language, no `languages`, and paths such as "
            "`images='pictures/{source}' 'pictures/{target}'`."
        )

    def filled(value: Any, source: str, target: str) -> Any:
        if is_path(value):
            return str(value).replace("{source}", source).replace("{target}", target)
        return [filled(part, source, target) for part in value] if isinstance(value, tuple | list) else value

    return {
        "-".join(pair): {key: filled(value, *pair) for key, value in options.items()} | {"languages": pair}
        for pair in combinations(read_column_languages(gold, options.get("encoding", "utf-8")), 2)
    }


def _write(folder: Path, result: Experiment, page: str) -> None:
    texts = json.dumps(result.as_dict(), indent=2, ensure_ascii=False), f"{result}\n", as_latex(result.cells()), page
    with write_together():
        for name, text in zip(FILES, texts, strict=True):
            with atomic_write(folder / name) as file:
                file.write(text.encode())
    log.info("Wrote %s in %s", ", ".join(FILES), folder)
