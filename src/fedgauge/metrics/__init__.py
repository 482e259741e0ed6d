"""Each metric once: its measured value, its expected value, its sampling error and its interval."""
