"""Signals made of other signals."""
