"""A saved run on disk: its words, pictures and decisions. Looking a word up imports nothing heavy."""
