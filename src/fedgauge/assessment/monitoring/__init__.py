"""Watching a model in use, period by period."""
