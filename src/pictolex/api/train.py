"""The `train` verb."""

from typing import Any

from pictolex.compute.threads import use_threads
from pictolex.core.errors import InputError, require_choice
from pictolex.core.options import Ranking, Reading, shared_options
from pictolex.core.progress import log
from pictolex.core.vectors import Vectors
from pictolex.embeddings.training import skipgram
from pictolex.formats.cache import DiskCache
from pictolex.formats.files import PathLike
from pictolex.formats.vectors import write_vectors
from pictolex.pipeline.arguments import Sides, is_path
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.text import read_corpus, tokenize
from pictolex.pipeline.vectors import EmbeddingTrainer
from pictolex.runs.outputs import guard_outputs

EMBEDDING_OF = {"skipgram": "m-emb", "bilbowa": "g-emb", "merged": "v-emb"}


@shared_options()
def train(
    model: str,
    corpus: Any = None,
    *,
    text: Sides | None = None,
    parallel: Sides | PathLike | None = None,
    documents: Sides | None = None,
    output: PathLike | Sides | None = None,
    max_words: int = Reading.max_words,
    tokens: str = Reading.tokens,
    languages: tuple[str, str] | None = None,
    encoding: str = Reading.encoding,
    random_seed: int = Ranking.random_seed,
    threads: int | None = None,
    **settings: Any,
) -> Vectors | tuple[Vectors, Vectors]:
    """Learn word vectors: "skipgram" from one `corpus`, "bilbowa" or "merged" for two languages at once.

    Args:
        model: "skipgram", "bilbowa" or "merged".
        corpus: for skipgram, a text file, a folder of them, or lines.
        output: a file for the vectors, or one for each language: word2vec text, or binary if it ends in .bin.
        settings: dim, window, negatives, epochs, sample, min_count and learning_rate; for bilbowa also gamma and
            delta; for merged also merge ("ratio" or "shuffle"). An unknown one is an error.
    """
    embedding = EmbeddingTrainer(
        EMBEDDING_OF[require_choice("The model", model, tuple(EMBEDDING_OF))], settings, max_words
    )
    alone = embedding.name == "m-emb"
    if alone == (corpus is None) or (alone and (text or parallel or documents)):
        raise InputError("skipgram takes one corpus; bilbowa and merged take parallel=, documents= or text=.")
    if (embedding.name == "v-emb" and text) or (embedding.name == "g-emb" and documents):
        raise InputError("bilbowa learns from `parallel` and `text`; merged from `documents` or `parallel`.")
    outputs = [] if output is None else [output] if is_path(output) else list(output)  # type: ignore[arg-type]
    if outputs and len(outputs) != (1 if alone else 2):
        raise InputError(f"{model} writes {'one file' if alone else 'two files, one for each language'}.")
    inputs = load_inputs(
        {"text": text, "parallel": parallel, "documents": documents}
        | {"tokens": tokens, "languages": languages, "encoding": encoding, "random_seed": random_seed}
    )
    inputs.require_one_target(model)
    guard_outputs(outputs, [*inputs.paths, corpus])
    with use_threads(threads):
        if alone:
            rng = inputs.ranking.create_rng()
            learned = [skipgram(read_corpus(corpus, tokens, encoding), embedding.settings, rng)]
        else:
            learned = list(embedding.train(inputs, tokenize(inputs, DiskCache())))
    for path, vectors in zip(outputs, learned, strict=False):
        write_vectors(path, vectors)
        log.info("Wrote %s vectors to %s", f"{len(vectors):,}", path)
    return learned[0] if alone else (learned[0], learned[1])
