"""The formats on disk: site stores, checkpoints, prediction caches and stages."""
