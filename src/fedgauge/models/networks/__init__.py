"""Image classifiers, with torch."""
