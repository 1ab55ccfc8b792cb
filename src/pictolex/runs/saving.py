"""`induce` with `save`: a new run, or new evidence under an existing run's decisions."""

import re
import shutil
import uuid
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from pictolex.core.corpus import Corpus
from pictolex.core.entries import list_gloss_languages
from pictolex.core.errors import InputError
from pictolex.core.feedback import Feedback
from pictolex.core.folding import fold_word
from pictolex.core.options import OPTIONS
from pictolex.core.progress import log
from pictolex.core.tags import get_language_code, get_subtags
from pictolex.encoders.base import DEFAULT_ENCODER
from pictolex.formats.files import PathLike, check_output, list_visible_entries
from pictolex.pipeline.arguments import is_path
from pictolex.pipeline.entries import InducedLexicon
from pictolex.pipeline.evidence import Evidence
from pictolex.pipeline.inputs import PAIRED_OPTIONS, SIDE_NAMES, TEXT_OPTIONS, ValidatedInputs, load_inputs
from pictolex.runs.decisions import build_feedback, record_pairs
from pictolex.runs.evidence import check_rereadable, open_model, store_evidence, stores_learned_vectors
from pictolex.runs.induction import SETTINGS, apply_decisions, log_feedback
from pictolex.runs.outputs import record_input_paths
from pictolex.runs.predictions import replace_predictions
from pictolex.runs.run import ANSWERS, EVIDENCE_NAME, Run
from pictolex.runs.store import DATABASE_FILE, LOCK_FILE, is_run, lock_run, open_run

SAMPLE_SIZE = 2000  # entries or segments of the existing run that are compared with the new evidence
FREQUENT_WORD_COUNT = 50
# Of one text's most frequent words, the fraction that must occur in the other for both to be in one language.
# Among Bibles, captions and memories in eight languages, it is at least 0.72 within a language and at most 0.58 across.
MIN_SHARED_WORD_FRACTION = 0.6


class RunSaver:
    """One call of `induce` with `save`. It holds the run's lock from its first check to its last write."""

    def __init__(self, directory: Path, options: dict[str, Any]) -> None:
        self.directory, self._options = directory, options
        self.evidence_directory = directory / f"evidence-{uuid.uuid4().hex}"
        self.model = open_model(self.evidence_directory)
        self._inherits_tags = False
        self._learned: dict[int, Any] = {}

    def load_inputs(self, outputs: Sequence[PathLike | None]) -> ValidatedInputs:
        """Return the given evidence with the run's decisions, once it has passed every check that needs no work."""
        options = self._options | {  # lines that can be read only once are read now
            option: [list(side) if isinstance(side, Iterator) else side for side in sides]
            for option in TEXT_OPTIONS
            if isinstance(sides := self._options.get(option), tuple | list)
        }
        feedback, tags = Feedback(), tuple[str, ...]()
        with self.open_existing_run() as run:
            if run:
                with run.transaction(is_writing=False):
                    feedback, self._learned, tags = build_feedback(run), run.read_decisions(), run.tags
                log_feedback(self.directory, feedback)
            # Several targets cannot be read without their tags.
            inputs = None if tags[2:] and not options.get("languages") else load_inputs(options, feedback)
            if not inputs or (tags and not inputs.tags):
                inputs, self._inherits_tags = load_inputs(options | {"languages": tags}, feedback), True
            if run:
                _check_tags(run, inputs.tags)
                _check_no_evidence_lost(run, inputs)
        for path in filter(is_path, inputs.paths):
            if self.directory.resolve().is_relative_to(Path(path).resolve()):
                raise InputError(f"{self.directory} is inside the input {path}. Save the run somewhere else.")
        for output in filter(None, outputs):
            if Path(output).resolve() in (self.directory.resolve(), (self.directory / DATABASE_FILE).resolve()):
                raise InputError(f"{output} is part of the run. Choose another name for the output.")
        check_rereadable(inputs)
        return inputs

    @contextmanager
    def open_existing_run(self) -> Iterator[Run | None]:
        if not is_run(self.directory):
            yield None
            return
        with open_run(self.directory, create=True) as run:
            yield run

    def save(self, lexicon: InducedLexicon, targets: Sequence[Evidence]) -> InducedLexicon:
        """Store `lexicon`, and return it with the run's decisions applied."""
        evidence, inputs = targets[0], targets[0].inputs
        with open_run(self.directory, create=True) as run:
            self._check_languages(run, lexicon, evidence)
            self.evidence_directory.mkdir(exist_ok=True)
            store_evidence(self.evidence_directory, targets)
            with run.transaction():
                run.set_metadata(
                    evidence=self.evidence_directory.name,
                    settings=self._get_settings(evidence),
                    given=_count_given_options(inputs),
                    has_list=inputs.lists[0] is not None,
                    has_all_segments=False,
                    languages=inputs.tags or None,
                    identity=run.get_metadata("identity") or uuid.uuid4().hex,
                )
                record_input_paths(run, [path for path in inputs.paths if is_path(path) and Path(path).exists()])
                run.execute("DELETE FROM seed")
                for language, seed in inputs.seeds.items():
                    run.replace_seed(seed.pairs, language)
                rows = replace_predictions(run, lexicon, self._learned, is_new_text=True)
                for language, target in inputs.gloss_targets.items():
                    given, stored = target.feedback, target.stored_feedback
                    accepted, rejected = given.accepted[len(stored.accepted) :], given.rejected[len(stored.rejected) :]
                    record_pairs(run, accepted, rejected, language=language)
                lexicon = apply_decisions(run, lexicon, rows, includes_unpredicted=False)
        log.info("Saved the run in %s", self.directory)
        return lexicon

    def _check_languages(self, run: Run, lexicon: InducedLexicon, evidence: Evidence) -> None:
        """Refuse evidence in other languages than those of the run's decisions, or of the tags that it inherits."""
        is_reviewed = bool(run.read_decisions())
        if not is_reviewed and not self._inherits_tags:
            return
        holding = "decisions" if is_reviewed else f"a run from {' to '.join(run.tags)}"
        if _is_swapped(run, lexicon):
            raise InputError(
                f"{run.directory} holds {holding} on words that are now on the target's side. Put the source language "
                "first, or give `save` another folder."
            )
        is_named = run.tags and not self._inherits_tags and not any(tag.startswith("qa") for tag in run.tags)
        if evidence.corpora and run.has_evidence and not is_named:
            for side, corpus in enumerate(evidence.corpora.whole):
                if not _is_same_language(_sample_texts(run, side), corpus):
                    raise InputError(
                        f"{run.directory} holds {holding}, and the new {SIDE_NAMES[side]} text seems to be in another "
                        f"language. Give `save` another folder. If it is the same language, delete "
                        f"{run.evidence_directory} first, which keeps the decisions."
                    )

    def _get_settings(self, evidence: Evidence) -> dict[str, Any]:
        """Return the keywords that repeat this call on the stored evidence, from any working directory."""
        settings = {name: self._options.get(name, OPTIONS[name].default) for name in SETTINGS}
        settings["languages"] = evidence.inputs.tags or None
        if evidence.space and stores_learned_vectors(evidence):  # they are stored as if they were given
            settings |= {"mapping": evidence.space.vectors.mapping, "embedding": None}
        if evidence.inputs.raw.captions:  # their photos are encoded again, and the default may change
            settings["encoder"] = settings["encoder"] or DEFAULT_ENCODER
        for name in ("encoder", "text_encoder"):
            if (model := settings.get(name)) and Path(model).exists():
                settings[name] = str(Path(model).resolve())
        return settings


@contextmanager
def start_saving(path: PathLike, options: dict[str, Any]) -> Iterator[RunSaver]:
    """Lock the run. If the block ends before it has saved, nothing new is left behind."""
    directory = Path(path)
    saver, is_new = RunSaver(directory, options), not directory.exists()
    if not is_new and not is_run(path) and not _is_empty_directory(directory):
        raise InputError(f"{path} exists and is not a saved run. Give `save` a new or empty folder.")
    with saver.open_existing_run() as run:
        run.require_writable() if run else check_output(saver.evidence_directory)
    with lock_run(directory):
        try:
            yield saver
        finally:
            with saver.open_existing_run() as run:
                current_name = run and run.get_metadata("evidence")
            for entry in directory.iterdir():
                if EVIDENCE_NAME.fullmatch(entry.name) and entry.name != current_name:
                    shutil.rmtree(entry, ignore_errors=True)
            if is_new and not run:
                with suppress(OSError):
                    (directory / LOCK_FILE).unlink()
                    directory.rmdir()


def _is_empty_directory(path: Path) -> bool:
    """What an unfinished save has written does not count."""
    return path.is_dir() and all(EVIDENCE_NAME.fullmatch(entry.name) for entry in list_visible_entries(path))


def _count_given_options(inputs: ValidatedInputs) -> dict[str, int]:
    """Return each option that gives evidence, with its number of image sides, targets or seeds, or else 1."""
    given = {option: sides for option in (*PAIRED_OPTIONS, "lemmas") if (sides := inputs.get_sides(option))}
    counts = {option: len(sides) if option in ("images", "captions") else 1 for option, sides in given.items()}
    counts |= {"parallel": len(inputs.targets)} if "parallel" in counts else {}
    return counts | ({"seed": len(inputs.seeds)} if inputs.seeds else {})


def _check_no_evidence_lost(run: Run, inputs: ValidatedInputs) -> None:
    """The run's copy may be the only one."""
    given, stored = _count_given_options(inputs), run.get_metadata("given") or {}
    if run.has_evidence and (lost := [f"`{option}`" for option in stored if given.get(option, 0) < stored[option]]):
        raise InputError(
            f"{run.directory} holds evidence that this would delete: {', '.join(lost)}. Give that too, or give `save` "
            f"another folder. To drop it and keep the decisions, delete {run.evidence_directory} first."
        )


def _check_tags(run: Run, tags: tuple[str, ...]) -> None:
    """The log has the first gloss language's decisions without a tag, and the others' under their exact tags."""
    if not (run.tags and run.read_decisions()):
        return
    if not all(map(_are_compatible_tags, tags[:2], run.tags[:2], strict=True)):
        hint = " To add a target, put it after these." * (len(tags) > 2)
        raise InputError(
            f"{run.directory} holds decisions from {' to '.join(run.tags[:2])}. Save other languages elsewhere.{hint}"
        )
    if missing := [tag for tag in run.gloss_languages if tag not in list_gloss_languages(tags)]:
        raise InputError(
            f"{run.directory} holds decisions, and glosses in {', '.join(missing)}. Keep that in `languages`, "
            "spelled so, or give `save` another folder."
        )


def _are_compatible_tags(tag: str, other: str) -> bool:
    """pt is compatible with pt-BR, but pt-PT is not."""
    first, second = get_subtags(tag), get_subtags(other)
    pairs = (first.script, second.script), (first.region, second.region)
    return get_language_code(tag) == get_language_code(other) and all(not all(p) or p[0] == p[1] for p in pairs)


def _read_best_pairs(run: Run) -> list[tuple[str, str]]:
    query = f"SELECT word, coalesce(best_target, '') FROM {ANSWERS} WHERE language = '' ORDER BY position LIMIT ?"
    return run.execute(query, [SAMPLE_SIZE]).fetchall()


def _is_swapped(run: Run, lexicon: InducedLexicon) -> bool:
    """Return whether the run's headwords and translations are found more often on the other side of `lexicon`."""
    pairs, sides = _read_best_pairs(run), (lexicon.sources, lexicon.targets)
    as_given, swapped = (
        sum((word in sources) + (target in targets) for word, target in pairs)
        for sources, targets in (sides, sides[::-1])
    )
    return swapped > as_given


def _sample_texts(run: Run, side: int) -> list[str]:
    """Return some of the run's segments in one language, or else its words."""
    segments = [texts for _, _, texts in islice(run.iter_segments(), SAMPLE_SIZE)]
    return [texts[side] for texts in segments or _read_best_pairs(run)]


def _is_same_language(texts: Sequence[str], corpus: Corpus) -> bool:
    """Texts in one language share their most frequent words, whatever their topics."""
    sample = fold_word(" ".join(texts))
    counts = Counter(re.findall(r"[^\s\d.,;:!?()\"“”«»]+", sample))
    old_words = [word for word, _ in counts.most_common(FREQUENT_WORD_COUNT)]
    new_words = [fold_word(word) for word in corpus.words.words[:FREQUENT_WORD_COUNT]]
    matches = (
        [word in corpus.words for word in old_words],
        [word in (sample if corpus.writing.is_unspaced else counts) for word in new_words],
    )
    return any(sum(is_shared) >= MIN_SHARED_WORD_FRACTION * len(is_shared) for is_shared in matches)
