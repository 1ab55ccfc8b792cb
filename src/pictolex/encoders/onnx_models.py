"""Any ONNX image model with named layers tapped, and the papers' AlexNet."""

import numpy as np
import onnx
from PIL import Image

from pictolex.compute.runtime import single_thread_session
from pictolex.core.arrays import Floats
from pictolex.core.errors import InputError
from pictolex.encoders.base import (
    IMAGENET_DEVIATION,
    IMAGENET_MEAN,
    Encoder,
    check_layers,
    joined,
    pooled,
    resized,
    standardised,
)
from pictolex.encoders.digests import fingerprint
from pictolex.encoders.hub import model_file
from pictolex.formats.files import PathLike, require_path

ALEXNET = "onnxmodelzoo/bvlcalexnet-12", "bvlcalexnet-12.onnx"
CAFFE_MEAN = np.array([104, 117, 123], np.float32)  # blue, green, red


class OnnxModel(Encoder):
    """The model takes float32 RGB, standardised as for ImageNet, channels first. A layer is a tensor's name."""

    def __init__(self, path: PathLike, layers: tuple[str, ...]) -> None:
        self._path = require_path(path)
        try:
            self._model = onnx.load(self._path)
            constants = {tensor.name for tensor in self._model.graph.initializer}
            (given,) = (value for value in self._model.graph.input if value.name not in constants)
            _, channels, height, width = (size.dim_value for size in given.type.tensor_type.shape.dim)
        except Exception as error:  # protobuf and onnx raise their own kinds
            raise InputError(f"{path} is not an ONNX model with one input of 4 dimensions ({error}).") from error
        if channels not in (0, 3) or given.type.tensor_type.elem_type != onnx.TensorProto.FLOAT:
            raise InputError(f"{path} must take float32 pictures as batch × 3 × height × width.")
        self._input, self._size = given.name, (height or 224, width or 224)
        self._taps = self._find_taps(layers)
        self.side = max(self._size)
        beside = sorted(self._path.parent.glob(f"{self._path.name}[._]data"))  # where large models keep their weights
        self.identity = (
            f"{type(self).__name__.lower()}:{'.'.join(map(fingerprint, [self._path, *beside]))}:{'+'.join(self._taps)}"
        )

    def _find_taps(self, layers: tuple[str, ...]) -> list[str]:
        check_layers(
            layers, dict.fromkeys(name for node in self._model.graph.node for name in node.output), str(self._path)
        )
        return list(layers) or [self._model.graph.output[0].name]

    def prepare(self) -> None:
        del self._model.graph.output[:]
        self._model.graph.output.extend(onnx.ValueInfoProto(name=tap) for tap in dict.fromkeys(self._taps))
        try:
            self._session = single_thread_session(self._model.SerializeToString())
            self.encode(Image.new("RGB", self._size))
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"{self._path} cannot be run on a picture: {error}") from error

    def encode(self, picture: Image.Image) -> Floats:
        pixels = standardised(resized(picture, *self._size), IMAGENET_MEAN, IMAGENET_DEVIATION)
        return joined([pooled(output).ravel() for output in self._session.run(self._taps, {self._input: pixels})])


class AlexNet(OnnxModel):
    """Caffe's reference AlexNet, as the ONNX model zoo publishes it. It takes BGR from 0 to 255, less the mean."""

    def __init__(self, path: str, layers: tuple[str, ...]) -> None:
        super().__init__(path or model_file(*ALEXNET, fallback_option="`encoder=alexnet:FILE`"), layers)

    def _find_taps(self, layers: tuple[str, ...]) -> list[str]:
        """As in Caffe, where the ReLU works in place, fc6 and fc7 are read after it."""
        pools, rectified = (
            [n.output[0] for n in self._model.graph.node if n.op_type == kind] for kind in ("MaxPool", "Relu")
        )
        if (len(pools), len(rectified)) != (3, 7):
            raise InputError(f"{self._path} is not AlexNet, which has 3 pooling layers and 7 ReLUs.")
        taps = {"pool5": pools[-1], "fc6": rectified[-2], "fc7": rectified[-1]}
        names = [layer.lower() for layer in layers] or ["fc7"]
        check_layers(names, taps, "AlexNet")
        return [taps[name] for name in names]

    def encode(self, picture: Image.Image) -> Floats:
        pixels = np.ascontiguousarray((resized(picture, *self._size)[..., ::-1] - CAFFE_MEAN).transpose(2, 0, 1)[None])
        return joined([output.ravel() for output in self._session.run(self._taps, {self._input: pixels})])
