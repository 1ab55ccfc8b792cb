"""What reviewers decided, as a method learns from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

Pair = tuple[str, str]


@dataclass(frozen=True)
class Feedback:
    """The pairs and `untranslatable` are those of the first gloss language."""

    accepted: Sequence[Pair] = ()  # by a person, so certain
    rejected: Sequence[Pair] = ()
    bulk: Mapping[Pair, float] = field(default_factory=dict)  # accepted by a threshold, with their confidence then
    untranslatable: Sequence[str] = ()  # source words that were marked "no translation"
    headwords: Mapping[str, str] = field(default_factory=dict)  # the headword that a source form or headword belongs to
    by_language: Mapping[str, Feedback] = field(default_factory=dict)  # for each further gloss language's tag

    def select_language(self, language: str) -> Feedback:
        """Return the feedback on one gloss language. `language` is empty for the first."""
        selected = self.by_language.get(language, Feedback()) if language else self
        return replace(selected, headwords=self.headwords, by_language={})
