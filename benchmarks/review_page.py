"""The speed of saving, `translate`, the review page and `export`, on a made-up run of 100,000 words.

    python benchmarks/review_page.py

It needs the browser extra, and chromium on PATH. There are 200,000 vectors of 300 dimensions a side. The words that
are visited have six photo-sized pictures each, and so have their five candidates.
"""

import logging
import shutil
import statistics
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright
from timing import PICTOLEX, command, timed

import pictolex

WORDS, VECTORS, DIMENSIONS, CANDIDATES, STEPS = 100_000, 200_000, 300, 200, 30
QUIET = "--disable-gpu --disable-quic --disable-background-networking --disable-component-update --disable-sync"
# From the key to the frame that shows the next word, and to the one with all the pictures in view.
STEP = """async (key) => {
  const heading = () => document.querySelector("#word h2").textContent;
  const frame = () => new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
  const [before, start] = [heading(), performance.now()];
  document.body.dispatchEvent(new KeyboardEvent("keydown", { key, code: "", bubbles: true }));
  do await frame(); while (heading() === before);
  const shown = performance.now() - start;
  while ([...document.images].some((image) => !image.complete)) await frame();
  return [shown, performance.now() - start];
}"""


def pictures(folder, words, rng):
    group_ids = [word for word in words for _ in range(6)]
    files = [folder / f"{word}-{index}.jpg" for index, word in enumerate(group_ids)]
    for file in files:
        Image.fromarray(rng.integers(0, 256, (30, 40, 3), np.uint8)).resize((640, 480)).save(file)
    return replace(pictolex.PictureSets.of_rows(group_ids, rng.random((len(group_ids), 8))), files=files)


def save(folder):
    rng = np.random.default_rng(0)
    sources, targets = ([f"{side}{number}" for number in range(VECTORS)] for side in ("palabra", "word"))
    options = {
        "vectors": [(own, rng.standard_normal((VECTORS, DIMENSIONS), np.float32)) for own in (sources, targets)],
        "images": [pictures(folder, own, rng) for own in (sources[: 2 * STEPS + 1], targets[:CANDIDATES])],
        "words": sources[:WORDS],
        "candidates": targets[:CANDIDATES],
        "method": "text",
        "mapping": "none",
        "languages": ("es", "en"),
    }
    plain = timed(lambda: pictolex.induce(**options), 2)[0]
    saving = timed(lambda: pictolex.induce(**options, save=folder / "run"))[0]
    size = sum(path.stat().st_size for path in (folder / "run").rglob("*")) >> 20
    print(f"--save adds {saving - plain:.1f} s, and the run takes {size} MB", flush=True)


def browse(url):
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET.split()).new_page()
        has_word = "() => !!document.querySelector('#word h2')"
        seconds, _ = timed(lambda: (page.goto(url), page.wait_for_function(has_word)))
        print(f"the page opens in {seconds:.2f} s, with nothing cached")
        for name, key in (("next word", "j"), ("accept, then next word", "a")):
            times = []
            for _ in range(STEPS):
                page.wait_for_timeout(700)  # a quick reader
                times.append(page.evaluate(STEP, key))
            shown, whole = (
                f"median {statistics.median(own):.0f} ms, worst {max(own):.0f} ms" for own in zip(*times, strict=True)
            )
            print(f"{name}: {shown}; with all its pictures {whole}", flush=True)
        words = url.replace("/?", "/api/words?")
        for name, query in (("search", "search=bra999"), ("sort", "order=doubtful"), ("alphabet", "order=alphabet")):
            print(f"{name}: {timed(lambda query=query: page.request.get(f'{words}&{query}'))[0]:.2f} s")


if __name__ == "__main__":
    logging.disable(logging.WARNING)  # random vectors do not align
    with tempfile.TemporaryDirectory() as temporary:
        run = Path(temporary, "run")
        save(run.parent)
        for word in ("palabra99999", "PALABRA99999"):
            times = [command(*PICTOLEX, "translate", run, word).seconds for _ in range(5)]
            print(f"translate {word}: {statistics.median(times):.2f} s, the whole command")
        with subprocess.Popen([*PICTOLEX, "review", run, "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
            try:
                browse(server.stdout.readline().strip())
            finally:
                server.terminate()
        for ending in ("tsv", "tbx", "xlsx"):
            done = command(*PICTOLEX, "export", run, "-o", f"{run}.{ending}")
            print(f"export .{ending}: {done.seconds:.1f} s")
