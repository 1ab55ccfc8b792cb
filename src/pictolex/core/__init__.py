"""The data types that every other part shares."""
