// The entry as exports hold it: homographs, their senses, and each sense's glosses in every language.

import { $, createButton, element } from "./elements.js";
import { createGloss, createTagLabel, GLOSS_LANGUAGES, SOURCE_TAG } from "./languages.js";

const formatSense = ({ glosses }) => glosses.map(({ target }) => target).join(", ");

// A control's `data-edit`, `data-subject` and `data-language` are the fields of its request.
const describeEdit = (edit, subject, language) => ({ "data-edit": edit, "data-subject": subject, ...(language !== undefined && { "data-language": language }) });

export function createPartOfSpeechSelect({ target, language }, tag, placeholder = "–") {
  const select = $("#parts-of-speech").content.firstElementChild.cloneNode(true);
  select.options[0].text = placeholder;
  select.value = tag;
  Object.assign(select.dataset, { subject: target, language });
  return select;
}

// `options` are pairs of a label and the edit's text.
function createMenu(label, attributes, options) {
  const placeholder = element("option", { hidden: "", selected: "" }, label);
  const items = options.map(([text, value]) => new Option(text, value));
  return items.length && element("select", { "aria-label": label, ...attributes }, placeholder, items);
}

function createGlossItem({ target, language, status }, sense, others) {
  const destinations = others.map((other) => [`to the sense ${formatSense(other)}`, other.key]);
  if (sense.glosses.length > 1) destinations.push(["to a new sense", ""]);
  const menu = sense.glosses.length > 1 && createMenu("Move", describeEdit("move gloss", target, language), destinations);
  return element("span", { class: "gloss", "data-state": status, title: status }, createGloss(target, language), menu);
}

function createLanguageRow(sense, language, others) {
  const glosses = sense.glosses.filter((gloss) => gloss.language === language);
  const definition = sense.definitions[language];
  const defineAttributes = { ...describeEdit("definition", glosses[0]?.target, language), class: definition ? "definition" : "" };
  return element(
    "div",
    { class: "glosses" },
    createTagLabel(language),
    glosses.map((gloss) => createGlossItem(gloss, sense, others)),
    createButton("type", "Add gloss", describeEdit("add glosses", sense.key, language)),
    glosses.length && createButton("type", definition ? createGloss(definition, language) : "Define", defineAttributes),
  );
}

function createSenseItem(sense, senses, { word, homographs }) {
  const index = senses.indexOf(sense);
  const others = homographs.flat().filter((other) => other !== sense);
  const swapButtons = [["↑", "Move up", senses[index - 1]], ["↓", "Move down", senses[index + 1]]].map(
    ([sign, title, neighbor]) => neighbor && createButton("edit", sign, { ...describeEdit("swap senses", sense.key), "data-text": neighbor.key, title, "aria-label": title }),
  );
  const destinations = homographs.flatMap((members, number) => (members === senses ? [] : [[`to ${word} ${number + 1}`, members[0].key]]));
  if (senses.length > 1) destinations.push(["to a new homograph", ""]);
  return element(
    "li",
    {},
    element("b", {}, `${index + 1}`),
    element("div", { class: "about" }, GLOSS_LANGUAGES.map((language) => createLanguageRow(sense, language, others))),
    element(
      "div",
      { class: "controls" },
      createPartOfSpeechSelect(sense.glosses[0], sense.partOfSpeech, "Part of speech"),
      createMenu("Merge", describeEdit("merge sense", sense.key), others.map((other) => [`into ${formatSense(other)}`, other.key])),
      createMenu("Homograph", describeEdit("homograph", sense.key), destinations),
      swapButtons,
    ),
  );
}

export function drawSenses(word) {
  const { homographs } = word;
  const sections = homographs.map((senses, index) => [
    homographs.length > 1 && element("h3", {}, element("bdi", { lang: SOURCE_TAG }, word.word, element("sup", {}, `${index + 1}`))),
    element("ol", {}, senses.map((sense) => createSenseItem(sense, senses, word))),
  ]);
  const hasUnchecked = homographs.flat().some(({ glosses }) => glosses.some(({ status }) => status !== "checked"));
  const hint = hasUnchecked && element("span", { class: "quiet" }, "Nobody has checked the glosses with a dashed border.");
  const addSense = element("p", { class: "buttons" }, createButton("type", "Add sense", describeEdit("add glosses", "")), hint);
  $("#senses").replaceChildren(element("div", {}, sections, addSense));
}
