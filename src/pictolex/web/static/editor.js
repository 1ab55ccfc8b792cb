// The box for typing. It takes the keyboard at once, but saves only to a word that the reviewer has seen beside it.

import { enqueueViewChange, hasSeen } from "./attention.js";
import { decide } from "./deciding.js";
import { $, isolated } from "./elements.js";
import { createTagLabel } from "./languages.js";
import { now } from "./session.js";
import { enqueue } from "./queue.js";

function findDefinition(word, { subject, language = word.language }) {
  const isSubject = (gloss) => gloss.target === subject && gloss.language === language;
  return word.candidates.find(isSubject)?.definition ?? word.homographs.flat().find(({ glosses }) => glosses.some(isSubject))?.definitions[language] ?? "";
}

const KINDS = {
  correct: { label: ["Translations of ", ", between commas"], start: (word) => word.accepted.join(", ") },
  note: { label: ["Note on ", ""], start: (word) => word.ownNote },
  respell: { label: ["Spell ", " as"], start: (word) => word.word },
  merge: { label: ["Merge ", " into the headword"], start: () => "" },
  move: { label: ["Move the form ", " to the headword"], start: () => "" },
  definition: { label: ["Definition of the sense ", ""], start: findDefinition },
  "add glosses": { label: ["New glosses of ", ", between commas"], start: () => "", hasKeySubject: true },
};
const DRAFT_KEY = `pictolex-draft-${document.body.dataset.run}`;

const box = $("#text");
let editing = null; // its kind, its subject and language as in a request, and the word once that is known

export const isEditing = () => editing !== null;

export async function openEditor(kind, { subject = "", language, text: draft = "" } = {}) {
  if (editing || !$("#word h2")?.checkVisibility()) return;
  const edit = (editing = { kind, subject, language, word: null });
  $("#editor").hidden = false;
  $("#editor label").textContent = "Waiting for the word…";
  $("aside").inert = true;
  box.value = draft;
  box.focus();
  await enqueue(() => editing === edit && now.word && begin(edit, now.word));
  if (editing === edit && !edit.word) $("#editor label").textContent = "The word did not come up, so this cannot be saved.";
}

function begin(edit, word) {
  const { label, start, hasKeySubject } = KINDS[edit.kind];
  edit.word = word;
  const name = isolated((!hasKeySubject && edit.subject) || word.word);
  $("#editor label").replaceChildren(createTagLabel(edit.language ?? word.language) || "", label[0], name, label[1]);
  if (!box.value) {
    box.value = start(word, edit);
    if (edit.kind === "correct") box.select();
  } else if (edit.kind === "note" && !box.value.includes(word.ownNote)) {
    box.value = `${word.ownNote} | ${box.value}`; // what was typed before the note could be read does not replace it
  }
}

// Typed text survives a reload, unless the browser is set to store nothing.
function storeDraft(draft) {
  try {
    sessionStorage.setItem(DRAFT_KEY, JSON.stringify(draft));
  } catch {}
}

export function restoreDraft() {
  try {
    const draft = JSON.parse(sessionStorage.getItem(DRAFT_KEY));
    if (draft && draft.entryId === now.word?.id) openEditor(draft.kind, draft);
  } catch {}
}

box.addEventListener("input", () => editing?.word && storeDraft({ ...editing, word: null, entryId: editing.word.id, text: box.value }));

export function closeEditor() {
  storeDraft(null);
  editing = null;
  $("#editor").hidden = true;
  $("aside").inert = false;
}

$("#editor").addEventListener("submit", async () => {
  const edit = editing;
  if (!edit?.word || !hasSeen()) return;
  const { kind, subject, language, word } = edit;
  const text = box.value.trim();
  box.readOnly = true;
  await enqueueViewChange(async () => {
    try {
      await decide(word, kind, text, { subject, language, onward: kind === "correct" && text !== "" });
    } catch (error) {
      // What was typed stays. If the word has changed, it is now on the screen, and saving again is a choice.
      if (editing === edit && error.answer?.word) begin(edit, error.answer.word);
      throw error;
    }
    if (editing === edit) closeEditor();
    box.blur();
  });
  box.readOnly = false;
});
