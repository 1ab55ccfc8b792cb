"""Scores of a lexicon against gold answers."""
