"""Images: reading them, and the shape and classes that sites agree on."""
