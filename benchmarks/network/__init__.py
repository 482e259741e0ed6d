"""`make bench-network`: summaries, pooling, and the releases that are made from them."""
