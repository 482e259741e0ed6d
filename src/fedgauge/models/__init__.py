"""Networks, boosting and the autoencoder: training and prediction at one site."""
