"""A network that can be trained, and the descent that trains several together."""

import zlib

import numpy as np

from pictolex.compute.network import Network

HIDDEN_SIZE = 12
RATE = 0.02
DECAY = 1.5e-5
LEAST_SPREAD = 0.2  # so that a feature that hardly varied in the fit cannot swamp the others in a run


class Learner:
    """A `Network` over standardised features. It starts from small random weights, drawn by `kind` and `seed`."""

    def __init__(self, kind, features, samples, slope, seed=0, hidden_size=HIDDEN_SIZE):
        rng = np.random.default_rng([seed, zlib.crc32(kind.encode())])
        self.features, self._mean, self._spread = features, samples.mean(axis=0), samples.std(axis=0) + LEAST_SPREAD
        starts = {
            "log slope": np.log(slope),
            "inner": rng.normal(0, 0.3, (len(features), hidden_size)),
            "biases": rng.normal(0, 0.3, hidden_size),
            "outer": rng.normal(0, 0.05, hidden_size),
            "offset": 0,
        }
        self.parameters = {name: np.array(start, samples.dtype) for name, start in starts.items()}

    def forward(self, rows):
        """The rows' log odds, and a function from the loss's gradient in those to its gradient in each parameter."""
        slope, inner, biases, outer, offset = self._unstandardised()
        line, sums = (
            rows[:, 0] * slope,
            inner.T @ rows.T,
        )  # a row for each hidden unit, which NumPy runs through fastest
        sums += biases[:, None]
        damping = 1 / (1 + abs(sums))
        hidden = sums * damping

        def backward(gradient):
            in_sums = damping**2 * gradient
            in_biases = in_sums.sum(axis=1) * outer
            in_inner = ((in_sums @ rows).T * outer - np.outer(self._mean, in_biases)) / self._spread[:, None]
            parts = gradient @ line, in_inner, in_biases, hidden @ gradient, gradient.sum()
            return dict(zip(self.parameters, parts, strict=True))

        return line + outer @ hidden + offset, backward

    def network(self):
        """Rounded as it will be stored."""
        return Network(self.features, *(np.float32(np.round(np.float64(part), 5)) for part in self._unstandardised()))

    def _unstandardised(self):
        log_slope, inner, biases, outer, offset = self.parameters.values()
        inner = inner / self._spread[:, None]
        return np.exp(log_slope), inner, biases - self._mean @ inner, outer, offset


def averaged(networks):
    """One network whose log odds are the mean of theirs."""
    features, slopes, inners, biases, outers, offsets = zip(*networks, strict=True)
    outer = np.concatenate(outers) / len(networks)
    return Network(features[0], np.mean(slopes), np.hstack(inners), np.concatenate(biases), outer, np.mean(offsets))


def descend(learners, gradients, steps):
    """Adam, with a rate that falls to 0. `gradients()` gives one batch's as (kind, gradient of each parameter)."""
    means = {
        (kind, name): np.zeros_like(value) for kind in learners for name, value in learners[kind].parameters.items()
    }
    squares = {key: mean.copy() for key, mean in means.items()}
    for step in range(1, steps + 1):
        totals = dict.fromkeys(means, 0)
        for kind, found in gradients():
            for name, gradient in found.items():
                totals[kind, name] += gradient
        rate = RATE * (1 - step / steps) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        for key, gradient in totals.items():
            value = learners[key[0]].parameters[key[1]]
            gradient = gradient + 2 * DECAY * value * (key[1] in ("inner", "outer"))
            means[key] += 0.1 * (gradient - means[key])
            squares[key] += 0.001 * (gradient**2 - squares[key])
            value -= rate * means[key] / (np.sqrt(squares[key]) + 1e-8)
