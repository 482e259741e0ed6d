"""The plan: what the user says that their data mean, and what the model must reach.

`options.py` declares each option once. The flags, the Python keywords, the keys of a plan file and
the reference pages all come from that declaration. This package imports no numerical library, so
that ``fedgauge --help`` stays quick.
"""
