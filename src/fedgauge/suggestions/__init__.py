"""Everything that guesses a column's role from its name or its values.

A suspicion never changes a figure. It stops a command with a question (`questions.py`), or it
becomes a line in the draft that ``fedgauge plan`` writes for a person to check (`draft.py`).
"""
