"""A site's cases, read for one release: what a predictor takes."""
