"""Checks, audit, groups and verdict for one site's scores. Nothing here knows a model."""
