"""python benchmarks/whole_vocabulary.py SOURCE.vec TARGET.vec SEED: CSLS for every word, against a bare product."""

import sys
import tempfile

from timing import PICTOLEX, bare_product, command, report, timed

from pictolex.formats.vectors import read_vectors

source, target, seed = sys.argv[1:]
with tempfile.TemporaryDirectory() as scratch:
    method = ["--method", "text", "--mapping", "vecmap", "--retrieval", "csls"]
    run = command(*PICTOLEX, "induce", "--vectors", source, target, "--seed", seed, *method, "-o", f"{scratch}/lexicon")
x, z = (read_vectors(path).matrix for path in (source, target))
seconds, _ = timed(lambda: bare_product(x, z))
report(f"NumPy's bare float32 product of {len(x):,} x {len(z):,}", seconds, run.seconds, f"Ours: {run}")
