// The panel below the word shows its candidates, its senses or its occurrences.

import { $ } from "./elements.js";
import { drawOccurrences } from "./examples.js";
import { drawSenses } from "./senses.js";
import { viewState } from "./view_state.js";

// Without a word, the candidates' panel has the message that says why.
export function drawTab(word, candidate) {
  const tab = word && !$(`#tabs [data-tab=${viewState.tab}]`).hidden ? viewState.tab : "candidates";
  $("#tabs").hidden = !word;
  document.body.dataset.tab = tab;
  for (const button of $("#tabs").children) {
    button.ariaSelected = button.dataset.tab === tab;
    $(`#${button.dataset.tab}`).hidden = button.dataset.tab !== tab;
  }
  if (tab === "senses") drawSenses(word);
  if (tab === "occurrences") drawOccurrences(word, candidate);
}
