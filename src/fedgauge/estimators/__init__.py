"""The mathematics, on scores and source summaries. Nothing here reads a file or imports torch."""
