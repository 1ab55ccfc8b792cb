// The run's languages. A gloss language is identified by its tag, or by "" if it is the first.

import { $, element } from "./elements.js";

const { source, target } = document.body.dataset;

export const SOURCE_TAG = source;
export const GLOSS_LANGUAGES = [...$("#language").options].map((option) => option.value);
export const getTag = (language) => language || target;
export const createGloss = (text, language) => element("bdi", { lang: getTag(language) }, text);
export const createTagLabel = (language) => GLOSS_LANGUAGES.length > 1 && element("span", { class: "tag" }, getTag(language));
