"""The networks that a fit starts from."""

from pictolex.compute.network import Network
from pictolex.ranker.networks import get_fallback_kinds, select_network

CSLS_OFFSET = 4  # a pair is likely if its csls is a few units above 0


def select_or_initialize(kind, features, networks):
    """Return the network that a run would use, or a line through the first feature for a kind that has none yet."""
    names = [kind, *get_fallback_kinds(kind)] if "csls" in features else [kind]
    if any(name in networks for name in names):
        return select_network(kind, features, networks)
    first = next(iter(features))
    offset = CSLS_OFFSET if first == "csls" else 0
    return Network.of({"features": [first], "slope": 1, "inner": [[]], "biases": [], "outer": [], "offset": offset})
