"""What an encoder is, and the steps that encoders share."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from pictolex.core.arrays import Floats, unit_rows
from pictolex.core.errors import InputError
from pictolex.core.progress import format_list

LIGHT_ENCODER = "facebook/dinov2-small"  # a small download and four times the speed, but it knows no words
DEFAULT_ENCODER = "google/siglip2-base-patch16-224"
IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


class Encoder(Protocol):
    identity: str  # changes whenever the features would
    side: int  # the fewest pixels a side that it needs
    batch: int = 1  # how many pictures it is best given at once
    load_again: Callable[[], Encoder] | None = None  # for a cluster's workers; without it, it runs on this machine

    def prepare(self) -> None:
        """Do the slow part of loading. It is called only if some picture is not in the cache."""

    def encode(self, picture: Image.Image) -> Floats:
        """One RGB picture's features. Many threads call this at once."""

    def encode_all(self, pictures: Iterable[Image.Image]) -> list[Floats]:
        """As `encode` on each. No picture's features depend on the others."""
        return [self.encode(picture) for picture in pictures]


def resized(
    picture: Image.Image, height: int, width: int, how: Image.Resampling = Image.Resampling.BICUBIC
) -> NDArray[np.uint8]:
    """The whole picture, uncropped, as height × width × 3."""
    return np.asarray(picture.resize((width, height), how))


def standardised(pixels: NDArray[np.uint8], mean: ArrayLike, deviation: ArrayLike) -> Floats:
    """A batch of one picture, channels first."""
    return np.ascontiguousarray(((pixels / 255 - np.asarray(mean)) / deviation).transpose(2, 0, 1)[None], np.float32)


def pooled(output: Any) -> Any:
    """A layer's array or tensor as a row a picture: the mean of a feature map, or the first of a row of tokens."""
    if output.ndim == 4:
        return output.mean(axis=(2, 3))
    return output[:, 0] if output.ndim == 3 else output if output.ndim == 2 else output.reshape(1, -1)


def joined(layers: Sequence[Floats]) -> Floats:
    """Several layers are each normalised and then concatenated (Kiela et al. 2015, section 4.3)."""
    return np.concatenate(layers if len(layers) == 1 else [unit_rows(layer[None])[0] for layer in layers]).astype(
        np.float32
    )


def check_layers(asked: Sequence[str], known: Collection[str], model: str) -> None:
    for layer in asked:
        if layer not in known:
            raise InputError(
                f"{model} has no layer {layer!r}. From the last, it has: {format_list(list(known)[::-1], 15)}."
            )
