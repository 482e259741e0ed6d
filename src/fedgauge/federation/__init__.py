"""The Flower ServerApp and ClientApp, and the runtimes that run them."""
