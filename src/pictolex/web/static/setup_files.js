// The file fields of the setup page: collecting dropped or chosen files, uploading them, and listing them.

import { $, element, plural, thousands } from "./elements.js";
import { address } from "./server.js";

const CONCURRENT_UPLOADS = 4; // a browser opens six connections to a host, and other requests need one
const limits = $("main").dataset;
const ignoredNames = new Set(limits.ignoredNames.split("/"));

const isVisible = (name) => !name.startsWith(".") && !ignoredNames.has(name.toLowerCase());

export function formatBytes(bytes) {
  if (bytes >= 1e9) return `${+(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${thousands(bytes / 1e6)} MB` : `${Math.ceil(bytes / 1e3)} kB`;
}

// Without a `name`, DELETE removes all the field's files.
export async function requestFile(method, field, name, body) {
  const response = await fetch(address(`/api/files/${field}`, name ? { file: name } : {}), { method, body }).catch(() => {
    throw new Error(`${name ?? "The request"} could not be sent. Check that pictolex is still running, and try again.`);
  });
  if (!response.ok) throw new Error((await response.json()).error);
}

// Yields [path, File] for a dropped file, or for everything in a dropped directory.
async function* walkEntry(entry) {
  if (!isVisible(entry.name)) return;
  if (entry.isFile) {
    yield [entry.fullPath.replace(/^\//, ""), await new Promise((resolve, reject) => entry.file(resolve, reject))];
    return;
  }
  const reader = entry.createReader();
  const readBatch = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  for (let batch = await readBatch(); batch.length; batch = await readBatch()) {
    for (const child of batch) yield* walkEntry(child);
  }
}

// Call this while the drop event is being dispatched, since `transfer` is emptied afterwards.
export async function listDroppedFiles(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const files = [];
  for (const [entry, file] of items.map((item) => [item.webkitGetAsEntry(), item.getAsFile()])) {
    files.push(...(entry?.isDirectory ? await Array.fromAsync(walkEntry(entry)) : [[file.name, file]]));
  }
  return files;
}

export const listChosenFiles = (input) => [...input.files].map((file) => [file.webkitRelativePath || file.name, file]);

// If all the files are in one directory, the paths are made relative to it. The exception is a directory without
// subdirectories that joins images which have a directory for each word, since its name is then one more word.
function normalizePaths(field, files) {
  const visibleFiles = files.filter(([path]) => path.split("/").every(isVisible));
  const root = `${visibleFiles[0]?.[0].split("/")[0]}/`;
  const hasOneRoot = visibleFiles.every(([path]) => path.startsWith(root));
  const hasWordDirectories = field === "images" && $("#images bdi")?.textContent.includes("/");
  const isWordDirectory = hasWordDirectories && visibleFiles.every(([path]) => path.split("/").length === 2);
  return visibleFiles.map(([path, file]) => [hasOneRoot && !isWordDirectory ? path.slice(root.length) : path, file]);
}

function checkLimits(field, files) {
  const largeFile = files.find(([, file]) => file.size > limits.maxFileBytes);
  if (!files.length) throw new Error("There are no files in that.");
  if (files.length > 1 && !$(`#${field} [multiple]`)) throw new Error("Give just one file here.");
  if (files.length > limits.maxFileCount) throw new Error(`A run takes at most ${thousands(limits.maxFileCount)} files.`);
  if (largeFile) throw new Error(`${largeFile[0]} is over the limit of ${formatBytes(limits.maxFileBytes)} for one file.`);
}

// A file that fails does not stop the others. The first failure is thrown at the end.
export async function uploadFiles(field, givenFiles) {
  const files = normalizePaths(field, givenFiles);
  checkLimits(field, files);
  const [status, pendingFiles, errors] = [$(`#${field} .upload`), files.values(), []];
  let finishedCount = 0;
  function showProgress() {
    status.querySelector("progress").value = finishedCount / files.length;
    status.querySelector("span").textContent = `Copying: ${thousands(finishedCount)} of ${plural(files.length, "file")}`;
  }
  async function uploadPendingFiles() {
    for (const [path, file] of pendingFiles) {
      await requestFile("PUT", field, path, file).catch((error) => errors.push(error));
      finishedCount++;
      showProgress();
    }
  }
  showProgress();
  status.hidden = false;
  await Promise.all(Array.from({ length: CONCURRENT_UPLOADS }, uploadPendingFiles));
  status.hidden = true;
  if (errors.length > 1) errors[0].message += ` In all, ${thousands(errors.length)} files were not added.`;
  if (errors.length) throw errors[0];
}

// A button with the class "remove" has the name of its file as its value, or no value if it removes all.
export function showFiles(field, { count, bytes, names }) {
  const renderButton = (value, label, text) => element("button", { type: "button", class: "remove link", value, "aria-label": label }, text);
  const items = names.map((name) => element("li", {}, element("bdi", {}, name), renderButton(name, `Remove ${name}`, "✕")));
  if (count > names.length) items.push(element("li", { class: "quiet" }, `and ${thousands(count - names.length)} more`));
  $(`#${field} ul`).replaceChildren(...items);
  const total = [`${plural(count, "file")}, ${formatBytes(bytes)}`, renderButton("", "Remove all", "Remove all")];
  $(`#${field} .total`).replaceChildren(...(count > 1 ? total : []));
}
