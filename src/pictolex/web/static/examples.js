// Example sentences, the segments of a term's translation, and all the occurrences of a word.

import { $, createButton, element, isolated, plural, showError } from "./elements.js";
import { getTag, SOURCE_TAG } from "./languages.js";
import { trackBusy } from "./queue.js";
import { get } from "./server.js";

function createLine([before, word, after], lang) {
  return element("p", { dir: "auto", lang }, before, word && element("mark", {}, word), after);
}

// Its button is labelled by `drawExampleChoices`.
function createExample({ id, source, target, reference }, language, hasNumber) {
  const citation = element("cite", { dir: "auto" }, reference || (hasNumber && `#${id + 1}`));
  const toggle = createButton("toggleExample", "", { "data-segment": id, tabindex: -1 });
  return element("blockquote", {}, createLine(source, SOURCE_TAG), createLine(target, getTag(language)), citation, toggle);
}

export function createExamples({ examples, segments, language }) {
  const showAll = segments && createButton("segments", `Show all ${plural(segments, "segment")}`, { "data-scope": "segments" });
  return (examples.length || segments) && element("div", { class: "examples" }, examples.map((example) => createExample(example, language)), showAll);
}

// Marks the segments in `container` that are examples of `candidate`.
export function drawExampleChoices(container, candidate) {
  for (const toggle of container.querySelectorAll("[data-segment]")) {
    const isExample = Boolean(candidate?.lines.includes(Number(toggle.dataset.segment)));
    const title = isExample ? "Drop this example" : "Choose as an example";
    Object.assign(toggle, { textContent: isExample ? "★" : "☆", ariaPressed: isExample, ariaLabel: title, title, hidden: !candidate });
  }
}

// Each click on `button` puts one more page before it. The first replaces the examples that were there.
export async function loadSegments(button, word, candidate) {
  const { scope, start = 0 } = button.dataset;
  button.disabled = true;
  try {
    const { examples, next } = await trackBusy(get(`words/${word.id}/${scope}`, { target: candidate?.target ?? "", start }));
    if (!start) for (const example of button.parentNode.querySelectorAll("blockquote")) example.remove();
    button.before(...examples.map((example) => createExample(example, word.language, true)));
    if (!start && !examples.length) button.before(element("p", { class: "empty" }, "The text does not have this word."));
    drawExampleChoices(button.parentNode, candidate);
    button.dataset.start = next;
    Object.assign(button, { hidden: next === null, textContent: "Show more" });
  } catch (error) {
    showError(error.message);
  }
  button.disabled = false;
}

let loadedKey = null; // what the occurrences were loaded for, so that choosing an example keeps the scroll position

export function drawOccurrences(word, candidate) {
  const key = JSON.stringify([word.id, word.edition, word.language, word.forms, candidate?.target]);
  if (key !== loadedKey) {
    loadedKey = key;
    const options = word.candidates.map(({ target }, index) => new Option(target, index, false, target === candidate.target));
    const select = element("select", { id: "example-target", "aria-label": "The translation whose examples you choose" }, options);
    const button = createButton("segments", "Load the occurrences", { "data-scope": "occurrences" });
    const heading = candidate && element("p", { class: "quiet" }, "★ marks the examples of ", isolated(word.word), " as ", select);
    $("#occurrences").replaceChildren(element("div", { class: "examples" }, heading, button));
    loadSegments(button, word, candidate);
  }
  drawExampleChoices($("#occurrences"), candidate);
}
