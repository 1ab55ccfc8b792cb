"""A summary of how unlike each word's pictures are."""

from dataclasses import dataclass

import numpy as np

from pictolex.core.pictures import PictureSets
from pictolex.signals import pictures as metrics


@dataclass(frozen=True)
class Dispersion:
    """Each word's image dispersion (None with one picture), and the language's mean and standard deviation."""

    words: dict[str, float | None]
    mean: float | None
    deviation: float | None

    @classmethod
    def of(cls, pictures: PictureSets) -> Dispersion:
        values = metrics.dispersion(pictures).astype(float)
        defined = values[~np.isnan(values)]
        words = {
            word: None if np.isnan(value) else value
            for word, value in zip(pictures.words, values.tolist(), strict=True)
        }
        return cls(words, *((float(defined.mean()), float(defined.std())) if len(defined) else (None, None)))

    def __str__(self) -> str:
        return (
            "undefined: no word has two pictures"
            if self.mean is None
            else f"{self.mean:.3f} (σ = {self.deviation:.3f})"
        )
