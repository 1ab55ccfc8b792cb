// Keys and buttons.

import { openPictureDialog, openWordDialog } from "./additions.js";
import { enqueueViewChange, hasSeen, restartReadingTimer } from "./attention.js";
import { checkSample, openBulk } from "./bulk.js";
import { accept, applyEdit, keep, noTranslation, reject, toggleExample, typeDigit, undo } from "./deciding.js";
import { closeEditor, isEditing, openEditor, restoreDraft } from "./editor.js";
import { $, showWarning } from "./elements.js";
import { loadSegments } from "./examples.js";
import { reinduce, resumeJobs } from "./jobs.js";
import { updateViewState, viewState } from "./view_state.js";
import { arrange, choose, getChosenCandidate, go, list, loadList, now, search, switchLanguage } from "./session.js";

const TYPING_MILLISECONDS = 150; // the pause after which a search begins
const DOUBLE_CLICK_MILLISECONDS = 300; // the system's own interval would also swallow a quick reviewer's clicks

function closeAll() {
  closeEditor();
  $("dialog[open]")?.close();
  document.activeElement.blur();
}

function getNextOption(name) {
  const values = [...$(`#${name}`).options].filter((option) => !option.hidden).map((option) => option.value);
  return values[(values.indexOf(viewState[name]) + 1) % values.length];
}

function showTab(tab) {
  updateViewState({ tab });
  choose(now.choice);
  restartReadingTimer();
}

// On a small screen the list takes the word's place.
function showList(isShown) {
  document.body.classList.toggle("listing", isShown);
  list.select(list.at);
  restartReadingTimer();
}

const ACTIONS = {
  next: () => enqueueViewChange(() => go(list.at + 1)),
  previous: () => enqueueViewChange(() => go(list.at - 1)),
  down: () => choose(now.choice + 1),
  up: () => choose(now.choice - 1),
  accept,
  keep,
  reject,
  none: noTranslation,
  edit: (button) => hasSeen() && applyEdit(button.dataset),
  type: ({ dataset }) => openEditor(dataset.edit, { subject: dataset.subject, language: dataset.language }),
  toggleExample,
  addWord: openWordDialog,
  addPicture: openPictureDialog,
  tab: (button) => showTab(button.dataset.tab),
  senses: () => showTab(viewState.tab === "senses" ? "candidates" : "senses"),
  occurrences: () => showTab(viewState.tab === "occurrences" ? "candidates" : "occurrences"),
  language: (button) => switchLanguage(button?.dataset.language ?? getNextOption("language")),
  undo,
  correct: () => openEditor("correct"),
  note: () => openEditor("note"),
  respell: () => openEditor("respell"),
  merge: () => openEditor("merge"),
  move: (button) => openEditor("move", { subject: button.dataset.form }),
  define: () => getChosenCandidate() && openEditor("definition", { subject: getChosenCandidate().target }),
  segments: (button) => loadSegments(button, now.word, getChosenCandidate()),
  cancel: closeAll,
  search: () => {
    showList(true);
    $("#search").focus();
    $("#search").select();
  },
  filter: () => arrange({ state: getNextOption("state") }),
  order: () => arrange({ order: getNextOption("order") }),
  list: () => showList(!document.body.classList.contains("listing")),
  bulk: () => now.summary && openBulk(),
  sample: checkSample,
  reinduce,
  export: () => $("#export").showModal(),
  help: () => $("#help").showModal(),
  dismiss: (button) => (button.closest(".notice").hidden = true),
};
const KEYS = {
  ArrowRight: "next", j: "next", ArrowLeft: "previous", k: "previous", ArrowDown: "down", ArrowUp: "up",
  Enter: "accept", a: "accept", " ": "keep", x: "reject", r: "reject", c: "correct", n: "note", u: "undo",
  d: "define", h: "respell", m: "merge", "/": "search", f: "filter", s: "order", b: "bulk", i: "reinduce", e: "export", "?": "help",
  v: "senses", o: "occurrences", w: "addWord", p: "addPicture", l: "language",
};
const CANDIDATE_ACTIONS = ["accept", "keep", "reject", "none", "define"]; // which need the candidates on the screen
// A key that is held down, or a double click, does these again. It does anything else once.
const REPEATABLE = ["next", "previous", "down", "up", "segments"];
const WHILE_EDITING = ["cancel", "dismiss"];

// With a keyboard in another script, the key's place stands for its Latin letter.
function keyOf({ key, code }) {
  if (key.length > 1) return key;
  const position = code.match(/^(?:Key|Digit)(.)$/)?.[1];
  return (position && (key > "~" || code.startsWith("Digit")) && !(key in KEYS) ? position : key).toLowerCase();
}

let typing = 0;

function searchNow() {
  clearTimeout(typing);
  search($("#search").value.trim());
}

function leaveSearch(event) {
  event.preventDefault();
  if (event.key === "Escape") event.target.value = "";
  event.target.blur();
  showList(false);
  searchNow();
}

document.addEventListener("keydown", (event) => {
  const { target } = event;
  if (event.isComposing || !event.key) return;
  if (target.id === "search" && ["Enter", "Escape", "ArrowDown"].includes(event.key)) return leaveSearch(event);
  if (event.key === "Escape") return closeAll();
  if ($("dialog[open]") || target.matches("input, select")) return;
  if (isEditing()) return target.closest("#editor") || $("#text").focus();
  const key = keyOf(event);
  if (target.matches("button, summary") && ["Enter", " "].includes(key)) return;
  const withControl = event.ctrlKey || event.metaKey;
  const action = withControl ? key === "z" && !event.shiftKey && "undo" : !event.altKey && KEYS[key];
  const isDigit = /^\d$/.test(key) && !withControl && !event.altKey;
  if (!action && !isDigit) return;
  event.preventDefault();
  if (event.repeat && !REPEATABLE.includes(action)) return;
  if ((isDigit || CANDIDATE_ACTIONS.includes(action)) && $("#candidates").hidden) showWarning("Not taken: the candidates are not in view.");
  else if (isDigit) typeDigit(key);
  else ACTIONS[action]();
});

// A button that was clicked must not keep the focus, or Enter would press it again.
document.addEventListener("mousedown", (event) => event.target.closest("button, summary") && event.preventDefault());
let lastClickTime = -Infinity;
document.addEventListener("click", ({ target, detail: clicks, timeStamp }) => {
  const isDoubleClick = clicks > 1 && timeStamp - lastClickTime < DOUBLE_CLICK_MILLISECONDS;
  lastClickTime = timeStamp;
  const [item, button] = [target.closest("#candidates li"), target.closest("[data-do]")];
  const action = button?.dataset.do;
  if ((isDoubleClick && !REPEATABLE.includes(action)) || (isEditing() && !WHILE_EDITING.includes(action))) return;
  if (item) choose(Number(item.dataset.at));
  ACTIONS[action]?.(button);
});
$("#panels").addEventListener("change", ({ target: select }) => {
  select.blur();
  if (select.id === "example-target") choose(Number(select.value));
  else applyEdit({ ...select.dataset, text: select.value });
});
document.addEventListener("submit", (event) => event.preventDefault());
// Chromium sends "close" with its next frame, which on a busy machine comes late enough to refuse a timely key.
for (const dialog of document.querySelectorAll("dialog")) {
  new MutationObserver(() => {
    if (dialog.open) return;
    if (dialog.contains(document.activeElement)) document.activeElement.blur();
    restartReadingTimer();
  }).observe(dialog, { attributeFilter: ["open"] });
}
$("#search").addEventListener("input", () => {
  clearTimeout(typing);
  typing = setTimeout(searchNow, TYPING_MILLISECONDS);
});
for (const select of [$("#state"), $("#order"), $("#language")]) {
  select.addEventListener("change", () => {
    select.blur();
    if (select.id === "language") switchLanguage(select.value);
    else arrange({ [select.id]: select.value });
  });
}

$("#search").value = viewState.search;
enqueueViewChange(() => loadList(viewState.word, true)).then((isLoaded) => isLoaded && (restoreDraft(), resumeJobs()));
