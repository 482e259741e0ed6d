"""Where the Flower apps run: in this process, or deployed on a SuperLink."""
