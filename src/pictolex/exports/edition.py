"""The entries that one export holds, with their examples and illustrations."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pictolex.core.decision import BULK, CHECKED, REJECTED, SUGGESTED, Decision
from pictolex.core.entries import Candidate, Entry, Sense
from pictolex.corpus.language import Language
from pictolex.exports.selection import Selection, get_export_status, list_translations, reverse_entries
from pictolex.formats.downloads import Credit
from pictolex.formats.sheets import SEED
from pictolex.runs.gallery import TARGET, Gallery
from pictolex.runs.occurrences import Example, read_example
from pictolex.runs.run import Run, hash_sentence

STATUS_DESCRIPTIONS = {
    CHECKED: "Checked by a person.",
    SEED: "From the seed dictionary.",
    BULK: "Accepted by a threshold, unchecked.",
    SUGGESTED: "Unchecked.",
    REJECTED: "Rejected by a person.",
}


class Illustration(NamedTuple):
    jpeg: bytes
    credit: Credit

    @property
    def caption(self) -> str:
        return ", ".join(filter(None, [self.credit.author, self.credit.licence, self.credit.origin]))


class Edition:
    """`entries` and `languages` are in the export's direction, which is the opposite of the run's if `reverse`.

    The entries are in the run's order, unless they are reversed or `letters` gives an alphabet.
    `gloss_languages` has the language of the translations for each selected `Candidate.language`, and `languages[1]` is
    the first of those. A reversed edition has only one.
    """

    def __init__(
        self,
        run: Run,
        gallery: Gallery,
        selection: Selection,
        tags: Sequence[str],
        reverse: bool,
        letters: str | None,
    ) -> None:
        self.run, self.reverse, self._gallery = run, reverse, gallery
        source, *targets = map(Language, [tags[0], *dict.fromkeys(tags[1:])] if tags else ("", ""))
        self.run_languages = source, targets[0]
        by_key = dict(zip(run.gloss_languages, targets, strict=True))
        self.gloss_languages = {key: source if reverse else by_key[key] for key in selection.gloss_languages}
        self.first_key = selection.gloss_languages[0]
        self.languages = (by_key[self.first_key], source) if reverse else (source, by_key[self.first_key])
        self.alphabet = self.languages[0].alphabet(letters)
        self.omissions = Counter[str]()
        self.run_entries = {entry.word: entry for entry in selection.iter_entries(run, self.omissions)}
        entries = list(self.run_entries.values())
        self.entries = reverse_entries(entries, self.first_key) if reverse else entries
        if reverse or letters:
            self.entries.sort(key=lambda entry: self.alphabet.sort_key(entry.word))

    def iter_pairs(self) -> Iterator[tuple[Entry, Candidate]]:
        return ((entry, candidate) for entry in self.entries for candidate in list_translations(entry))

    def get_run_entry(self, entry: Entry, candidate: Candidate) -> Entry:
        """Return the run's entry that a pair comes from, which has its decision."""
        return self.run_entries[candidate.target] if self.reverse else entry

    @property
    def identity_tags(self) -> list[str]:
        """The tags from which identifiers derive, so that they do not depend on the choice of gloss languages."""
        return [language.tag for language in (self.languages if self.reverse else self.run_languages)]

    def get_decision(self, entry: Entry, candidate: Candidate) -> Decision:
        """Return the decision on the run's entry, in the pair's gloss language."""
        return self.get_run_entry(entry, candidate).decision.select_language(candidate.language)

    def list_examples(self, entry: Entry, candidate: Candidate, limit: int | None = None) -> list[Example]:
        examples = (self.read_example(entry, candidate, line) for line in candidate.lines[:limit])
        return list(filter(None, examples))

    def read_example(self, entry: Entry, candidate: Candidate, segment_id: int) -> Example | None:
        headword, target = (
            self.get_run_entry(entry, candidate).headword,
            entry.word if self.reverse else candidate.target,
        )
        example = read_example(self.run, headword, target, segment_id, candidate.language)
        return Example(example.target, example.source, example.reference) if example and self.reverse else example

    def is_chosen(self, entry: Entry, candidate: Candidate, segment_id: int) -> bool:
        """Return whether a reviewer chose the segment as an example."""
        choices = self.get_run_entry(entry, candidate).decision.examples.values()
        segment = self.run.get_segment(segment_id) if choices else None
        return bool(segment and any(by_digest.get(hash_sentence(segment[1][0])) for by_digest in choices))

    def find_illustration(self, entry: Entry, for_print: bool = True) -> Illustration | None:
        """Return the headword's first image, or else that of a translation which is more than a suggestion."""
        gallery = self._gallery
        reliable = [c for c in list_translations(entry) if get_export_status(c) != SUGGESTED]
        if self.reverse:
            groups = [] if self.first_key else [gallery.list_images(TARGET, entry.word)]
            groups += [gallery.list_entry_images(self.get_run_entry(entry, candidate).id) for candidate in reliable]
        else:
            groups = [gallery.list_entry_images(entry.id)]
            groups += [gallery.list_images(TARGET, c.target) for c in reliable if not c.language]
        for image in (image for images in groups for image in images):
            if jpeg := gallery.read_jpeg(image.id, for_print):
                return Illustration(jpeg, image.credit)
        return None


def describe_pair(run_entry: Entry, candidate: Candidate) -> str:
    """Say who vouches for a pair, and how often the text uses it."""
    status = get_export_status(candidate)
    sentences = [STATUS_DESCRIPTIONS[status]]
    if candidate.confidence is not None and status in (BULK, SUGGESTED):
        sentences.append(f"Confidence {candidate.confidence:.0%}.")
    if candidate.count and (total := run_entry.headword.count):
        sentences.append(f"Translated so in {min(candidate.count, total):,} of {total:,} occurrences.")
    return " ".join(sentences)


def describe_sense(edition: Edition, entry: Entry, glosses: Sequence[Candidate]) -> str:
    """Describe the first of `glosses` in each language, after its tag if the edition has several."""
    firsts = [sense.glosses[0] for sense in Sense("", list(glosses)).split_languages().values()]
    labels = {
        key: f"{language.tag}: " * (len(edition.gloss_languages) > 1)
        for key, language in edition.gloss_languages.items()
    }
    return " ".join(labels[gloss.language] + describe_pair(entry, gloss) for gloss in firsts)
