"""From the inputs to a lexicon, as a sequence of stages."""
