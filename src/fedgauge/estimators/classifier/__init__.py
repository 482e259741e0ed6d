"""Estimators for a classifier whose training left many checkpoints."""
