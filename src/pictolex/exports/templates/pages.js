// Lays the entries out in pages with guide words, just before printing.
// CSS has `string-set` for guide words, but browsers ignore it. So this decides itself what each page holds.
(() => {
  // Of a column's height. The rest is room for lines that break in another place on paper than on screen.
  const FILLED = 0.975;
  const pages = document.getElementById("pages");
  let homes = [];  // the elements that were moved, each with its place on the screen

  function element(tag, className, ...children) {
    const made = Object.assign(document.createElement(tag), { className });
    made.append(...children);
    return made;
  }

  function addPage(part, columns, header = element("header", "")) {
    const filled = columns.map((blocks) => {
      const column = element("div", "column");
      for (const block of blocks) column.append(block);
      return column;
    });
    const page = element("div", `page ${part.classList[1]}`, header, element("div", "columns", ...filled));
    page.dir = part.dir;
    return pages.appendChild(page);
  }

  // All the blocks are measured in one long column, so that the browser lays them out only once.
  function inColumns(part, blocks) {
    const trial = addPage(part, [blocks, []]);
    const room = FILLED * parseFloat(getComputedStyle(trial.querySelector(".column")).minHeight);
    const heights = blocks.map((block) => block.getBoundingClientRect().height);
    trial.remove();
    const columns = [[]];
    let used = 0;
    blocks.forEach((block, at) => {
      const isHeading = block.matches("h2, h3"), followsHeading = blocks[at - 1]?.matches("h2, h3");
      const needed = heights[at] + (isHeading ? heights[at + 1] : 0);  // a heading stays with its first entry
      if (used && !followsHeading && used + needed > room) {
        columns.push([]);
        used = 0;
      }
      columns.at(-1).push(block);
      used += heights[at];
    });
    return columns;
  }

  function headerOf(blocks) {
    const headwords = blocks.map((block) => block.querySelector(".headword")).filter(Boolean);
    const guide = (headword) => Object.assign(element("span", "guide", headword.textContent), { lang: headword.lang });
    const number = element("span", "", String(pages.children.length + 1));
    return element("header", "", guide(headwords[0]), number, guide(headwords.at(-1)));
  }

  function restore() {
    for (const [parent, children] of homes) for (const child of children) parent.append(child);
    homes = [];
    pages.replaceChildren();
    document.body.classList.remove("paginated");
  }

  function paginate() {
    restore();
    const parts = [...document.querySelectorAll(".part")];
    homes = [...document.querySelectorAll(".letter")].map((letter) => [letter, [...letter.children]]);
    for (const part of parts) {
      const title = part === parts[0] ? [] : [part.querySelector("h2").cloneNode(true)];
      const columns = inColumns(part, [...title, ...part.querySelectorAll(".letter > *")]);
      const across = part.id === "words" ? 2 : 3;
      for (let first = 0; first < columns.length; first += across) {
        const onPage = columns.slice(first, first + across);
        addPage(part, onPage, headerOf(onPage.flat()));
      }
    }
    document.body.classList.add("paginated");
  }

  addEventListener("beforeprint", paginate);
  addEventListener("afterprint", restore);
})();
