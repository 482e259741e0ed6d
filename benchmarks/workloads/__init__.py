"""The jobs that `make bench` times, each in a process of its own."""
