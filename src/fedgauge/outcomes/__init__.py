"""The types of outcome that a model can predict. Each has its metrics and its trivial rules."""
