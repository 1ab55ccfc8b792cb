// The setup page. The server holds the form, the files and the job, so a reload loses none of them.

import { $, element, sleep } from "./elements.js";
import { get, post } from "./server.js";
import { listChosenFiles, listDroppedFiles, requestFile, showFiles, uploadFiles } from "./setup_files.js";
import { showJob } from "./setup_job.js";

const POLL_MILLISECONDS = 300;
const languageInputs = [...document.querySelectorAll(".language input")];

let form; // the values of the controls, in the server's format
let savedForm = ""; // as JSON
let queue = Promise.resolve();
let uploadCount = 0;
let watchId = 0; // a loop that polls a job ends when this changes

// `errors` has a message for each field. The field "page" stands for the page as a whole.
function showErrors(errors) {
  const paragraphs = Object.entries(errors).map(([field, message]) => {
    const paragraph = $(`#${field}-error`);
    paragraph.textContent = message;
    paragraph.closest("details")?.setAttribute("open", "");
    return paragraph;
  });
  paragraphs[0]?.parentElement.querySelector(".field > input")?.focus({ preventScroll: true });
  paragraphs[0]?.scrollIntoView({ block: "center" });
}

function clearErrors(container = document) {
  for (const paragraph of [...container.querySelectorAll(".error"), $("#page-error")]) paragraph.textContent = "";
}

// Changes reach the server in the order in which they were made. An error without a field is shown at `field`.
function enqueue(task, field = "page") {
  const current = (queue = queue.then(task).catch((error) => showErrors(error.answer?.errors ?? { [field]: error.message })));
  document.body.ariaBusy = "true";
  return current.then(() => (document.body.ariaBusy = String(queue !== current)));
}

function showLayout() {
  const { languages, has_bilingual_file: isBilingual } = form;
  languageInputs.forEach((input, index) => {
    const name = languages[index]?.trim();
    input.parentElement.hidden = index >= languages.length;
    $(`#text-${index}`).hidden = index >= (isBilingual ? 1 : languages.length);
    $(`#text-${index}-label`).textContent = isBilingual ? "" : `${index ? "Translation" : "Text"}${name ? ` in ${name}` : ""}`;
  });
  for (const hint of document.querySelectorAll("[data-layout]")) hint.hidden = !$(`#${hint.dataset.layout}`).checked;
  for (const part of document.querySelectorAll("#text-0 .directory")) part.hidden = isBilingual;
  $("#optional-languages").hidden = !isBilingual;
  $("#add-language").hidden = languages.length === languageInputs.length;
  $("#remove-language").hidden = languages.length === 2;
}

function showAllFiles({ files }) {
  for (const [field, summary] of Object.entries(files)) showFiles(field, summary);
}

function showLanguages({ languages }) {
  languages.forEach((language, index) => {
    languageInputs[index].nextElementSibling.textContent = language ? `✓ ${language.name} (${language.tag})` : "";
  });
}

// Any change outdates the preview, which the server then discards.
function hideJob() {
  watchId++;
  showJob(null);
}

async function saveForm() {
  const values = JSON.stringify(form);
  if (values === savedForm) return;
  showLanguages(await post("form", form));
  savedForm = values;
}

function updateForm(languageCount = form.languages.length) {
  const previousForm = JSON.stringify(form);
  for (const input of languageInputs.slice(languageCount)) input.value = "";
  form = {
    kind: form.kind,
    languages: languageInputs.slice(0, languageCount).map((input) => input.value),
    has_bilingual_file: $("#bilingual-file").checked,
    term_count: $("#term_count").value,
    encoding: $("#encoding").value,
  };
  if (JSON.stringify(form) !== previousForm) hideJob();
  showLayout();
  enqueue(saveForm);
}

function changeFiles(field, change) {
  hideJob();
  clearErrors($(`#${field}`));
  uploadCount++;
  return enqueue(() => change().finally(async () => showAllFiles(await get("state"))), field).then(() => uploadCount--);
}

async function watchJob(job) {
  const id = ++watchId;
  const wasRunning = job?.running;
  showJob(job)?.focus();
  while (job?.running) {
    await sleep(POLL_MILLISECONDS);
    const answer = await get("job").catch((error) => ({ job, error })); // the job goes on without the page
    if (id !== watchId) return;
    $("#page-error").textContent = answer.error?.message ?? "";
    const section = showJob((job = answer.job));
    if (!job?.running) section?.scrollIntoView();
  }
  if (job?.errors) showErrors(job.errors);
  if (!wasRunning || job?.verb !== "induce" || job.errors) return;
  if (job.warnings.length) location.reload(); // the page is no longer that of a draft
  else location.replace($("#review").href);
}

function startJob(verb) {
  clearErrors();
  $("#induce").disabled = true;
  enqueue(async () => {
    await saveForm();
    watchJob((await post(verb, {})).job);
  }).then(() => ($("#induce").disabled = false));
}

function addFileListeners(container) {
  const field = container.id;
  container.addEventListener("change", ({ target }) => {
    const files = listChosenFiles(target);
    target.value = ""; // so that choosing the same file again is a change
    changeFiles(field, () => uploadFiles(field, files));
  });
  container.addEventListener("dragover", () => container.classList.add("dragged-over"));
  container.addEventListener("dragleave", () => container.classList.remove("dragged-over"));
  container.addEventListener("drop", ({ dataTransfer }) => {
    const files = listDroppedFiles(dataTransfer);
    container.classList.remove("dragged-over");
    changeFiles(field, async () => uploadFiles(field, await files));
  });
  container.addEventListener("click", ({ target }) => {
    if (target.matches(".remove")) changeFiles(field, () => requestFile("DELETE", field, target.value || undefined));
  });
}

async function loadPage() {
  const state = await get("state");
  savedForm = JSON.stringify((form = state.form));
  form.languages.forEach((name, index) => (languageInputs[index].value = name));
  $(form.has_bilingual_file ? "#bilingual-file" : "#separate-files").checked = true;
  $("#term_count").value = form.term_count;
  $("#encoding").value = form.encoding;
  showLayout();
  showLanguages(state);
  showAllFiles(state);
  if ($("#more li") || form.encoding !== "utf-8") $("#more").open = true;
  watchJob(state.job);
  const { names } = await get("languages");
  $("#language-names").replaceChildren(...names.map((value) => element("option", { value })));
}

document.querySelectorAll(".files").forEach(addFileListeners);
// A file that is dropped beside a field would otherwise replace the page.
for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
addEventListener("beforeunload", (event) => uploadCount && event.preventDefault());
$("#form").addEventListener("input", ({ target }) => {
  if (target.type === "file") return;
  clearErrors(target.closest(".field, section"));
  updateForm();
});
$("#form").addEventListener("submit", (event) => {
  event.preventDefault();
  startJob("preview");
});
$("#add-language").addEventListener("click", () => {
  updateForm(form.languages.length + 1);
  languageInputs[form.languages.length - 1].focus();
});
$("#remove-language").addEventListener("click", () => updateForm(form.languages.length - 1));
$("#induce").addEventListener("click", () => startJob("induce"));
$("#cancel").addEventListener("click", () => {
  watchId++;
  $("#step").textContent = "Cancelling…";
  enqueue(() => post("cancel", {}).finally(hideJob));
});
$("#delete")?.addEventListener("click", () => {
  if (!confirm("Discard this draft? Your original files are not touched.")) return;
  enqueue(() => post("delete", {}).then(() => location.replace($("header a").href)));
});
enqueue(loadPage);
