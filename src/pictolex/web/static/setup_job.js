// The setup page's job: its progress, and the result of a preview or an induction.

import { $, element, plural, thousands } from "./elements.js";
import { address } from "./server.js";
import { formatBytes } from "./setup_files.js";

const STAGE_LABELS = {
  tokenize: "Reading the text",
  lemmatize: "Gathering word forms under headwords",
  align_words: "Matching the words of each sentence pair",
  translate_phrases: "Finding the terms",
  load_images: "Looking at the photos",
  rank: "Ranking the translations",
  save: "Saving",
};

const renderText = (tag, text) => element(tag, { dir: "auto" }, text);
const renderHeading = (title, hint) => element("h3", {}, title, hint && element("span", { class: "quiet" }, hint));

function renderTable(languages, rows) {
  const hasReferences = rows.some((row) => row.reference);
  const renderRow = (referenceTag, reference, tag, texts) =>
    element("tr", {}, hasReferences && element(referenceTag, { class: "reference quiet" }, reference), texts.map((text) => renderText(tag, text)));
  return element(
    "table",
    {},
    renderRow("td", "", "th", languages.slice(0, rows[0]?.texts.length)),
    rows.map(({ reference, texts }) => renderRow("td", reference, "td", texts)),
  );
}

function renderImage({ word, count, name }) {
  const image = element("img", { src: address("/api/thumbnail", { file: name }), alt: "" });
  image.addEventListener("error", () => (image.alt = "This file cannot be read as a photo."));
  const caption = element("figcaption", {}, element("bdi", {}, word), element("small", {}, plural(count, "photo")));
  return element("figure", {}, image, caption);
}

function renderWordList(title, { count, items }) {
  return [renderHeading(`${title}: ${plural(count, "word")}`), renderText("p", items.join(", ") + (count > items.length ? ", …" : ""))];
}

function renderSamples({ languages, text, images, seed, words, candidates }) {
  return [
    text && [
      renderHeading(plural(text.count, "sentence pair"), "These are the first. Check that each row says the same thing in each language."),
      renderTable(languages, text.items),
    ],
    images && [
      renderHeading(`Photos of ${plural(images.count, "word")}`, "Check that each word is spelled as you want it."),
      element("div", { class: "images" }, images.items.map(renderImage)),
    ],
    seed && [renderHeading(plural(seed.count, "known translation")), renderTable(languages, seed.items.map((texts) => ({ texts })))],
    words && renderWordList("To translate", words),
    candidates && renderWordList("Possible translations", candidates),
  ].filter(Boolean).flat();
}

function showMessages(section, job) {
  for (const level of ["warnings", "notes"]) {
    section.querySelector(`.${level}`).replaceChildren(...job[level].map((message) => element("li", {}, message)));
  }
  section.querySelector("details").hidden = !job.notes.length;
}

function showPreview(job) {
  const bytes = job.result.download_bytes;
  showMessages($("#preview"), job);
  $("#samples").replaceChildren(...renderSamples(job.result));
  $("#preview .download").textContent = bytes
    ? `The first run with photos downloads a model of ${formatBytes(bytes)} from Hugging Face, so it needs the internet once. Your photos are not sent anywhere.`
    : "";
}

function showProgress({ verb, stages, stage, step, done, total, download, seconds }) {
  for (const part of document.querySelectorAll("#progress [data-verb]")) part.hidden = part.dataset.verb !== verb;
  // The server also reports the stages that have no work to do, which are not listed.
  const order = Object.keys(STAGE_LABELS);
  const currentIndex = stages.findIndex((listed) => order.indexOf(listed) >= order.indexOf(stage));
  const getState = (index) => (index < currentIndex ? "done" : index === currentIndex ? "current" : "pending");
  $("#stages").replaceChildren(...stages.map((listed, index) => element("li", { class: getState(index) }, STAGE_LABELS[listed])));
  $("#progress .download").textContent = download && step?.startsWith("Downloading") ? download : "";
  const isCounting = total > 1 && done < total;
  if (isCounting) $("#progress progress").value = done / total;
  else $("#progress progress").removeAttribute("value");
  const time = `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
  $("#step").textContent = isCounting ? `${time} · ${step}: ${thousands(done)} of ${thousands(total)}` : time;
}

// Returns the section that shows `job`, or null if there is no job or it has failed.
export function showJob(job) {
  const sectionId = job?.running ? "progress" : job?.result && { preview: "preview", induce: "ready" }[job.verb];
  for (const id of ["progress", "preview", "ready"]) $(`#${id}`).hidden = id !== sectionId;
  $("#form").hidden = sectionId === "progress" && job.verb === "induce";
  $("#check").classList.toggle("primary", !sectionId);
  if (sectionId === "progress") showProgress(job);
  if (sectionId === "preview") showPreview(job);
  if (sectionId === "ready") showMessages($("#ready"), job);
  return sectionId ? $(`#${sectionId}`) : null;
}
