// Keys may come faster than answers, so whatever needs the server waits its turn.

import { showError } from "./elements.js";

let queue = Promise.resolve();
let failures = 0;
let waiting = 0;

// The page counts as busy until `promise` is settled.
export function trackBusy(promise) {
  waiting += 1;
  document.body.ariaBusy = true;
  return promise.finally(() => {
    waiting -= 1;
    document.body.ariaBusy = waiting > 0;
  });
}

// Saves that continue while the reviewer reads the next word. They run in order, and never reject.
export let backgroundSaves = Promise.resolve();

export function saveInBackground(save) {
  backgroundSaves = trackBusy(backgroundSaves.then(save));
}

// After a failure the steps that were waiting are dropped, since they counted on it. Resolves to whether it succeeded.
export function enqueue(step) {
  const failuresBefore = failures;
  queue = queue.then(async () => {
    try {
      if (failures !== failuresBefore) return false;
      await step();
      return true;
    } catch (error) {
      failures += 1;
      showError(error.message);
      return false;
    }
  });
  return trackBusy(queue);
}
