"""python benchmarks/search.py QUERIES.vec TARGETS.vec PYTHON: reading against gensim, and top 10 against faiss.

PYTHON is one that has gensim, which needs Python 3.13 or earlier.
"""

import os
import sys
import tempfile

import faiss
import numpy as np
from timing import bare_product, command, report, timed

from pictolex.compute.threads import for_each
from pictolex.core.arrays import spans, unit_rows
from pictolex.formats.vectors import read_vectors
from pictolex.search.index import Index
from pictolex.search.products import FloatProduct, OnnxProduct, fastest_product
from pictolex.search.tiles import TILE_COLUMNS, TILE_ROWS

GENSIM = """
import sys, time
from gensim.models import KeyedVectors
start = time.perf_counter()
KeyedVectors.load_word2vec_format(sys.argv[1], limit=200_000)
print(time.perf_counter() - start)
"""

queries = unit_rows(read_vectors(sys.argv[1], 10_000).matrix)
with tempfile.TemporaryDirectory() as os.environ["PICTOLEX_CACHE"]:
    ours, vectors = timed(lambda: read_vectors(sys.argv[2]))
    cached, _ = timed(lambda: read_vectors(sys.argv[2]))
theirs = float(command(sys.argv[3], "-c", GENSIM, sys.argv[2]).output.split()[-1])
report(
    f"gensim reads {len(vectors):,} vectors",
    theirs,
    ours,
    f"Ours also fills the cache, which takes {cached:.2f} s to read.",
)
targets = unit_rows(vectors.matrix)


def with_faiss():
    index = faiss.IndexFlatIP(targets.shape[1])
    index.add(targets)
    return index.search(queries, 10)


def bare_tiles(product):
    """Only the multiplications, in the same tiles and threads."""
    packed = [product.pack_targets(targets[part])[0] for part in spans(len(targets), TILE_COLUMNS)]
    blocks = [product.pack_queries(queries[part])[0] for part in spans(len(queries), TILE_ROWS)]
    return timed(lambda: for_each(lambda block: [product.multiply(block, tile).shape for tile in packed], blocks))[0]


default = fastest_product(*targets.shape)
ours, found = timed(lambda: Index(targets).top(queries, 10), 3)
theirs, (scores, rows) = timed(with_faiss)
same = (
    f"Same answers: {(rows == found.targets).mean():.5%}; largest score gap {np.abs(scores - found.scores).max():.1e}"
)
print(f"Top 10 for {len(queries):,} x {len(targets):,} x {targets.shape[1]} with {type(default).__name__}")
report("faiss IndexFlatIP", theirs, ours, same)
report("NumPy's bare float32 product", timed(lambda: bare_product(queries, targets), 2)[0], ours)
report("Our bare int8 product", bare_tiles(default), ours)
for product in (OnnxProduct(), FloatProduct()):
    seconds, other = timed(lambda product=product: Index(targets, product).top(queries, 10), 2)
    report(
        f"Our search with {type(product).__name__}", seconds, ours, f"Same: {(other.targets == found.targets).all()}"
    )
