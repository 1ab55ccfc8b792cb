// Elements and numbers. Text from the run only ever becomes text nodes and attribute values.

const WARNING_MILLISECONDS = 3000;

export const sleep = (milliseconds) => new Promise((resume) => setTimeout(resume, milliseconds));
export const $ = (selector) => document.querySelector(selector);
export const thousands = (count) => Math.round(count).toLocaleString("en");
export const plural = (count, noun, nouns = `${noun}s`) => `${thousands(count)} ${count === 1 ? noun : nouns}`;
export const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

// Figures are rounded down, so that a threshold takes exactly the words that are shown at it or above.
const hundredths = (value) => Math.floor(100 * value + 1e-6);
export const percent = (share) => `${hundredths(share)}%`;
export const decimal = (score) => (hundredths(score) / 100).toFixed(2).replace("-", "−");

// Children that are false, null or empty are left out.
export function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

export const createButton = (action, label, attributes) => element("button", { "data-do": action, ...attributes }, label);
export const interleave = (parts, separator) => parts.filter(Boolean).flatMap((part, index) => (index ? [separator, part] : [part]));

// Text in another script must not reorder the sentence around it.
export const isolated = (text) => element("bdi", {}, text);
export const formatStep = (step) => step.said.map((piece, at) => (at % 2 ? isolated(piece) : piece));

export const showStatus = (...parts) => $("#status").replaceChildren(...parts);

let warningTimer = 0;

// For a key that was ignored. It has an element of its own, so that the status of a save does not replace it.
export function showWarning(message) {
  Object.assign($("#warning"), { textContent: message, hidden: false });
  clearTimeout(warningTimer);
  warningTimer = setTimeout(() => ($("#warning").hidden = true), WARNING_MILLISECONDS);
}

export function showError(message) {
  $("#error").textContent = message;
  $("#error").hidden = !message;
  if (message) showStatus();
}
