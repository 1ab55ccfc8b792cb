// A decision counts only if the reviewer can have seen what it is about.

import { $, showWarning } from "./elements.js";
import { enqueue } from "./queue.js";

// Nobody reads a word and answers in less time, but the second of two presses in a row comes sooner.
const READING_MILLISECONDS = 350;

let changesUnderWay = 0;
let since = 0;

// A step that may put another word, or other candidates, on the screen. Until it is over, nothing can be decided.
export function enqueueViewChange(step) {
  changesUnderWay += 1;
  return enqueue(step).finally(() => {
    changesUnderWay -= 1;
    restartReadingTimer();
  });
}

export function restartReadingTimer() {
  since = performance.now();
}

// A press that is refused starts the wait again, so that no run of presses gets through.
export function hasSeen() {
  const isOnScreen = $("#word h2")?.checkVisibility();
  if (isOnScreen && !changesUnderWay && performance.now() - since >= READING_MILLISECONDS) return true;
  if (isOnScreen) showWarning("Not taken: that came before the word could be read.");
  restartReadingTimer();
  return false;
}
