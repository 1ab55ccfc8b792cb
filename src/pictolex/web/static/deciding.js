// Decisions, and their undo. Nothing shows as decided before the server has saved it.

import { enqueueViewChange, hasSeen, restartReadingTimer } from "./attention.js";
import { $, showError, plural, showStatus, formatStep, showWarning, sleep, when } from "./elements.js";
import { viewState } from "./view_state.js";
import { get, post } from "./server.js";
import { choose, getChosenCandidate, clearPrefetched, drawSummary, go, list, loadList, now, reloadList, show, unsaved } from "./session.js";
import { backgroundSaves, enqueue, saveInBackground } from "./queue.js";

const NUMBER_MILLISECONDS = 800; // on one word, digits that follow each other sooner are one number
const MAX_DIGIT_CANDIDATES = 9;
const IN_PLACE_EDITS = ["part of speech", "choose example", "drop example"]; // which move no other control
const RETRY_MILLISECONDS = 1000;

const steps = []; // those made in this window, for undo
const refusals = []; // of background saves, until they are shown
let undoLimit = null; // a step that could not be undone, so that the next undo takes an earlier one

function showSaved(answer) {
  if (!refusals.length) showError("");
  drawSummary(answer.summary);
  if (answer.step) steps.push(answer.step.id);
  showStatus(...(answer.step ? ["Saved. ", ...formatStep(answer.step)] : ["That is as it was."]));
}

// `send` makes the request, once the earlier decisions are saved.
export async function save(send) {
  await backgroundSaves;
  showStatus("Saving…");
  const answer = await send().catch((error) => {
    throw Object.assign(error, { message: `Not saved. ${error.message}` });
  });
  showSaved(answer);
  return answer;
}

const buildRequest = ({ word, revision }, action, text = "", subject = "", language = null) => ({ word, revision, action, text, subject, language });

// `seen` is the word as the reviewer saw it. If it has changed since, the server refuses, and the page shows how.
export async function decide(seen, action, text = "", { subject, language, onward = false } = {}) {
  const { word } = await save(() => post("decide", buildRequest(seen, action, text, subject, language))).catch(async (error) => {
    if (error.answer?.word) await showChanged(error.answer.word);
    restartReadingTimer();
    throw error;
  });
  if (["respell", "merge", "absorb", "move"].includes(action)) return loadList(word.word, true);
  list.update(word);
  if (onward && list.at + 1 >= list.ids.length) {
    $("#status").append(". That was the last word.");
    if (viewState.state === "sample" && !viewState.search) document.dispatchEvent(new Event("sample-end"));
  }
  const left = now.word;
  try {
    if (onward) await go(list.at + 1);
  } finally {
    if (now.word === left) show(word); // a word that is being left is not worth drawing again
  }
}

// The next word appears at once, while this one is saved in the background.
function decideAndAdvance(action, text) {
  enqueueViewChange(() => {
    const seen = now.word;
    if (list.at + 1 >= list.ids.length) return decide(seen, action, text, { onward: true });
    unsaved.count += 1;
    showStatus("Saving…");
    saveInBackground(() => saveWithRetries(seen, action, text).finally(() => (unsaved.count -= 1)));
    return go(list.at + 1);
  });
}

async function saveWithRetries(seen, action, text) {
  for (let isRetry = false; ; isRetry = true) {
    try {
      const answer = await post("decide", buildRequest(seen, action, text));
      showSaved(answer);
      return list.update(answer.word);
    } catch (error) {
      const current = error.answer?.word;
      const isApplied = action === "none" ? current?.state === "no translation" : current?.accepted.includes(text);
      if (isRetry && isApplied) return showError(""), list.update(current); // only the earlier response was lost
      if (error.answer) return reportRefusal(seen, text, error);
      showError(`${plural(unsaved.count, "decision")} not saved yet. Keep this page open while it tries again. ${error.message}`);
      await sleep(RETRY_MILLISECONDS);
    }
  }
}

// Once the remaining saves are done, the page returns to the first word that was refused.
function reportRefusal(seen, target, error) {
  refusals.push(error.answer.word ? error.message : `${seen.word}: ${error.message}`);
  if (refusals.length > 1) return;
  enqueueViewChange(async () => {
    await backgroundSaves;
    const message = `Not saved. ${refusals.splice(0).join(" ")}`;
    await showChanged(error.answer.word ?? seen);
    choose(now.word?.candidates.findIndex((candidate) => candidate.target === target) ?? 0);
    showError(message);
  });
}

addEventListener("beforeunload", (event) => unsaved.count && event.preventDefault());

async function showChanged(word) {
  clearPrefetched();
  const at = word.edition === list.edition ? list.ids.indexOf(word.id) : -1;
  if (at < 0) return loadList(word.word, true);
  list.select(at);
  show(word);
}

// The word cannot change between a key and its turn, since no key is taken while another word is on its way.
const decideHere = (step) => enqueue(() => step(now.word));
const statusOf = (word, target) => word.candidates.find((candidate) => candidate.target === target)?.status;

export function accept() {
  if (getChosenCandidate() && hasSeen()) decideAndAdvance(now.isGathering ? "accept" : "choose", getChosenCandidate().target);
}

export function keep() {
  if (!getChosenCandidate() || !hasSeen()) return;
  const { target } = getChosenCandidate();
  now.isGathering = true;
  decideHere((word) => decide(word, statusOf(word, target) === "checked" ? "clear" : "accept", target));
}

export function reject() {
  if (!getChosenCandidate() || !hasSeen()) return;
  const { target, status } = getChosenCandidate();
  decideHere((word) => decide(word, status === "rejected" ? "clear" : "reject", target));
  if (status !== "rejected") choose(now.choice + 1);
}

export function noTranslation() {
  if (!hasSeen()) return;
  if (now.word.state === "no translation") decideHere((word) => decide(word, "reopen"));
  else decideAndAdvance("none");
}

// For a control that names its own edit, on the word that is on the screen.
export function applyEdit({ edit, text, subject, language }) {
  const { id } = now.word;
  (IN_PLACE_EDITS.includes(edit) ? enqueue : enqueueViewChange)(() => {
    if (now.word?.id !== id) return showWarning("Not taken: another word came up first.");
    return decide(now.word, edit, text, { subject, language }).catch((error) => {
      if (now.word) show(now.word); // a menu must not keep showing a choice that was not saved
      throw error;
    });
  });
}

export function toggleExample({ dataset, ariaPressed }) {
  applyEdit({ edit: ariaPressed === "true" ? "drop example" : "choose example", text: dataset.segment, subject: getChosenCandidate().senseKey });
}

let typed = { digits: "", time: -Infinity, entryId: null };

// A digit accepts its candidate at once, and 0 means no translation. Among ten or more, digits only choose one.
export function typeDigit(digit) {
  const time = performance.now();
  const count = now.word?.candidates.length ?? 0;
  const isContinued = count > MAX_DIGIT_CANDIDATES && now.word.id === typed.entryId && time - typed.time < NUMBER_MILLISECONDS;
  const digits = (isContinued ? typed.digits : "") + digit;
  typed = { digits, time, entryId: now.word?.id };
  if (digits === "0") noTranslation();
  else if (count > MAX_DIGIT_CANDIDATES) choose(Number(digits) - 1);
  else if (Number(digit) > count) showWarning(`Not taken: there is no candidate ${digit}.`);
  else if (hasSeen()) {
    choose(Number(digit) - 1);
    accept();
  }
}

// A step from another window, a sheet or an earlier day is undone only after a question.
export function undo() {
  enqueueViewChange(async () => {
    await backgroundSaves;
    if (steps.length) return undoStep(steps.at(-1));
    const { step } = await get("undo", undoLimit ? { before: undoLimit } : {});
    if (!step) return showStatus("You have nothing to undo.");
    $("#undo-step").replaceChildren(...formatStep(step), step.time && ` (${when(step.time)})`);
    $("#undo").dataset.step = step.id;
    $("#undo").showModal();
  });
}

async function undoStep(step) {
  const { undone, word } = await save(() => post("undo", { step })).catch((error) => {
    if (error.answer) {
      steps.pop(); // the server refused it, and would again
      undoLimit = step;
    }
    throw error;
  });
  steps.pop();
  undoLimit = null;
  if (word && !undone.changesHeadwords) await showChanged(word);
  else await (word ? loadList(word.word, true) : reloadList());
  showStatus("Undone. ", ...formatStep(undone));
}

$("#undo form").addEventListener("submit", () => {
  $("#undo").close();
  enqueueViewChange(() => undoStep(Number($("#undo").dataset.step)));
});
