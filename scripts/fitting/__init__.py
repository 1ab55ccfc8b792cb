"""Fit the networks of `auto` on tasks with known answers. docs/fitting.md says how to run it."""
