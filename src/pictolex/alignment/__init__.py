"""Alignment of sentences and of words in parallel text."""
