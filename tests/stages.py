"""The first stages of the pipeline, run on keywords of `induce`."""

from pictolex.formats.cache import DiskCache
from pictolex.pipeline.inputs import load_inputs
from pictolex.pipeline.lemmas import lemmatize
from pictolex.pipeline.text import tokenize


def run_tokenize(feedback=None, **options):
    return tokenize(load_inputs(options, feedback), DiskCache())


def run_lemmatize(feedback=None, **options):
    inputs = load_inputs(options, feedback)
    return lemmatize(inputs, tokenize(inputs, DiskCache()), DiskCache())
