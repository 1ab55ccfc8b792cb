// The dialog for a threshold: how many words it takes, how many are likely right, and accepting them.

import { enqueueViewChange } from "./attention.js";
import { save } from "./deciding.js";
import { $, showError, percent, plural, thousands } from "./elements.js";
import { get, post } from "./server.js";
import { arrange, loadList, now } from "./session.js";
import { backgroundSaves } from "./queue.js";
import { viewState } from "./view_state.js";

const DEFAULT_PERCENT = 95;

let promise = null; // the threshold, count and edition that the dialog shows. Only that can be accepted.
let latestRequest = 0;

export function openBulk() {
  const { calibrated } = now.summary;
  $("#measure").textContent = calibrated ? "Confidence of at least, in %" : "Score of at least";
  if (viewState.state === "sample") $("#threshold").value ||= Number(`${viewState.threshold}e2`);
  $("#threshold").value ||= calibrated ? DEFAULT_PERCENT : (now.word?.candidates[0]?.score ?? 0.5);
  $("#bulk").showModal();
  $("#threshold").select();
  preview();
}

async function preview() {
  const request = (latestRequest += 1);
  const threshold = Number(`${$("#threshold").valueAsNumber}e${now.summary.calibrated ? -2 : 0}`);
  promise = null;
  $("#bulk .primary").disabled = $("[data-do=sample]").hidden = true;
  $("#bulk-count").textContent = Number.isFinite(threshold) ? "Counting…" : "Type a number.";
  $("#estimate").textContent = "";
  if (!Number.isFinite(threshold)) return;
  await backgroundSaves;
  const answer = await get("bulk", { threshold }).catch((error) => showError(error.message));
  if (!answer || request !== latestRequest) return;
  const { count, edition, estimate } = answer;
  promise = { threshold, count, edition };
  $("#bulk .primary").disabled = !count;
  $("#bulk-count").textContent = `This accepts the first candidate of ${plural(count, "word")}.`;
  if (!estimate?.entries) return;
  $("#estimate").textContent = describeEstimate(estimate, count);
  Object.assign($("[data-do=sample]"), { hidden: false, textContent: `Check a sample of ${estimate.sample}` });
}

function describeEstimate({ entries, right, low, high, decisions }, count) {
  const scope = entries === count ? "" : " These include words that were accepted in bulk or have a rejection or a note, and exclude the seed's.";
  const basis = decisions ? `This takes ${plural(decisions, "checked word")} into account.` : "Nothing is checked yet.";
  return (
    `Of the ${plural(entries, "unchecked entry", "unchecked entries")} at this threshold or above, about ${thousands(Math.max(low, Math.floor(right)))} ` +
    `(${percent(right / entries)}) are likely right: from ${thousands(low)} to ${thousands(high)}, nine times in ten.${scope} ${basis}`
  );
}

export function checkSample() {
  $("#bulk").close();
  $("#search").value = "";
  arrange({ state: "sample", search: "", threshold: promise.threshold, sample: "" });
}

document.addEventListener("sample-end", openBulk);
$("#threshold").addEventListener("input", preview);
$("#bulk form").addEventListener("submit", () => {
  if (!promise) return;
  const { threshold, ...promised } = promise;
  promise = null;
  $("#bulk").close();
  enqueueViewChange(async () => {
    await save(() => post("bulk", promised, { threshold })).catch((error) => {
      if (error.answer) openBulk();
      throw error;
    });
    await loadList(now.word?.word);
  });
});
