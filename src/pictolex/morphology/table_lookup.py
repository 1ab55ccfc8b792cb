"""simplemma's tables of lemmas, each read by a process of its own.

Opening a large table takes seconds of pure Python, which another process can spend while the text is being tokenized.
The process reads a JSON list of words from each line of its input, and answers with a list of lemmas.
"""

import json
import os
import subprocess
import sys
import threading
import weakref
from collections.abc import Iterable
from functools import lru_cache

from pictolex.core.process import start_module, stop_process
from pictolex.core.tags import get_language_code

TABLE_NAMES = {"bs": "hbs", "hr": "hbs", "sr": "hbs", "no": "nb"}  # where the name is not the language's code
MAX_OPEN_TABLES = 8


class LemmaTable:
    """The table of the language `code`. It has no words if simplemma lacks the language."""

    def __init__(self, code: str) -> None:
        self._name, self._lock = TABLE_NAMES.get(code, code), threading.RLock()
        self._process: subprocess.Popen[bytes] | None = None
        self._has_answered = False

    def open(self) -> subprocess.Popen[bytes]:
        """Start loading the table, and return at once."""
        with self._lock:
            if self._process is None or self._process.poll() is not None:
                self._process = start_module(__name__, self._name, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
                weakref.finalize(self, stop_process, self._process)
            return self._process

    def close_if_unused(self) -> None:
        """Stop a process that has answered nothing, and so may still be loading. A later look-up starts another."""
        with self._lock:
            if self._process and not self._has_answered:
                stop_process(self._process)

    def look_up(self, words: Iterable[str]) -> dict[str, str] | None:
        """Return the lemma of each of `words` that is listed in exactly this spelling, or None if there is no table."""
        queries = list(dict.fromkeys(words))
        with self._lock:
            process = self.open()
            assert process.stdin and process.stdout
            try:
                process.stdin.write(json.dumps(queries).encode() + b"\n")
                process.stdin.flush()
                if not (answer := process.stdout.readline()).endswith(b"\n"):
                    raise OSError(f"Reading simplemma's table {self._name!r} failed with exit code {process.wait()}.")
            except BaseException:  # the next look-up would read this one's answer
                stop_process(process)
                raise
            self._has_answered = True
        lemmas = json.loads(answer)
        return None if lemmas is None else {word: lemma for word, lemma in zip(queries, lemmas, strict=True) if lemma}


def open_tables(tags: Iterable[str]) -> None:
    """Start loading the tables of the languages `tags`."""
    for code in filter(None, map(get_language_code, tags)):
        get_table(code).open()


def get_table(code: str) -> LemmaTable:
    return _create_table(code, os.getpid())  # a forked process must not share its parent's pipes


@lru_cache(MAX_OPEN_TABLES)
def _create_table(code: str, _process_id: int) -> LemmaTable:
    return LemmaTable(code)


def _serve_table(name: str) -> None:
    from simplemma.strategies.dictionaries import LOW_MEMORY_DICTIONARY_FACTORY

    try:
        # This is a StreamDictionaryFactory. The default one builds a dict, which takes 700 MB for Swahili.
        table = LOW_MEMORY_DICTIONARY_FACTORY.get_dictionary(name)
    except ValueError:  # simplemma has no table for the language
        table = None
    for line in sys.stdin:
        print(json.dumps(None if table is None else list(map(table.get, json.loads(line)))), flush=True)


if __name__ == "__main__":
    _serve_table(sys.argv[1])
