"""What reviewers decided about one entry."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

# An entry is in one of the first four states, and a translation in one of the last four.
OPEN, NONE, CHECKED, BULK, REJECTED, SUGGESTED = "open", "no translation", "checked", "bulk", "rejected", "suggested"
NOTE_SEPARATOR = " | "
# The fields of a decision that each gloss language has for itself. The others are about the entry as a whole.
VERDICT_FIELDS = ("state", "accepted", "rejected", "author", "time", "verdict_authors", "conflicts")
LANGUAGE_FIELDS = (*VERDICT_FIELDS, "definitions", "gloss_senses")


class Conflict(NamedTuple):
    """A verdict that another one overrode: CHECKED or REJECTED for `target`, or NONE with an empty `target`."""

    author: str
    status: str
    target: str


@dataclass(frozen=True)
class Decision:
    """The result of an entry's log. BULK means accepted by a threshold, without being read.

    An OPEN entry has `accepted` translations if a checked entry was merged into it, or a sense was added to it.
    `author` and `time` (ISO 8601, UTC) are those of the last verdict, and are empty where they were not recorded.

    The LANGUAGE_FIELDS are those of the first gloss language. `select_language` gives those of another.
    """

    state: str = OPEN
    accepted: tuple[str, ...] = ()
    rejected: tuple[str, ...] = ()
    notes: Mapping[str, str] = field(default_factory=dict)  # by author
    spellings: tuple[str, ...] = ()  # each respelling of the headword, the current one last
    merged_into: int | None = None  # an entry id
    added_forms: tuple[str, ...] = ()
    removed_forms: tuple[str, ...] = ()
    is_added: bool = False  # by a reviewer, so it is listed even without a prediction
    distinct_ids: tuple[int, ...] = ()  # the entries of which it is no duplicate
    pictures: tuple[int, ...] = ()  # the ids of those that reviewers added, the latest first
    parts_of_speech: Mapping[str, str] = field(default_factory=dict)  # by sense key
    definitions: Mapping[str, str] = field(default_factory=dict)  # by sense key
    homographs: Mapping[str, int] = field(default_factory=dict)  # by sense key
    examples: Mapping[str, Mapping[str, bool]] = field(default_factory=dict)  # by sense key and digest: is it chosen?
    gloss_senses: Mapping[str, str] = field(default_factory=dict)  # the sense key of each gloss that was moved
    merged_senses: Mapping[str, str] = field(default_factory=dict)  # the remaining sense's key, by the merged one's
    sense_order: tuple[str, ...] = ()  # sense keys
    author: str = field(default="", compare=False)
    time: str = field(default="", compare=False)
    verdict_authors: Mapping[str, str] = field(default_factory=dict, compare=False)  # by accepted or rejected target
    conflicts: tuple[Conflict, ...] = field(default=(), compare=False)
    by_language: Mapping[str, Decision] = field(default_factory=dict)  # the LANGUAGE_FIELDS of the further languages

    def copy_with(self, **changes: object) -> Self:
        """`dataclasses.replace` without its loop over the fields, which would take half the time of a bulk step."""
        copied = object.__new__(type(self))
        vars(copied).update(vars(self), **changes)
        return copied

    def select_language(self, language: str) -> Self:
        """Return the decision as it would be if `language` were the only gloss language."""
        if self is UNDECIDED or not (language or self.by_language):
            return self
        verdicts = self.by_language.get(language, UNDECIDED) if language else self
        return self.copy_with(by_language={}, **{name: getattr(verdicts, name) for name in LANGUAGE_FIELDS})

    @property
    def note(self) -> str:
        """All the reviewers' notes as one text."""
        return join_notes(*self.notes.values())

    @property
    def spelling(self) -> str:
        """The reviewers' spelling of the headword, or an empty string."""
        return self.spellings[-1] if self.spellings else ""

    @property
    def has_sense_edits(self) -> bool:
        fields = self.parts_of_speech, self.definitions, self.homographs, self.examples, self.merged_senses
        return any(fields) or bool(self.sense_order)

    def get_status(self, target: str) -> str:
        if target in self.accepted:
            return BULK if self.state == BULK else CHECKED
        return REJECTED if target in self.rejected else SUGGESTED

    def list_targets(self, predicted: Sequence[str], key: Callable[[str], str]) -> list[str]:
        """Return the `predicted` targets in the reviewers' spelling, then the decided targets that they lack.

        `key` returns one value for all the ways to type one target.
        """
        targets, decided = list(predicted), (*self.accepted, *self.rejected)
        for target in decided:
            if target in targets:
                continue
            # Rejecting "hund" says nothing of "Hund", but accepting "Hund" is how "hund" is corrected.
            others = enumerate(targets if target in self.accepted else ())
            if indices := [index for index, other in others if other not in decided and key(other) == key(target)]:
                targets[indices[0]] = target
            else:
                targets.append(target)
        return targets

    def accept(self, target: str) -> Self:
        # A reviewer's choice replaces a threshold's, which would otherwise count as checked too.
        accepted = _add(() if self.state == BULK else self.accepted, target)
        return replace(self, state=CHECKED, accepted=accepted, rejected=_remove(self.rejected, target))

    def add_translation(self, target: str) -> Self:
        """Accept `target` without any verdict on the entry's suggestions, which stay to be read."""
        return replace(self.accept(target), state=OPEN if self.state in (OPEN, BULK) else CHECKED)

    def accept_only(self, targets: Iterable[str]) -> Self:
        """Replace the accepted translations with `targets`."""
        decision = self.reopen()
        for target in targets:
            decision = decision.accept(target)
        return decision

    def accept_in_bulk(self, target: str) -> Self:
        """A threshold never overrides a reviewer."""
        if self.state == NONE or (self.accepted and self.state != BULK) or target in self.rejected:
            return self
        return self.copy_with(state=BULK, accepted=_add(self.accepted, target))

    def reject(self, target: str) -> Self:
        return replace(self.clear(target), rejected=_add(self.rejected, target))

    def clear(self, target: str) -> Self:
        accepted = _remove(self.accepted, target)
        state = self.state if accepted or self.state == NONE else OPEN
        return replace(self, state=state, accepted=accepted, rejected=_remove(self.rejected, target))

    def mark_untranslatable(self) -> Self:
        return replace(self, state=NONE, accepted=())

    def reopen(self) -> Self:
        return replace(self, state=OPEN, accepted=())

    def get_note(self, author: str) -> str:
        """Return the note that `author` may edit, which includes any anonymous one."""
        return join_notes(self.notes.get("", ""), self.notes.get(author, ""))

    def set_note(self, author: str, text: str) -> Self:
        """Replace the note of `get_note`. An empty `text` deletes it."""
        notes = {**self.notes, "": "", author: text}
        return replace(self, notes={name: note for name, note in notes.items() if note})

    def respell(self, spelling: str) -> Self:
        return replace(self, spellings=(*_remove(self.spellings, spelling), spelling))

    def add_form(self, form: str) -> Self:
        return replace(self, added_forms=_add(self.added_forms, form), removed_forms=_remove(self.removed_forms, form))

    def remove_form(self, form: str) -> Self:
        return replace(self, added_forms=_remove(self.added_forms, form), removed_forms=_add(self.removed_forms, form))

    def add_picture(self, picture_id: int) -> Self:
        return replace(self, pictures=(picture_id, *_remove(self.pictures, picture_id)))

    def remove_picture(self, picture_id: int) -> Self:
        return replace(self, pictures=_remove(self.pictures, picture_id))

    def resolve_sense_key(self, sense_key: str) -> str:
        return self.merged_senses.get(sense_key, sense_key)

    def merge_sense(self, sense_key: str, remaining_key: str) -> Self:
        """`merged_senses` maps each key straight to a remaining sense, so it has no chains and no cycles."""
        source, destination = map(self.resolve_sense_key, (sense_key, remaining_key))
        if source == destination:
            return self
        merged = {key: destination if value == source else value for key, value in self.merged_senses.items()}
        examples = {**self.examples.get(source, {}), **self.examples.get(destination, {})}
        return replace(
            self, merged_senses=merged | {source: destination}, examples={**self.examples, destination: examples}
        )

    def set_example(self, sense_key: str, digest: str, is_chosen: bool) -> Self:
        examples = {**self.examples.get(sense_key, {}), digest: is_chosen}
        return replace(self, examples={**self.examples, sense_key: examples})

    def merge_edits(self, merged: Decision) -> Self:
        """Add all but the verdicts of an entry that is merged into this one. Where the two differ, this one stands."""
        decision = self
        for form in merged.added_forms:
            decision = decision.add_form(form)
        for form in merged.removed_forms:
            decision = decision if form in decision.added_forms else decision.remove_form(form)
        for sense_key, remaining_key in merged.merged_senses.items():
            decision = decision.merge_sense(sense_key, remaining_key)
        notes = {author: join_notes(self.notes.get(author, ""), note) for author, note in merged.notes.items()}
        examples = {key: {**choices, **self.examples.get(key, {})} for key, choices in merged.examples.items()}
        return replace(
            decision,
            notes={**self.notes, **notes},
            pictures=tuple(dict.fromkeys((*self.pictures, *merged.pictures))),
            parts_of_speech={**merged.parts_of_speech, **self.parts_of_speech},
            definitions={**merged.definitions, **self.definitions},
            examples={**decision.examples, **examples},
            gloss_senses={**merged.gloss_senses, **self.gloss_senses},
        )


UNDECIDED = Decision()


def join_notes(*notes: str) -> str:
    return NOTE_SEPARATOR.join(dict.fromkeys(filter(None, notes)))


def _add(words: tuple[str, ...], word: str) -> tuple[str, ...]:
    return words if word in words else (*words, word)


def _remove[Item](items: tuple[Item, ...], item: Item) -> tuple[Item, ...]:
    return tuple(other for other in items if other != item)


def combine_languages(decisions: Mapping[str, Decision]) -> Decision:
    """Return the decision whose `select_language` gives `decisions`, which are by gloss language."""
    further = {
        language: Decision(**{name: getattr(decision, name) for name in LANGUAGE_FIELDS})
        for language, decision in decisions.items()
        if language
    }
    by_language = {key: value for key, value in further.items() if value != UNDECIDED or value.conflicts}
    return replace(decisions[""], by_language=by_language) if by_language else decisions[""]
