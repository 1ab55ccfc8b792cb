"""One language's text: its tokenization, casing, collation and concordance."""
