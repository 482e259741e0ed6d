"""One model at many hospitals: each hospital's summary, and their pooled result."""
