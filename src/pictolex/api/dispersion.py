"""The `dispersion` verb."""

from typing import Any

from pictolex.compute.threads import use_threads
from pictolex.core.options import shared_options
from pictolex.evaluation.dispersion import Dispersion
from pictolex.pipeline.arguments import Layers
from pictolex.pipeline.images import load_picture_sets


@shared_options()
def dispersion(
    images: Any, *, encoder: str | None = None, layers: Layers = (), threads: int | None = None
) -> Dispersion:
    """How unlike each word's pictures are. Concrete words score low.

    Args:
        images: a folder of pictures, a file of features, or the result of `encode`.
    """
    with use_threads(threads):
        return Dispersion.of(load_picture_sets([images], [None], encoder, layers)[0])
