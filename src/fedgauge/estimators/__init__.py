"""The mathematics, on arrays. Nothing here reads a file or imports torch."""
