"""The Kedro pipelines. In each folder, pipeline.py is the graph and nodes.py its functions."""
