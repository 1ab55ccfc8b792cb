"""python benchmarks/gpu.py [MODEL]: `encode` and the exact search on a GPU, against the same machine's CPU."""

import os
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from timing import timed

import pictolex
from pictolex.compute.choice import use_machines
from pictolex.compute.threads import thread_count
from pictolex.core.arrays import unit_rows
from pictolex.encoders.base import DEFAULT_ENCODER
from pictolex.search.index import Index

PICTURES, WORDS, DIMENSIONS = 4000, 200_000, 300

model, rng = sys.argv[1] if sys.argv[1:] else DEFAULT_ENCODER, np.random.default_rng(0)
print(f"{torch.cuda.get_device_name()} against {thread_count()} cores")

with tempfile.TemporaryDirectory() as scratch:
    for number in range(PICTURES):
        path = Path(scratch, "few" if number < 32 else "many", str(number // 2), f"{number}.jpg")
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(rng.integers(0, 256, (24, 32, 3), np.uint8)).resize((640, 480)).save(path)
    os.environ["PICTOLEX_CACHE"], features = scratch, {}
    for device in ("cuda", "cpu"):
        encode = partial(pictolex.encode, encoder=model, device=device)
        starting, _ = timed(partial(encode, Path(scratch, "few")))
        seconds, pictures = timed(partial(encode, Path(scratch, "many")))
        features[device] = unit_rows(pictures.features)
        print(
            f"encode on {device}: {len(pictures.features) / seconds:.0f} pictures a second; {starting:.1f} s to start"
        )
    print(f"Mean cosine of the two devices' features: {(features['cuda'] * features['cpu']).sum(axis=1).mean():.3f}")

queries, targets = (unit_rows(rng.standard_normal((WORDS, DIMENSIONS), np.float32)) for _ in range(2))
found = {}
for device in ("cuda", "cpu"):
    with use_machines(device=device):
        Index(targets[:20_000]).top(queries[:5000], 10)  # compiles the loops
        seconds, found[device] = timed(lambda: Index(targets).top(queries, 10))
    print(f"{WORDS:,} × {WORDS:,} nearest neighbours on {device}: {seconds:.1f} s")
print("Same neighbours and scores:", all(map(np.array_equal, found["cuda"], found["cpu"], strict=True)))
print(f"Most GPU memory in use: {torch.cuda.max_memory_allocated() / 1e6:,.0f} MB")
