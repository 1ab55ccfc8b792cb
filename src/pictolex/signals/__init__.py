"""Ways to say how alike a source word and a target word are."""
