"""Word vectors: training them, and mapping two sets into one space."""
