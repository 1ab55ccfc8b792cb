"""python benchmarks/many_pictures.py FOLDER [COUNT]: the memory of `encode`, and the time of a repeated run.

The pictures are 500 × 375 JPEGs of about 50 kB, made in FOLDER. So that a small machine can reach the count, the model
is one made-up matrix, which gives as many features as the default encoder does.
"""

import io
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from timing import PICTOLEX, command

PICTURES_PER_WORD = 100  # as in MMID


def make_model(path):
    weights = numpy_helper.from_array(np.random.default_rng(0).random((3 * 8 * 8, 384), np.float32), "weights")
    nodes = [helper.make_node("Flatten", ["in"], ["flat"]), helper.make_node("MatMul", ["flat", "weights"], ["out"])]
    given = helper.make_tensor_value_info("in", TensorProto.FLOAT, [1, 3, 8, 8])
    graph = helper.make_graph(nodes, "made up", [given], [onnx.ValueInfoProto(name="out")], [weights])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)


def make_pictures(folder, count):
    """Bytes after a JPEG's end make each file distinct without changing the work of decoding it."""
    content = io.BytesIO()
    noise = np.random.default_rng(0).integers(0, 256, (75, 100, 3), np.uint8)
    Image.fromarray(noise).resize((500, 375), Image.Resampling.BICUBIC).save(content, "JPEG", quality=70)
    for number in range(count):
        file = folder / f"word{number // PICTURES_PER_WORD}" / f"{number % PICTURES_PER_WORD}.jpg"
        if not file.exists():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content.getvalue() + str(number).encode())
    time.sleep(3)  # files that have just changed are always read again
    return content.tell()


root, most = Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else 100_000
root.mkdir(parents=True, exist_ok=True)
make_model(model := root / "model.onnx")
for count in (most // 10, most):
    size = make_pictures(root / str(count), count)
    with tempfile.TemporaryDirectory(dir=root) as scratch:
        encode = [*PICTOLEX, "encode", root / str(count), "--encoder", model]
        print(f"{count:,} pictures of {size // 1000} kB")
        for name, more in (("first run", []), ("again", []), ("again, with -o", ["-o", f"{scratch}/features"])):
            run = command(*encode, *more, env=os.environ | {"PICTOLEX_CACHE": scratch})
            print(f"  {name}: {run};{run.output.rpartition(':')[2].splitlines()[0]}", flush=True)
