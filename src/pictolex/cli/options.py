"""The shared options as flags, and messages that name them."""

import re
from argparse import Action, ArgumentParser, Namespace, _ActionsContainer
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pictolex.core.options import GLOSS_OPTIONS, ONE_OR_TWO, OPTIONS, SIDES, Group, Hardware, help_of, names_of

MACHINES = names_of(Hardware)
# Flags that the API takes as one mapping, or has no need of.
TRAINING: dict[str, dict[str, Any]] = {
    "dim": {"type": int, "metavar": "N", "help": "dimensions (default: 300)"},
    "window": {"type": int, "metavar": "N", "help": "default: 5, or 16 for merged documents"},
    "negatives": {"type": int, "metavar": "N", "help": "default: 15"},
    "epochs": {"type": int, "metavar": "N", "help": "default: 15"},
    "sample": {"type": float, "metavar": "T", "help": "thin out words more frequent than this, or 0 (default: 1e-4)"},
    "min_count": {"type": int, "metavar": "N", "help": "default: 5"},
    "learning_rate": {"type": float, "metavar": "R", "help": "default: 0.025, or 0.15 for BilBOWA"},
}
JOINT_TRAINING: dict[str, dict[str, Any]] = {
    "gamma": {"type": float, "help": "BilBOWA's weight on each language alone (default: 1)"},
    "delta": {"type": float, "help": "BilBOWA's weight on the sentence pairs (default: 1)"},
    "merge": {"metavar": "ratio|shuffle", "help": "how a pair of documents is merged (default: ratio)"},
}
EMBEDDING = TRAINING | JOINT_TRAINING
JSON = {"json": {"action": "store_true", "dest": "as_json", "help": "print the figures as JSON"}}
TAGGED_FILE = re.compile(r"([A-Za-z]{2,3}(?:[-_][A-Za-z\d]+)*)=(.+)")
NAMED_OPTION = re.compile(r"`([a-z_]+)(?:=([^`]*))?`")


def flag_of(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def add(parser: _ActionsContainer, *names: str, **overrides: Any) -> None:
    for name in names:
        keywords = (EMBEDDING | JSON).get(name) or OPTIONS[name].metadata["flag"] | {"help": help_of(name)}
        parser.add_argument(flag_of(name), **keywords | overrides)


class StoreByTag(Action):
    """Store FILE, or collect each TAG=FILE in a mapping, as the API takes one file for each gloss language."""

    def __call__(self, parser: ArgumentParser, namespace: Namespace, value: Any, flag: str | None = None) -> None:
        match, earlier = TAGGED_FILE.fullmatch(value), getattr(namespace, self.dest, {})
        if match and not Path(value).exists():
            value = {match[1]: Path(match[2])}
        if earlier and isinstance(earlier, dict) != isinstance(value, dict):
            parser.error(f"{flag} takes one FILE, or else TAG=FILE for each gloss language")
        setattr(namespace, self.dest, earlier | value if isinstance(value, dict) else value)


def add_groups(parser: ArgumentParser, names: Sequence[str], has_several_targets: bool = False) -> None:
    """The options of a verb that induces lexicons, under the headings of their groups."""
    for group in Group.__subclasses__():
        flags = [name for name in names_of(group) if name in names and OPTIONS[name].metadata["flag"]]
        arguments = parser.add_argument_group(group.__name__.lower())
        for name in flags:
            add(arguments, name, **_get_target_keywords(name) if has_several_targets else {})
    add(parser.add_argument_group("learning vectors from text"), *EMBEDDING)


def _get_target_keywords(name: str) -> dict[str, Any]:
    if name in GLOSS_OPTIONS:
        return {"action": StoreByTag, "metavar": "[TAG=]FILE"}
    if name == "languages":
        return ONE_OR_TWO | {"help": f"{help_of(name)}; with several targets, one for each: sw en fi"}
    return ONE_OR_TWO if OPTIONS[name].metadata["flag"] == SIDES else {}


def with_training_apart(options: dict[str, Any]) -> dict[str, Any]:
    """The API takes the training options as one mapping."""
    training = {name: value for name, value in options.items() if name in EMBEDDING}
    return {name: value for name, value in options.items() if name not in EMBEDDING} | {"training": training}


def with_flags(message: str, verb: ArgumentParser) -> str:
    """The message with each option that it names, as `max_words` or `method=auto`, spelt as a flag."""
    flags = {name: flag_of(name) for name in (*OPTIONS, *EMBEDDING, "save")}
    flags |= {action.dest: action.option_strings[-1] for action in verb._actions if action.option_strings}

    def as_flag(named: re.Match[str]) -> str:
        name, value = named.groups()
        return " ".join(filter(None, [flags[name], value])) if name in flags else named[0]

    return NAMED_OPTION.sub(as_flag, message)
