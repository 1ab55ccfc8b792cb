"""The fitted networks of the ranker: one for each kind of signal, and one for the confidence."""

import json
from collections.abc import Callable, Collection, Mapping
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

from pictolex.compute.network import Network

OTHER, CONFIDENCE = "other", "confidence"  # the networks that belong to no single kind of signal

NetworkSelector = Callable[[str, Collection[str]], Network]  # from a kind and the names of its features


def get_fallback_kinds(kind: str) -> list[str]:
    """Return the more general kinds: "pictures" for "pictures by siglip2", and then that of any primary signal."""
    return [kind.partition(" by ")[0], OTHER] if " by " in kind else [OTHER]


def select_network(kind: str, features: Collection[str], networks: Mapping[str, Network] | None = None) -> Network:
    """Return the network of `kind`, or of its nearest fallback, from `networks` or else from the shipped ones."""
    networks = load_shipped_networks() if networks is None else networks
    name = next((name for name in (kind, *get_fallback_kinds(kind)) if name in networks), None)
    if name is None:
        raise KeyError(f"There is no network for the kind {kind!r}")
    if missing := [feature for feature in networks[name].features if feature not in features]:
        raise KeyError(f"The network {name!r} reads features that the kind {kind!r} lacks: {missing}")
    return networks[name]


def read_networks(directory: Traversable) -> dict[str, Network]:
    """Return the network of each kind that has a file KIND.json."""
    paths = (path for path in directory.iterdir() if path.name.endswith(".json"))
    return {path.name.removesuffix(".json"): Network.of(json.loads(path.read_bytes())) for path in paths}


@cache
def load_shipped_networks() -> Mapping[str, Network]:
    return read_networks(files("pictolex.ranker") / "weights")
