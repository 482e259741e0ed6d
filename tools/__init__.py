"""Scripts for people who work on fedgauge. Run them from the root of the repository."""
