"""Terms and phrases: their extraction, their occurrences and their translations."""
