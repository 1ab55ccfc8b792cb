"""Any picture that Pillow reads, or a phone's HEIC, as upright RGB."""

import io
import warnings
from functools import cache

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

MOST_PIXELS = 120_000_000  # after a JPEG's reduction
LONGEST_SIDE = 65_535  # as in JPEG; resizing a long thin picture takes far more memory than its pixels do

# We apply our own limit, and a warning for each large photograph would bury the progress bar.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


class UnreadablePictureError(Exception):
    """The reason that a picture is skipped."""


def decode(content: bytes, least_side: int) -> Image.Image:
    """The first frame, transparent parts on white. A JPEG is decoded at the smallest scale that keeps `least_side`."""
    if content[4:8] == b"ftyp":
        _register_heic()
    try:
        picture: Image.Image = Image.open(io.BytesIO(content))
        if picture.format == "EPS":  # Pillow would run it as a program, through Ghostscript
            raise UnreadablePictureError("PostScript is not read")
        picture.draft("RGB", (least_side, least_side))
        if picture.width * picture.height > MOST_PIXELS:
            raise UnreadablePictureError(f"over the limit of {MOST_PIXELS:,} pixels")
        if max(picture.size) > LONGEST_SIDE:
            raise UnreadablePictureError(f"over the limit of {LONGEST_SIDE:,} pixels a side")
        ImageOps.exif_transpose(picture, in_place=True)
        return _as_rgb(picture)
    except UnreadablePictureError:
        raise
    except Image.DecompressionBombError as error:
        raise UnreadablePictureError(f"over the limit of {MOST_PIXELS:,} pixels") from error
    except UnidentifiedImageError as error:
        raise UnreadablePictureError("not a picture") from error
    except Exception as error:  # Pillow's decoders raise many kinds on damaged data
        raise UnreadablePictureError(f"damaged ({error})") from error


@cache
def _register_heic() -> None:
    """pi-heif only decodes, and so is under the LGPL. pillow-heif's wheels also hold an encoder, under the GPL."""
    from pi_heif import register_heif_opener

    register_heif_opener()


def _as_rgb(picture: Image.Image) -> Image.Image:
    if picture.mode.startswith(("I", "F")):  # Pillow's own conversion would clip these to white
        levels = np.nan_to_num(np.asarray(picture, np.float32))
        white = (
            65535 if picture.mode.startswith("I;16") else next(w for w in (1, 255, 65535, np.inf) if levels.max() <= w)
        )
        picture = Image.fromarray(
            np.rint(levels.clip(0) * (255 / min(white, max(65535, float(levels.max()))))).astype(np.uint8)
        )
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB")
