// The dialogs that add a word and a picture. Each stays open until it is saved, so that an error is beside its field.

import { enqueueViewChange } from "./attention.js";
import { save } from "./deciding.js";
import { openEditor } from "./editor.js";
import { $, showStatus } from "./elements.js";
import { post, put } from "./server.js";
import { loadList, now, show } from "./session.js";
import { viewState } from "./view_state.js";

function openDialog(dialog) {
  dialog.querySelector("form").reset();
  dialog.querySelector(".failed").textContent = "";
  dialog.showModal();
}

// `send` takes the form's fields and returns the server's answer, which `finish` then shows.
function handleSubmit(dialog, send, finish) {
  dialog.querySelector("form").addEventListener("submit", async ({ target: form }) => {
    const submitButton = form.querySelector(".primary");
    submitButton.disabled = true;
    await enqueueViewChange(async () => {
      const answer = await send(form.elements).catch((error) => {
        form.querySelector(".failed").textContent = error.message;
        showStatus();
        if (!dialog.open) throw error;
      });
      if (!answer) return;
      dialog.close();
      await finish(answer);
    });
    submitButton.disabled = false;
  });
}

export function openWordDialog() {
  openDialog($("#add-word"));
  $("#add-word input").value = viewState.search;
  $("#add-word input").select();
}

handleSubmit(
  $("#add-word"),
  ({ word }) => save(() => post("words", { word: word.value })),
  async ({ word, step }) => {
    document.body.classList.remove("listing");
    await loadList(word.word, true);
    if (step) openEditor("correct");
    else showStatus("That word is listed already.");
  },
);

export function openPictureDialog() {
  if (!now.word) return;
  $("#add-picture").dataset.entryId = now.word.id;
  $("#add-picture h2 bdi").textContent = now.word.word;
  openDialog($("#add-picture"));
}

async function uploadPicture({ file, credit }) {
  const [content] = file.files;
  const maxBytes = Number(file.dataset.maxBytes);
  if (content.size > maxBytes) throw new Error(`That file is over the limit of ${maxBytes / 1e6} MB. Choose a smaller one.`);
  return save(() => put(`words/${$("#add-picture").dataset.entryId}/picture`, content, { credit: credit.value }));
}

handleSubmit($("#add-picture"), uploadPicture, ({ word }) => word.id === now.word?.id && show(word));
