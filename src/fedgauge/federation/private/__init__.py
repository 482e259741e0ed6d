"""A study with differential privacy. docs/differential-privacy.md has the argument."""
