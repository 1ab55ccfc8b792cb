"""The small networks that turn features into log odds."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from pictolex.core.arrays import Floats, spans

BATCH_SIZE = 4096  # rows, whose hidden layer then stays in the processor's cache


class Network(NamedTuple):
    """The first feature times a positive slope, plus a bounded correction from one hidden layer.

    So on data unlike any that it was fitted to, a clearly better score still wins.
    """

    features: list[str]
    slope: Floats
    inner: Floats
    biases: Floats
    outer: Floats
    offset: Floats

    @classmethod
    def of(cls, numbers: Mapping[str, Any]) -> Network:
        return cls(numbers["features"], *(np.array(numbers[field], np.float32) for field in cls._fields[1:]))

    def __call__(self, features: Mapping[str, Floats]) -> Floats:
        if missing := [name for name in self.features if name not in features]:
            raise KeyError(f"The network reads the features {missing}, but was given only {list(features)}")
        columns = [np.asarray(features[name]) for name in self.features]
        log_odds = np.empty(len(columns[0]), np.float32)
        for batch in spans(len(log_odds), BATCH_SIZE):
            rows = np.array([column[batch] for column in columns], np.float32)
            hidden = self.inner.T @ rows
            hidden += self.biases[:, None]
            hidden /= 1 + abs(hidden)
            log_odds[batch] = rows[0] * self.slope + self.outer @ hidden + self.offset
        return log_odds
