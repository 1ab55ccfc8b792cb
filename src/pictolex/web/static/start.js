// The start page: the list of runs, and the form that creates a draft.

import { $, element, plural, sleep, thousands, when } from "./elements.js";
import { address, get, post } from "./server.js";

const POLL_MILLISECONDS = 2000;

let runNames = new Set();
let isNameEdited = false;

const buildRunUrl = (page, name) => address(`/${page}/${encodeURIComponent(name)}/`);

function renderRun({ name, modified, is_inducing: isInducing, counts, languages = [], problem }) {
  const [source, ...targets] = languages;
  const facts = [
    source && `${source} → ${targets.join(", ")}`,
    counts && `${thousands(counts.all - counts.open)} of ${plural(counts.all, "word")} done`,
    when(1000 * modified),
  ];
  const badge = isInducing ? "Being made…" : !counts && !problem && "Not made yet";
  const [setupUrl, reviewUrl] = ["setup", "runs"].map((page) => buildRunUrl(page, name));
  const description = element(
    "div",
    {},
    element("h3", {}, element("bdi", {}, name), badge && element("span", { class: "badge" }, badge)),
    element("p", { class: "quiet" }, facts.filter(Boolean).join(" · ")),
    problem && element("p", { class: "error" }, problem),
  );
  const setupLabel = isInducing ? "Show progress" : counts ? "Add evidence" : "Continue";
  return element(
    "li",
    {},
    description,
    element("a", { class: "button setup", href: setupUrl }, setupLabel),
    counts && element("a", { class: "button primary review", href: reviewUrl }, "Review"),
  );
}

function suggestName() {
  if (isNameEdited) return;
  const stem = $("[name=kind]:checked").dataset.name;
  let name = stem;
  for (let number = 2; runNames.has(name); number++) name = `${stem} ${number}`;
  $("#name").value = name;
}

// It polls for as long as a run is being induced.
async function showRuns() {
  const { runs } = await get("runs");
  runNames = new Set(runs.map((run) => run.name));
  $("#runs").replaceChildren(...runs.map(renderRun));
  $("#saved").hidden = !runs.length;
  $("#new").hidden = false;
  suggestName();
  if (runs.some((run) => run.is_inducing)) await sleep(POLL_MILLISECONDS).then(showRuns);
}

async function createDraft(event) {
  event.preventDefault();
  $("#create").disabled = true;
  try {
    const { name } = await post("runs", { name: $("#name").value, kind: $("[name=kind]:checked").value });
    location.assign(buildRunUrl("setup", name));
  } catch (error) {
    $("#name-error").textContent = error.message;
    $("#name").focus();
  }
  $("#create").disabled = false;
}

$(".kinds").addEventListener("change", suggestName);
$("#name").addEventListener("input", () => {
  isNameEdited = true;
  $("#name-error").textContent = "";
});
$("#new form").addEventListener("submit", createDraft);
// This event also fires when the Back button restores the page.
addEventListener("pageshow", () => showRuns().catch((error) => ($("#list-error").textContent = error.message)));
