"""The `induce` verb: evidence and a method in, a lexicon out."""

from contextlib import nullcontext
from typing import Any

from pictolex.compute.choice import use_machines
from pictolex.core.options import INDUCE_OPTIONS, Hardware, shared_options
from pictolex.core.progress import log, start_stage
from pictolex.formats.cache import DiskCache
from pictolex.formats.files import PathLike
from pictolex.formats.lexicon import write_examples
from pictolex.pipeline.decisions import apply_feedback
from pictolex.pipeline.entries import InducedLexicon
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.stages import run_method
from pictolex.runs.outputs import guard_outputs, record_known_files
from pictolex.runs.run import Run
from pictolex.runs.saving import start_saving


@shared_options(*INDUCE_OPTIONS)
def induce(
    *, output: PathLike | None = None, examples: PathLike | None = None, save: PathLike | None = None, **options: Any
) -> InducedLexicon:
    """Find each word's translations. Evidence that has two sides is a pair: the source's, then the target's.

    Args:
        output: a .tsv, .csv or .xlsx file for the lexicon.
        examples: a file for lines of the corpus that show each pair.
        save: a folder in which to keep the run. The decisions that it already holds are used, and stay.
    """
    outputs = output, examples
    with nullcontext() if save is None else start_saving(save, options) as saver:
        inputs = saver.load_inputs(outputs) if saver else load_inputs(options)
        with saver.open_existing_run() if saver else nullcontext() as run:
            guard_outputs(outputs, inputs.paths, run)
        if examples is not None:
            inputs.require_kinds({"aligned text"}, "`examples`")
        with use_machines(**vars(Hardware.pick(options))):
            lexicon, evidence = run_method(inputs, saver.model if saver else DiskCache())
            if saver:
                start_stage("save")
                lexicon = saver.save(lexicon, evidence)
            else:
                feedbacks = {language: target.feedback for language, target in inputs.gloss_targets.items()}
                lexicon = apply_feedback(lexicon, feedbacks, inputs.ranking.top)
        with saver.open_existing_run() if saver else nullcontext() as run:
            write_lexicon_files(lexicon, output, examples, run)
    return lexicon


def write_lexicon_files(
    lexicon: InducedLexicon, output: PathLike | None, examples: PathLike | None, run: Run | None
) -> None:
    guard_outputs((output, examples), run=run)  # a sheet may have been edited during the work
    if output is not None:
        lexicon.save(output)
        log.info("Wrote %s", output)
    if examples is not None:
        write_examples(examples, lexicon.example_rows())
        log.info("Wrote %s", examples)
    if run:
        record_known_files(run, (output, examples))
