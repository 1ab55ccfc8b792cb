"""Lemmas of word forms, and their parts of speech."""
