// What the reviewer is looking at, and moving about in it.

import { enqueueViewChange } from "./attention.js";
import { $, showError, element, thousands } from "./elements.js";
import { WordList } from "./list.js";
import { viewState, updateViewState } from "./view_state.js";
import { address, get, setRequestLanguage } from "./server.js";
import { drawTab } from "./tabs.js";
import { backgroundSaves } from "./queue.js";
import { drawChoice, drawNothing, drawWord } from "./word.js";

const PICTURED_CANDIDATES = 6; // about as many as a screen shows
const PREFETCH_COUNT = 4; // two seconds of a quick reviewer's words
const MAX_PREFETCH_AGE_MILLISECONDS = 10_000; // after which another reviewer may well have changed the word

const prefetched = new Map(); // by entry id: the time of the request, and its promise
export const clearPrefetched = () => prefetched.clear();

// `isGathering` says that the reviewer has begun to accept several translations of this word.
export const now = { word: null, choice: 0, isGathering: false, summary: null };
export const unsaved = { count: 0 }; // decisions that are being saved in the background
export const list = new WordList((at) => {
  document.body.classList.remove("listing");
  enqueueViewChange(() => go(at));
});

export function drawSummary(summary) {
  const { counts } = summary;
  const done = counts.all - counts.open;
  now.summary = summary;
  Object.assign($("#progress progress"), { max: counts.all || 1, value: done });
  $("#progress span").textContent = `${thousands(done)} of ${thousands(counts.all)} decided`;
  for (const option of $("#state").options) {
    option.dataset.label ??= option.text;
    if (option.value in counts) option.text = `${option.dataset.label} (${thousands(counts[option.value])})`;
  }
}

// The list stays as it is while words are decided, so that the last one is always one step back. A new one opens at
// the word `at` if it has it. If that is `pinned` it is listed in any case, so that a change to the run keeps the place.
export async function loadList(at = "", pinned = false) {
  const { search, state, order, threshold, language } = viewState;
  const query = { search, state: search ? "all" : state, order, threshold, at, sample: viewState.sample, ...(pinned && { pinned }) };
  await backgroundSaves;
  clearPrefetched();
  setRequestLanguage(language);
  let { ids, word, summary } = await get("words", query).catch((error) => {
    // The word on the screen stays, so decisions must still go to its language.
    if (now.word) selectLanguage(now.word.language);
    throw error;
  });
  // New confidences scatter the words. What is left to do then follows this word, in its new order.
  const isReordered = list.edition && list.edition !== summary.edition && ["impact", "surest", "doubtful"].includes(order);
  if (isReordered && word && query.state === "open") ids = [word.id, ...ids.filter((id) => id !== word.id)];
  Object.assign($("#state"), { value: query.state, disabled: Boolean(search) });
  $("#order").value = order;
  $("#language").value = language;
  drawSummary(summary);
  list.replace(ids, summary.edition, search);
  list.select(word ? ids.indexOf(word.id) : 0);
  if (query.state === "sample") updateViewState({ sample: ids.join() });
  if (word) {
    prefetchEntries(list.at);
    return show(word);
  }
  now.word = null;
  drawTab(null);
  if (search) drawNothing("No word matches.");
  else drawNothing(state === "open" ? "Every word is decided. Export the dictionary, or choose another filter." : "No word is in this state.");
}

function selectLanguage(language) {
  updateViewState({ language });
  setRequestLanguage(language);
  $("#language").value = language;
}

// The word stays on the screen, with the other language's candidates. A sample is of one language only.
export function switchLanguage(language) {
  enqueueViewChange(() => {
    updateViewState({ language, ...(viewState.state === "sample" && { state: "open" }) });
    return reloadList();
  });
}

export const reloadList = () => loadList(now.word?.word, true);

export async function go(at) {
  if (at < 0 || at >= list.ids.length) return;
  const word = await takeEntry(list.ids[at]);
  if (word?.edition !== list.edition) {
    // The run was re-induced, or the word was merged into another.
    const step = at - list.at;
    await reloadList();
    return Math.abs(step) === 1 ? go(list.at + step) : undefined;
  }
  if (!unsaved.count) showError("");
  list.select(at);
  show(word);
  prefetchEntries(at);
  prefetchPictures(at).catch(() => {}); // if the server is gone, the next step says so
}

const isFresh = (request) => request && performance.now() - request.time < MAX_PREFETCH_AGE_MILLISECONDS;

// An entry that was not prefetched may have a save under way, which must finish first.
async function takeEntry(id) {
  const request = prefetched.get(id);
  prefetched.delete(id);
  const answer = isFresh(request) && (await request.promise);
  return (answer || (await backgroundSaves.then(() => get(`words/${id}`)))).word;
}

function prefetchEntries(at) {
  for (const id of list.ids.slice(at + 1, at + 1 + PREFETCH_COUNT)) {
    if (!isFresh(prefetched.get(id))) prefetched.set(id, { time: performance.now(), promise: get(`words/${id}`).catch(() => null) });
  }
}

// Fetches the next word's pictures while this one is read: one at a time, so that a key never waits behind them.
async function prefetchPictures(at) {
  const { word } = await prefetched.get(list.ids[at + 1]).promise;
  for (const { path } of [word, ...word.candidates.slice(0, PICTURED_CANDIDATES)].flatMap((each) => each.pictures)) {
    if (at !== list.at) return;
    await element("img", { src: address(path) }).decode();
  }
}

// A word that is already in view keeps its chosen candidate. Another one opens at its first accepted or open one.
export function show(word) {
  const isSame = word.word === now.word?.word && word.language === now.word.language;
  const targets = word.candidates.map((candidate) => candidate.target);
  const choices = [
    isSame ? targets.indexOf(getChosenCandidate()?.target) : -1,
    targets.indexOf(word.accepted[0]),
    word.candidates.findIndex((candidate) => candidate.status === "suggested"),
  ];
  if (!isSame) {
    $("main").scrollTop = $("#candidates").scrollTop = 0;
    now.isGathering = false;
  }
  now.word = word;
  updateViewState({ word: word.word });
  drawWord(word, `${thousands(list.at + 1)} of ${thousands(list.ids.length)}`);
  list.update(word);
  choose(choices.find((at) => at >= 0) ?? 0);
}

export const getChosenCandidate = () => now.word?.candidates[now.choice];

export function choose(at) {
  now.choice = Math.max(0, Math.min(at, (now.word?.candidates.length ?? 0) - 1));
  drawTab(now.word, getChosenCandidate());
  drawChoice(now.choice);
}

// A search is a detour: emptying it leads back to the word where it began.
export function search(text) {
  if (text === viewState.search) return;
  updateViewState({ search: text, beforeSearch: viewState.search ? viewState.beforeSearch : viewState.word });
  enqueueViewChange(() => (viewState.search ? loadList() : loadList(viewState.beforeSearch, true)));
}

export function arrange(changes) {
  updateViewState(changes);
  enqueueViewChange(() => loadList(changes.order ? now.word?.word : ""));
}
