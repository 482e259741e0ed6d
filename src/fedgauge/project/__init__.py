"""The Kedro project's configuration, hooks and sweeps."""
