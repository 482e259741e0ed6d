"""Estimators for a binary risk model on patient records."""
