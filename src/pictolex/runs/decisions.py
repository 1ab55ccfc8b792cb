"""What a reviewer can do to entries, each as one step of the log, and what a method learns from it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from unicodedata import normalize

from pictolex.core.decision import BULK, CHECKED, NONE, OPEN, Decision
from pictolex.core.entries import Entry
from pictolex.core.errors import InputError, require_choice
from pictolex.core.feedback import Feedback, Pair
from pictolex.core.typed import one_line
from pictolex.formats.dictionaries import TRANSLATION_SEPARATOR
from pictolex.runs.actions import (
    ADD_ENTRY,
    ADD_FORM,
    ADD_PICTURE,
    ADD_TRANSLATION,
    CHOOSE_EXAMPLE,
    DEFINITION,
    DISTINGUISH,
    DROP_EXAMPLE,
    HOMOGRAPH,
    MERGE,
    MERGE_SENSE,
    MOVE_GLOSS,
    NOTE,
    PART_OF_SPEECH,
    REMOVE_FORM,
    REMOVE_PICTURE,
    RESPELL,
    SETTLE,
    VERDICTS,
    Action,
    diff_verdicts,
)
from pictolex.runs.gallery import store_picture
from pictolex.runs.history import record_step, resolve_author
from pictolex.runs.occurrences import build_example_action
from pictolex.runs.run import ANSWERS, Run
from pictolex.runs.schema import Prediction
from pictolex.runs.senses import SenseEditor, build_sense_actions, record_verdicts

# A threshold skips an entry for which a reviewer has accepted or rejected anything, or left a note.
BULK_CANDIDATES = f"""
FROM {ANSWERS} WHERE language = ? AND best_score >= ? AND NOT coalesce(has_notes, 0)
AND (state IS NULL OR (state = '{OPEN}' AND NOT (has_accepted OR has_rejected OR has_conflicts)))
"""
DEFAULT_BULK_CONFIDENCE = 0.5  # for a pair that was accepted by a threshold on scores


def split_translations(text: str) -> list[str]:
    """Split a correction at commas and semicolons."""
    return list(dict.fromkeys(filter(None, TRANSLATION_SEPARATOR.split(one_line(text)))))


def _choose_target(decision: Decision, target: str) -> Decision:
    """Accept `target` in place of an earlier choice. What a merged entry brought was no such choice."""
    is_added = decision.state == OPEN or decision.get_status(target) == CHECKED
    return decision.accept(target) if is_added else decision.accept_only([target])


def _correct_targets(decision: Decision, text: str) -> Decision:
    is_unchanged = text == ", ".join(decision.accepted)  # a translation may contain a comma
    return decision.accept_only(decision.accepted if is_unchanged else split_translations(text))


VERDICT_EDITS: dict[str, Callable[[Decision, str], Decision]] = {
    **{name: change for name, change in VERDICTS.items() if name != ADD_TRANSLATION},
    "choose": _choose_target,
    "correct": _correct_targets,
}
# Each takes the subject and the text.
STRUCTURE_EDITS: dict[str, Callable[[SenseEditor, str, str], list[Action]]] = {
    "add glosses": lambda editor, sense_key, text: editor.add_glosses(sense_key, split_translations(text)),
    "swap senses": SenseEditor.swap_senses,
    MOVE_GLOSS: SenseEditor.move_gloss,
    MERGE_SENSE: SenseEditor.merge_senses,
    HOMOGRAPH: SenseEditor.move_to_homograph,
}
ABSORB, MOVE_FORM = "absorb", "move"
EDITS = (
    *(*VERDICT_EDITS, NOTE, SETTLE, RESPELL, MERGE, ABSORB, DISTINGUISH, MOVE_FORM, REMOVE_PICTURE),
    *(*STRUCTURE_EDITS, PART_OF_SPEECH, DEFINITION, CHOOSE_EXAMPLE, DROP_EXAMPLE),
)


def edit_entry(
    run: Run, entry: Entry, edit: str, text: str = "", subject: str = "", author: str | None = None, language: str = ""
) -> int:
    """Record one of EDITS in one gloss `language`, and return the id of the entry that shows the result.

    `subject` is the form or gloss to move, a gloss of the sense that gets a part of speech or a definition, or else the
    key of the sense to edit.
    """
    edit, author = require_choice("The action", edit, EDITS), resolve_author(author)
    with run.transaction():
        result_id = entry.id
        if edit == MERGE:
            result_id = _find_other_entry(run, entry, text)
            actions = {entry.id: [Action(MERGE, str(result_id))]}
        elif edit == ABSORB:
            actions = {_find_other_entry(run, entry, text): [Action(MERGE, str(entry.id))]}
        elif edit == MOVE_FORM:
            actions = _move_form(run, entry, subject, _clean_headword(text))
        elif edit in STRUCTURE_EDITS:
            actions = {entry.id: STRUCTURE_EDITS[edit](SenseEditor(run, entry, language), subject, text)}
        else:
            actions = {entry.id: _build_actions(run, entry.select_language(language), edit, text, subject, author)}
        record_verdicts(run, actions, author)
    return result_id


def _build_actions(run: Run, entry: Entry, edit: str, text: str, subject: str, author: str) -> list[Action]:
    """Return the actions of an edit that concerns only `entry`, which has one gloss language."""
    decision = entry.decision
    if edit in ("choose", "accept", "reject") and not text:
        raise InputError("Choose a translation.")
    if edit in VERDICT_EDITS:
        return diff_verdicts(decision, VERDICT_EDITS[edit](decision, text), entry.language)
    if edit in (PART_OF_SPEECH, DEFINITION):
        return build_sense_actions(entry, edit, one_line(text), subject)
    if edit in (CHOOSE_EXAMPLE, DROP_EXAMPLE):
        return [build_example_action(run, entry, edit, subject, text)]
    if edit == DISTINGUISH:
        return [Action(DISTINGUISH, str(_find_other_entry(run, entry, text)))]
    if edit == NOTE and one_line(text) != decision.get_note(author):
        return [Action(NOTE, one_line(text))]
    if edit == SETTLE and decision.conflicts:
        return [Action(SETTLE, language=entry.language)]
    if edit == REMOVE_PICTURE and text in map(str, decision.pictures):
        return [Action(REMOVE_PICTURE, text)]
    if edit == RESPELL and (spelling := _clean_headword(text)) != entry.word:
        if (other_id := run.find_exact_id(spelling)) not in (None, entry.id):
            raise InputError(f"{run.get_word(other_id)} is a headword already. Merge the two, if they are one word.")
        return [Action(RESPELL, spelling)]
    return []


def _find_other_entry(run: Run, entry: Entry, word: str) -> int:
    if (other_id := run.find_id(one_line(word))) is None or other_id == entry.id:
        raise InputError(f"There is no headword {word!r} other than {entry.word}.")
    return other_id


def add_entry(run: Run, word: str, author: str | None = None) -> int:
    """Return the id of the entry that has or had the spelling `word`, which is added if there is none."""
    with run.transaction():
        if (entry_id := run.find_exact_id(word := _clean_headword(word))) is None:
            entry_id = create_entry(run, word)
            record_step(run, {entry_id: [Action(ADD_ENTRY)]}, author)
    return entry_id


def add_picture(run: Run, entry: Entry, content: bytes, credit: str = "", author: str | None = None) -> int:
    """Make the image file `content` the entry's first picture, and return the entry's id."""
    with run.transaction():
        picture_id = store_picture(run, content, one_line(credit))
        record_step(run, {entry.id: [Action(ADD_PICTURE, str(picture_id))]}, author)
    return entry.id


def _clean_headword(text: str) -> str:
    if not (headword := normalize("NFC", one_line(text))):
        raise InputError("Type a headword.")
    return headword


def _move_form(run: Run, entry: Entry, form: str, headword: str) -> dict[int, list[Action]]:
    """Move `form` to `headword`, which may be new. If that was merged into `entry`, the merge ends instead."""
    if form not in entry.headword.forms:
        raise InputError(f"{form} is not a form of {entry.word}.")
    for child_id in run.list_descendants(entry.id):
        if run.get_word(child_id) == headword != entry.word:
            return {child_id: [Action(MERGE)]}
    if (other_id := run.find_exact_id(headword) or create_entry(run, headword)) == entry.id:
        raise InputError(f"{headword} is, or was, the spelling of {entry.word}. Type another headword for {form}.")
    return {entry.id: [Action(REMOVE_FORM, form)], other_id: [Action(ADD_FORM, form)]}


def create_entry(run: Run, word: str) -> int:
    """Return the id of a hidden entry that has this spelling, or else of a new one at the end of the list."""
    query = """
        SELECT id FROM entries LEFT JOIN decisions USING (id) WHERE first_spelling = ?1 AND base_spelling = ?1
        AND merged_into IS NULL AND id NOT IN (SELECT id FROM listing)
    """
    return run.query_value(query, word) or insert_entry(
        run, word, run.query_value("SELECT coalesce(max(position) + 1, 0) FROM entries")
    )


def insert_entry(run: Run, word: str, position: int) -> int:
    """If another entry first had this spelling, a suffix keeps the identifiers of the two apart."""
    query = "INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?)"
    first_spelling, attempt = word, 1
    while not (cursor := run.execute(query, (first_spelling, word, position))).rowcount:
        first_spelling = f"{word}#{(attempt := attempt + 1)}"
    assert cursor.lastrowid is not None
    return cursor.lastrowid


def record_pairs(
    run: Run, accepted: Sequence[Pair], rejected: Sequence[Pair], author: str | None = None, language: str = ""
) -> int:
    """Accept some pairs and reject others, as one step. Return the number of entries that changed."""
    decisions: dict[int, Decision] = {}
    new_ids: dict[str, int] = {}

    def get_decision(entry_id: int) -> Decision:
        return run.get_decision(entry_id).select_language(language)

    with run.transaction():
        for change, pairs in ((Decision.accept, accepted), (Decision.reject, rejected)):
            for word, target in pairs:
                if not (one_line(word) and one_line(target)):
                    raise InputError("A pair lacks its word or its translation.")
                entry_id = run.find_id(word) or run.find_id(word := one_line(word)) or new_ids.get(word)
                if entry_id is None:
                    entry_id = new_ids[word] = create_entry(run, word)
                # A candidate keeps its control characters, and a typed translation has none.
                if one_line(target) != target and target not in _list_predicted_targets(run, entry_id):
                    target = one_line(target)
                spelling = run.match_candidate(entry_id, target, language) if pairs is rejected else target
                decisions[entry_id] = change(decisions.get(entry_id) or get_decision(entry_id), spelling)
        actions = {key: diff_verdicts(get_decision(key), after, language) for key, after in decisions.items()}
        record_verdicts(run, actions, author)
    return sum(map(bool, actions.values()))


def _list_predicted_targets(run: Run, entry_id: int) -> list[str]:
    return [candidate.target for candidate in run.get_prediction(entry_id).candidates]


def count_bulk_candidates(run: Run, threshold: float, language: str = "") -> int:
    return run.query_value(f"SELECT count(*) {BULK_CANDIDATES}", language, threshold)


def accept_in_bulk(run: Run, threshold: float, author: str | None = None, language: str = "") -> int:
    """Accept the first candidate of each unreviewed entry whose confidence, or else score, reaches `threshold`."""
    with run.transaction():
        rows = run.execute(f"SELECT id, best_target {BULK_CANDIDATES} ORDER BY id", [language, threshold])
        actions = {entry_id: [Action(BULK, target, language=language)] for entry_id, target in rows}
        record_step(run, actions, author)
    return len(actions)


def build_feedback(run: Run) -> Feedback:
    """Return the decisions by spelling, as a method learns from them."""
    headwords: dict[str, str] = {}
    decided: list[tuple[list[str], Prediction, Decision]] = []
    for entry_id, decision in run.read_decisions().items():
        # Images and vectors know an entry by its base spelling, and text by its lemma or its respelling.
        base_spelling, prediction = run.get_base_spelling(entry_id), run.get_prediction(entry_id)
        spellings = list(dict.fromkeys(filter(None, (decision.spelling, prediction.headword.text, base_spelling))))
        if decision.merged_into:
            root_id = run.list_ancestors(entry_id)[-1]
            headword = run.get_decision(root_id).spelling or run.get_prediction(root_id).headword.text
            headwords |= {spelling: headword for spelling in spellings if spelling != headword}
            continue
        headwords |= dict.fromkeys([*(spellings[1:] if decision.spelling else ()), *decision.added_forms], spellings[0])
        decided.append((spellings, prediction, decision))
    by_language = {language: _collect_verdicts(decided, language) for language in run.gloss_languages}
    return replace(by_language.pop(""), headwords=headwords, by_language=by_language)


def _collect_verdicts(decided: Sequence[tuple[list[str], Prediction, Decision]], language: str) -> Feedback:
    """`decided` has each entry's spellings, prediction and decision."""
    accepted, rejected, bulk, untranslatable = [], [], {}, []
    for spellings, prediction, combined in decided:
        decision = combined.select_language(language)
        confidences = {c.target: c.confidence for c in prediction.candidates if c.language == language}
        for spelling in spellings:
            rejected += [(spelling, target) for target in decision.rejected]
            if decision.state == NONE:
                untranslatable.append(spelling)
            elif decision.state != BULK:
                accepted += [(spelling, target) for target in decision.accepted]
            else:
                for target in decision.accepted:
                    confidence = confidences.get(target)
                    bulk[spelling, target] = DEFAULT_BULK_CONFIDENCE if confidence is None else confidence
    return Feedback(accepted, rejected, bulk, untranslatable)
