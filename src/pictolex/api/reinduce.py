"""The `reinduce` verb: a saved run again, with what was decided since."""

from pictolex.api.induce import write_lexicon_files
from pictolex.core.options import shared_options
from pictolex.formats.files import PathLike
from pictolex.pipeline.entries import InducedLexicon
from pictolex.runs.induction import reinduce_run
from pictolex.runs.outputs import guard_outputs
from pictolex.runs.store import open_run


@shared_options()
def reinduce(run: PathLike, *, output: PathLike | None = None, threads: int | None = None) -> InducedLexicon:
    """Find new candidates, learning from the run's decisions. No decision changes, and the result follows them all.

    Args:
        run: a folder from `induce` with `save`.
        output: a .tsv, .csv or .xlsx file for the new lexicon.
    """
    with open_run(run) as opened:
        guard_outputs([output], run=opened)
        lexicon = reinduce_run(opened, threads)
        write_lexicon_files(lexicon, output, None, opened)
    return lexicon
