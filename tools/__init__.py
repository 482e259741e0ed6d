"""Scripts for people who work on fedgauge. Run them from the project's root, through make."""
