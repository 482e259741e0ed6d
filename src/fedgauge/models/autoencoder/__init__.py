"""OFA's autoencoder."""
