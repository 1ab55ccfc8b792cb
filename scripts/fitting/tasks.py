"""A task folder, and what is known of where the tasks came from."""

import json
import shlex
import tomllib
from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from rapidfuzz.distance import Prefix

from pictolex.cli.main import parser
from pictolex.cli.options import with_training_apart
from pictolex.core.folding import fold_word
from pictolex.core.options import Inputs, names_of

ORIGINS = Path(__file__).with_name("origins.toml")


@dataclass(frozen=True)
class Gold:
    """Each folded source word's fold_word translations. With `endings`, long words may differ in two last letters."""

    answers: dict[str, list[str]]
    endings: bool = False

    @classmethod
    def of(cls, pairs, endings=False):
        answers = defaultdict(list)
        for source, target in pairs:
            answers[fold_word(source)].append(fold_word(target))
        return cls(dict(answers), endings)

    def of_word(self, source):
        return self.answers.get(fold_word(source), [])

    def is_right(self, source, target):
        answers, target = self.of_word(source), fold_word(target)
        return target in answers or (self.endings and any(_alike(target, answer) for answer in answers))


def _alike(phrase, other):
    words, others = phrase.split(), other.split()
    return len(words) == len(others) and all(
        a == b or Prefix.similarity(a, b) >= max(4, len(a) - 2, len(b) - 2) for a, b in zip(words, others, strict=True)
    )


def read_task(folder, more_arguments=()):
    """The options of `induce`, with whole paths, and the gold."""
    arguments = [*shlex.split((folder / "args").read_text(encoding="utf-8")), *more_arguments]
    options = vars(parser().parse_args(["induce", *arguments]))
    for name in options.keys() & set(names_of(Inputs)):
        value = options[name]
        options[name] = folder / value if isinstance(value, str) else [folder / side for side in value]
    options = with_training_apart({name: value for name, value in options.items() if name not in ("run", "reword")})
    rules = json.loads(path.read_bytes()) if (path := folder / "rules.json").exists() else {}
    rows = (line.split("\t") for line in (folder / "gold.tsv").read_text(encoding="utf-8").splitlines() if line)
    return options, Gold.of(rows, rules.get("endings", False))


class Origins:
    """Each task's family and sources, and each source's credit and licence."""

    def __init__(self, path=ORIGINS):
        self._data = tomllib.loads(path.read_text(encoding="utf-8"))

    def family(self, task):
        return self._entry(task)["family"]

    def credits(self, tasks):
        names = sorted({source for task in tasks for source in self._entry(task)["sources"]})
        return {name: self._data["sources"][name] for name in names}

    def _entry(self, task):
        for pattern, entry in self._data["tasks"].items():
            if fnmatch(task, pattern):
                return entry
        raise SystemExit(f"The file of origins does not say where the task {task} came from. Add a line for it.")
