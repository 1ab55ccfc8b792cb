// The list of words. Only the rows in view exist, so its length does not matter.

import { $, element, percent } from "./elements.js";
import { get } from "./server.js";

const HEIGHT = 32;
const MARGIN = 15;
const MARKS = { checked: "✓", bulk: "≈", "no translation": "∅", open: "" };

export class WordList {
  ids = [];
  at = 0;
  edition = null; // of the run's candidates. Another one numbers the words anew.
  #search = "";
  #rows = new Map();
  #asked = new Set();
  #view = $("#list");

  constructor(choose) {
    this.#view.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(this.#view);
    this.#view.addEventListener("click", (event) => {
      const row = event.target.closest("[data-at]");
      if (row) choose(Number(row.dataset.at));
    });
  }

  replace(ids, edition, search) {
    Object.assign(this, { ids, edition });
    this.#search = search;
    this.#rows = new Map();
    this.#asked = new Set();
    this.#view.firstElementChild.style.height = `${ids.length * HEIGHT}px`;
  }

  update(word) {
    if (word.edition !== this.edition) return;
    // What a search matched comes only with the rows, so the row must not pass for loaded before that.
    if (this.#rows.has(word.id) || !this.#search) this.#rows.set(word.id, { ...this.#rows.get(word.id), ...word });
    this.#draw();
  }

  select(at) {
    this.at = at;
    const { scrollTop, clientHeight } = this.#view;
    const room = Math.min(4 * HEIGHT, clientHeight / 3);
    this.#view.scrollTop = Math.min(at * HEIGHT - room, Math.max(scrollTop, (at + 1) * HEIGHT + room - clientHeight));
    this.#draw();
  }

  #draw() {
    const { scrollTop, clientHeight } = this.#view;
    const first = Math.max(0, Math.floor(scrollTop / HEIGHT) - MARGIN);
    const ids = this.ids.slice(first, Math.ceil((scrollTop + clientHeight) / HEIGHT) + MARGIN);
    this.#view.firstElementChild.replaceChildren(...ids.map((id, n) => this.#row(this.#rows.get(id), first + n)));
    this.#load(ids.filter((id) => !this.#rows.has(id) && !this.#asked.has(id)));
  }

  async #load(ids) {
    if (!ids.length) return;
    const [rows, asked] = [this.#rows, this.#asked];
    for (const id of ids) asked.add(id);
    try {
      const answer = await get("rows", [["search", this.#search], ...ids.map((id) => ["id", id])]);
      if (answer.edition !== this.edition) return;
      // A decision that was made meanwhile is newer than this answer.
      for (const id of ids) if (!rows.has(id)) rows.set(id, answer.rows[id]);
      this.#draw();
    } catch {
      for (const id of ids) asked.delete(id);
    }
  }

  #row(word, at) {
    const confidence = word?.match ? word.matchConfidence : word?.confidence;
    const cells = word && [
      element("span", { class: "mark", title: word.state }, MARKS[word.state]),
      element("bdi", { class: "source" }, word.word),
      element("bdi", { class: "shown" }, word.match ? element("mark", {}, word.match) : word.shown),
      word.disputed && element("small", { class: "disputed", title: "Reviewers disagree" }, "≠"),
      word.note && element("small", { title: word.note }, "✎"),
      word.state === "open" && confidence !== null && element("small", {}, percent(confidence)),
    ];
    const attributes = { role: "option", "data-at": at, "aria-selected": at === this.at, "data-state": word?.state };
    const row = element("div", attributes, cells);
    row.style.top = `${at * HEIGHT}px`;
    return row;
  }
}
