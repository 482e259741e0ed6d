"""The images track: what the coordinator asks, and what a site answers."""
