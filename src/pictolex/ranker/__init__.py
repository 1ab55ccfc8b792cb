"""The ranker of `auto`: it weighs every signal, and gives each candidate a confidence."""
