// Finds entries by their headwords, inflected forms and translations, whatever the capitals and accents.
(() => {
  const MOST_RESULTS = 50;
  const PLAIN = { ł: "l", ø: "o", đ: "d", ð: "d", ħ: "h", ŧ: "t", ı: "i", æ: "ae", œ: "oe", ß: "ss", ς: "σ", _: " " };
  // Accents, Hebrew and Arabic vowel marks, hamza, and invisible marks.
  const OPTIONAL = /[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u064b-\u0655\u0670\u0640\u00ad\u200c-\u200f]/g;
  const keyOf = (text) => text.toLowerCase().normalize("NFKD").replace(OPTIONAL, "").replace(/[’‘`ʼʻꞌ]/g, "'")
    .replace(/[łøđðħŧıæœßς_]/g, (letter) => PLAIN[letter]).replace(/\s+/g, " ").trim();

  const form = document.getElementById("search"), input = form.querySelector("input");
  const results = document.getElementById("results"), [status, list] = results.children;
  let spellings = null;

  // Each spelling's field is 0 for a headword, 1 for a form, 2 for a translation and 3 for its forms, in order of importance.
  function readSpellings() {
    return [...document.querySelectorAll("main article")].flatMap((entry) => {
      const texts = (selector) => [...entry.querySelectorAll(selector)].map((element) => element.textContent);
      const getForms = (element) => element.dataset.forms?.split("|") ?? [];
      const targetForms = [...entry.querySelectorAll(".target")].flatMap(getForms);
      const fields = [texts(".headword"), [...texts(".form"), ...getForms(entry)], texts(".target"), targetForms];
      return fields.flatMap((words, field) => words.map((text) => ({ entry, field, text, key: keyOf(text) })));
    });
  }

  // As typed; then the whole spelling, a whole word of it, its start, or any part.
  function closeness({ text, key }, typed, wanted) {
    if (key === wanted) return text.toLowerCase() === typed.toLowerCase() ? 0 : 1;
    return ` ${key} `.includes(` ${wanted} `) ? 2 : key.startsWith(wanted) ? 3 : 4;
  }

  function matches(typed) {
    const wanted = keyOf(typed), best = new Map();
    const found = (spellings ??= readSpellings()).filter(({ key }) => key.includes(wanted))
      .map((spelling) => ({ ...spelling, closeness: closeness(spelling, typed, wanted) }))
      .sort((a, b) => a.closeness - b.closeness || a.field - b.field || a.key.length - b.key.length);
    for (const match of found) if (!best.has(match.entry)) best.set(match.entry, match);
    return [...best.values()];
  }

  function shown({ entry, field, text }) {
    const copy = entry.cloneNode(true);
    copy.removeAttribute("id");
    copy.dir = entry.closest(".part").dir;
    if (field !== 1) return [copy];
    const reason = Object.assign(document.createElement("p"), { className: "matched" });
    const [before, after = ""] = results.dataset.form.split("{form}");
    reason.append(before, Object.assign(document.createElement("bdi"), { textContent: text }), after);
    return [reason, copy];
  }

  function search() {
    const typed = input.value.trim(), found = keyOf(typed) ? matches(typed) : null;
    results.hidden = !found;
    for (const part of document.querySelectorAll("main, #contents")) part.hidden = Boolean(found);
    if (!found) return;
    const { none, one, several, truncated, separator } = results.dataset;
    const message = found.length > MOST_RESULTS ? truncated : [none, one][found.length] ?? several;
    const count = found.length.toLocaleString("en").replaceAll(",", separator);
    status.textContent = message.replace("{limit}", MOST_RESULTS).replace("{count}", count);
    list.replaceChildren(...found.slice(0, MOST_RESULTS).flatMap(shown));
    scrollTo(0, Math.min(scrollY, document.getElementById("reading").offsetTop));
  }

  form.hidden = false;
  form.addEventListener("submit", (event) => event.preventDefault());
  input.addEventListener("input", search);
})();
