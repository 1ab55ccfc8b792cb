// One word, and its candidates.

import { $, createButton, decimal, element, interleave, isolated, percent, plural, formatStep, when } from "./elements.js";
import { createExamples, drawExampleChoices } from "./examples.js";
import { createGloss, createTagLabel, SOURCE_TAG } from "./languages.js";
import { createPartOfSpeechSelect } from "./senses.js";
import { address } from "./server.js";

const LABELS = { checked: "✓ Checked", bulk: "≈ Accepted in bulk", rejected: "✗ Rejected", "no translation": "∅ No translation" };
const VERDICTS = { checked: " accepted ", rejected: " rejected ", "no translation": " says that it has no translation" };

const createBadge = (state, label = LABELS[state]) => label && element("span", { class: "badge", "data-state": state }, label);

function createPicture({ path, credit, addedId }) {
  const image = element("img", { src: address(path), alt: "", title: credit, loading: "lazy", decoding: "async" });
  const attributes = { "data-edit": "remove picture", "data-text": addedId, title: "Remove this picture", "aria-label": "Remove this picture" };
  return addedId ? element("figure", {}, image, createButton("edit", "✕", attributes)) : image;
}

const createPictures = (pictures) => pictures.length && element("div", { class: "pictures" }, pictures.map(createPicture));

function createSenseControls(candidate) {
  const { part_of_speech: tag, definition } = candidate;
  const define = createButton("define", definition || "Define", { class: definition ? "definition" : "", title: "Define this sense (D)", tabindex: -1 });
  return element("span", { class: "sense" }, createPartOfSpeechSelect(candidate, tag), define);
}

// The glosses that a candidate's sense has in the other languages.
function createEquivalents({ senseKey, language }, { homographs }) {
  const glosses = homographs.flat().find(({ key }) => key === senseKey)?.glosses.filter((gloss) => gloss.language !== language) ?? [];
  return [...Map.groupBy(glosses, (gloss) => gloss.language)].map(([other, group]) =>
    element("small", { class: "equivalent" }, createTagLabel(other), createGloss(group.map(({ target }) => target).join(", "), other)),
  );
}

function createConfidence({ confidence, score }) {
  if (confidence === null) return element("span", { class: "quiet" }, score !== null && `score ${decimal(score)}`);
  const meter = element("meter", { value: confidence, low: 0.4, high: 0.8, optimum: 1, "aria-label": "confidence" });
  return element("span", { class: "sureness", title: "The chance that this is right" }, meter, percent(confidence));
}

function createUsage({ count, share }) {
  return count && element("span", { class: "use" }, plural(count, "time"), share !== null && `, ${share < 0.01 ? "under 1%" : percent(share)} of its uses`);
}

function createCandidateItem(candidate, at, bestScores, word) {
  const signals = candidate.evidence.map(([name, score]) =>
    element("span", { class: score === bestScores.get(name) ? "best" : "" }, `${name} ${decimal(score)}`),
  );
  const verdicts = [["keep", "✓", "Accept, and stay"], ["reject", "✗", "Reject"]].map(([action, sign, title]) =>
    createButton(action, sign, { title, "aria-label": title, tabindex: -1 }),
  );
  const badges = [createBadge(candidate.status), candidate.in_seed && createBadge("seed", "In the seed")];
  if (candidate.author) badges.push(element("small", {}, isolated(candidate.author)));
  const item = element(
    "li",
    { "data-at": at, "data-state": candidate.status },
    element("kbd", {}, `${at + 1}`),
    element(
      "div",
      { class: "about" },
      element("h3", {}, createGloss(candidate.target, candidate.language), badges, createEquivalents(candidate, word)),
      element("div", { class: "figures" }, createConfidence(candidate), createUsage(candidate), createSenseControls(candidate)),
      element("div", { class: "signals" }, signals),
    ),
    createPictures(candidate.pictures),
    element("div", { class: "verdicts" }, verdicts),
    createExamples(candidate),
  );
  drawExampleChoices(item, candidate);
  return item;
}

function createDecision({ state, accepted, author, time, language }) {
  const translations = interleave(accepted.map((target) => createGloss(target, language)), ", ");
  return (
    (state !== "open" || author) &&
    element(
      "p",
      { class: "decision" },
      accepted.length && createButton("correct", translations, { id: "accepted", title: "Edit (C)" }),
      createBadge(state),
      author && element("small", {}, isolated(author), `, ${when(time)}`),
    )
  );
}

function createConflicts({ conflicts }) {
  const verdicts = conflicts.map(({ author, status, target }) => element("span", {}, isolated(author), VERDICTS[status], isolated(target)));
  const settle = createButton("edit", "Settle", { "data-edit": "settle", title: "End the disagreement, and keep what stands" });
  return conflicts.length && element("p", { class: "dissents" }, "But ", interleave(verdicts, "; "), ". ", settle);
}

function createOtherLanguages({ otherLanguages }) {
  const buttons = otherLanguages.map(({ language, state, shown }) =>
    createButton("language", [createTagLabel(language), shown ? createGloss(shown, language) : "–", state === "checked" && " ✓"], {
      "data-language": language,
      "data-state": state,
      title: "Review this gloss language (L)",
    }),
  );
  return buttons.length && element("p", { class: "languages" }, buttons);
}

function createDuplicates({ word, duplicates }) {
  return duplicates.map(({ word: other, count }) => {
    const choices = [["absorb", ["Merge as ", isolated(word)]], ["merge", ["Merge as ", isolated(other)]], ["distinguish", "Different"]];
    const buttons = choices.map(([edit, label]) => createButton("edit", label, { "data-edit": edit, "data-text": other }));
    return element("p", { class: "duplicate" }, element("span", {}, "The same word as ", isolated(other), count && ` (${plural(count, "time")})`, "?"), buttons);
  });
}

function createForms({ word, forms }) {
  const buttons = forms.map((form) => createButton("move", form, { "data-form": form, lang: SOURCE_TAG, title: "Move to another headword" }));
  return forms.some((form) => form !== word) && element("p", { class: "forms", dir: "auto" }, buttons);
}

function createHistory({ history }) {
  const items = history.map((step) =>
    element(
      "li",
      { class: step.undone ? "undone" : "" },
      step.author && [isolated(step.author), `, ${when(step.time)}: `],
      step.word && ["(on ", isolated(step.word), ") "],
      formatStep(step),
    ),
  );
  return items.length && element("details", { class: "history" }, element("summary", {}, "History"), element("ul", {}, items));
}

function createHeading(word, position) {
  const facts = [position, word.kind !== "word" && word.kind, word.count && `seen ${plural(word.count, "time")}`];
  const unlistedSeed = word.seed.filter((target) => !word.candidates.some((candidate) => candidate.target === target));
  return element(
    "div",
    { class: "about" },
    element("p", { class: "facts quiet" }, interleave(facts, " · "), word.inconsistent && createBadge("open", "Translated in several ways")),
    element(
      "div",
      { class: "headword" },
      element("h2", {}, element("bdi", { lang: SOURCE_TAG }, word.word)),
      createButton("respell", "Respell", { title: "Correct its spelling (H)" }),
      createButton("merge", "Merge", { title: "Merge it into another headword (M)" }),
      createButton("addPicture", "Picture", { title: "Add a picture (P)" }),
    ),
    createDecision(word),
    createOtherLanguages(word),
    createConflicts(word),
    createDuplicates(word),
    word.notes.map(([author, note]) => element("p", {}, element("bdi", { class: "note" }, note), " ", element("small", {}, isolated(author)))),
    unlistedSeed.length && element("p", { class: "quiet" }, "The seed has ", interleave(unlistedSeed.map(isolated), ", ")),
    createForms(word),
    createHistory(word),
  );
}

export function drawWord(word, position) {
  const bestScores = new Map();
  for (const [name, score] of word.candidates.flatMap((candidate) => candidate.evidence)) {
    bestScores.set(name, Math.max(score, bestScores.get(name) ?? score));
  }
  $("#word").replaceChildren(...[createHeading(word, position), createPictures(word.pictures)].filter(Boolean));
  $("#candidates").replaceChildren(...word.candidates.map((candidate, at) => createCandidateItem(candidate, at, bestScores, word)));
  if (!word.candidates.length) {
    $("#candidates").append(element("p", { class: "empty" }, "No candidates. Type a correction, or mark it as having no translation."));
  }
}

export function drawNothing(message) {
  $("#word").replaceChildren();
  $("#candidates").replaceChildren(element("p", { class: "empty" }, message));
}

export function drawChoice(choice) {
  for (const item of document.querySelectorAll("#candidates li")) {
    item.setAttribute("aria-current", Number(item.dataset.at) === choice);
  }
  $("#candidates [aria-current=true]")?.scrollIntoView({ block: "nearest" });
}
