"""Reading a TMX memory, against parsing it once with ElementTree's iterparse and doing nothing else.

python benchmarks/memories.py [UNITS]
"""

import random
import resource
import sys
import tempfile
import time
from pathlib import Path
from xml.etree import ElementTree

from pictolex.formats.parallel import read_segments

UNIT = '<tu><tuv xml:lang="de"><seg>{}.</seg></tuv><tuv xml:lang="en"><seg>{}.</seg></tuv></tu>\n'


def write_memory(path: Path, units: int) -> None:
    """Sentences of 12 made-up words. One in 20 has a tag, and one in 50 is untranslated."""
    rng = random.Random(0)
    sides = [["".join(rng.choices("abcdefghiklmnoprstuä", k=6)) for _ in range(5000)] for _ in range(2)]
    lines = [[" ".join(rng.choices(words, k=12)) for words in sides] for _ in range(10_000)]
    with path.open("w", encoding="utf-8") as file:
        file.write('<tmx><header srclang="de"/><body>\n')
        for number in range(units):
            source, target = lines[number % len(lines)]
            file.write(UNIT.format(source + "&lt;br/&gt;" * (number % 20 == 1), target if number % 50 else source))
        file.write("</body></tmx>")


def main(units: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "memory.tmx")
        write_memory(path, units)
        start = time.process_time()
        segment_count = sum(1 for _ in read_segments([path], "utf-8", ()))
        reading, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        start = time.process_time()
        for _, element in ElementTree.iterparse(path):
            if element.tag == "tu":
                element.clear()
        parsing = time.process_time() - start
    print(f"{segment_count:,} of {units:,} units read: {reading:.1f} s of CPU, {peak / 1024:.0f} MB at most")
    print(f"iterparse alone: {parsing:.1f} s; reading takes {reading / parsing:.2f} times as long")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
