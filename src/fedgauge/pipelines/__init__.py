"""The pipelines: wiring, and nodes that hand the work to the layers below."""
