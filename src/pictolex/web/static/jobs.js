// Re-inducing and exporting. They run on the server while reviewing goes on, each with a notice of its own.

import { enqueueViewChange } from "./attention.js";
import { $, element, sleep, thousands } from "./elements.js";
import { address, get, post } from "./server.js";
import { reloadList } from "./session.js";
import { backgroundSaves } from "./queue.js";

const POLL_MILLISECONDS = 300;
const NAMES = { reinduce: "Re-inducing", export: "Exporting" };

const watched = new Set();

// A notice stays until it is dismissed, or the job is started again.
function notify(verb, state, ...content) {
  const notice = $(`#${verb}-job`);
  Object.assign(notice, { hidden: false, className: `notice ${state}` });
  notice.querySelector("span").replaceChildren(...content);
  if (verb !== "export") return;
  // The dialog stays open until the export has succeeded, so that a choice can be corrected beside its error.
  Object.assign($("#export-status"), { className: state, textContent: ["running", "failed"].includes(state) ? content[0] : "" });
  $("#export .primary").disabled = state === "running";
}

function drawProgress(verb, { step, done, total }) {
  const bar = $(`#${verb}-job progress`);
  if (total) bar.value = done / total;
  else bar.removeAttribute("value");
  const amount = total ? `, ${thousands(done)} of ${thousands(total)}` : "";
  notify(verb, "running", step ? `${NAMES[verb]}: ${step}${amount}` : `${NAMES[verb]}…`);
}

// `finish` takes the job once it has succeeded, and returns what to say.
async function watch(verb, start, finish) {
  if (watched.has(verb)) return;
  watched.add(verb);
  drawProgress(verb, {});
  try {
    await backgroundSaves;
    let job = await start();
    while (job.running) {
      drawProgress(verb, job);
      await sleep(POLL_MILLISECONDS);
      job = await get(`jobs/${verb}`).catch((error) => {
        if (error.answer) throw error;
        return { running: true, step: "waiting for the server to answer" }; // the job goes on without the page
      });
    }
    if (job.problem) throw new Error(job.problem);
    notify(verb, job.warnings ? "warned" : "done", await finish(job), ...(job.warnings ?? []).map((warning) => ` ${warning}`));
  } catch (error) {
    notify(verb, "failed", `${NAMES[verb]} failed. ${error.message}`);
  }
  watched.delete(verb);
}

async function showNewCandidates() {
  await enqueueViewChange(reloadList);
  return "Re-induced. Your decisions are as they were.";
}

export const reinduce = () => watch("reinduce", () => post("jobs/reinduce", {}), showNewCandidates);

// After a reload, this resumes watching the jobs that are running, and shows the results that still matter.
export async function resumeJobs() {
  const [reinduction, lastExport] = await Promise.all([get("jobs/reinduce"), get("jobs/export")]);
  if (reinduction.running || reinduction.problem) watch("reinduce", () => reinduction, showNewCandidates);
  if (lastExport.file) watch("export", () => lastExport, lastExport.running ? download : describeExport);
}

function describeExport({ file, result }) {
  const href = address(`/downloads/${file.split("/").map(encodeURIComponent).join("/")}`);
  return element("span", {}, "Exported ", element("a", { href, download: "" }, file.split("/").at(-1)), `. ${result}`);
}

function download(job) {
  const description = describeExport(job);
  description.querySelector("a").click();
  $("#export").close();
  return description;
}

// Empty fields are left out, so that each format keeps its defaults.
function exportChoices(form) {
  const choices = { source: "", target: "" };
  for (const field of form.querySelectorAll(":is(input, select):enabled")) {
    if (field.type === "checkbox") choices[field.name] = field.checked;
    else if (field.value) choices[field.name] = field.type === "number" ? field.valueAsNumber / 100 : field.value;
  }
  return choices;
}

function showFormatChoices() {
  const format = $("#export [name=format]").value;
  for (const group of document.querySelectorAll("#export [data-formats]")) {
    group.hidden = group.disabled = !group.dataset.formats.split(" ").includes(format);
  }
}

showFormatChoices();
$("#export [name=format]").addEventListener("change", showFormatChoices);
$("#export form").addEventListener("submit", ({ target }) => {
  const choices = exportChoices(target);
  watch("export", () => post("jobs/export", choices), download);
});
