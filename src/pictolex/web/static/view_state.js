// Where the reviewer is. A tab remembers its own place, and a new tab begins at the latest one in this run.

import { GLOSS_LANGUAGES } from "./languages.js";

const KEY = `pictolex-${document.body.dataset.run}`;
const START = { word: "", search: "", beforeSearch: "", state: "open", order: document.body.dataset.order, threshold: 0, sample: "", language: "", tab: "candidates" };

function stored() {
  try {
    return JSON.parse(sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY));
  } catch {
    return null; // the browser may be set to keep nothing
  }
}

export const viewState = { ...START, ...stored() };
if (!GLOSS_LANGUAGES.includes(viewState.language)) viewState.language = "";

export function updateViewState(changes) {
  Object.assign(viewState, changes);
  try {
    for (const storage of [sessionStorage, localStorage]) storage.setItem(KEY, JSON.stringify(viewState));
  } catch {
    // Then the place lasts until the page is reloaded.
  }
}
