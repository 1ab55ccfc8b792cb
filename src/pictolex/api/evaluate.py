"""The `evaluate` verb."""

from pictolex.core.errors import InputError
from pictolex.core.lexicon import Lexicon
from pictolex.evaluation import accuracy
from pictolex.formats.files import PathLike
from pictolex.pipeline.arguments import DictionaryLike, load_dictionary, load_lexicon


def evaluate(
    lexicon: PathLike | Lexicon,
    gold: DictionaryLike,
    *,
    against: PathLike | Lexicon | None = None,
    languages: tuple[str, str] | None = None,
    encoding: str = "utf-8",
) -> accuracy.Evaluation:
    """Score a lexicon against gold translations.

    Args:
        lexicon: a lexicon, or the file that `induce` wrote.
        gold: the right translations: a dictionary file, a mapping, or pairs of words.
        against: another lexicon, to test whether its accuracy differs.
        languages: the source and the target, if the gold file names its languages.
        encoding: the encoding of the gold file, if it has no byte-order mark.
    """
    answers = load_dictionary(gold, "gold dictionary", encoding, tuple(languages or ()))
    tag = answers.tags[1] if answers.tags else languages[-1] if languages else ""
    lexicon = load_lexicon(lexicon, tag)
    as_given, swapped = (sum(pair[side] in lexicon.sources for pair in answers.pairs) for side in (0, 1))
    if swapped > 2 * as_given and swapped > len(answers) / 2:
        raise InputError(f"{answers.name}: its second column holds the lexicon's source words. Swap its columns.")
    if not as_given:
        raise InputError(
            f"{answers.name}: none of its source words is in the lexicon. Check that the files belong together."
        )
    return accuracy.evaluate(lexicon, answers, None if against is None else load_lexicon(against, tag))
