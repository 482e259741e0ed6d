"""Each metric once: its measured value, its expected value and its sampling error."""
