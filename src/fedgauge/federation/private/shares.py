"""How a private study divides its cost among its steps.

A patient is in only one of the training, validation and test parts. So each of those parts can
spend all that is left after the steps that cover every patient.
"""

GREETING = 0.04
COLUMNS = (0.04, 0.08)  # a first look, and a closer one
EACH_PART = 1 - GREETING - sum(COLUMNS)
VALIDATION = (0.2 * EACH_PART, 0.8 * EACH_PART)  # likewise
OUTSIDE = 1 - GREETING  # an outside site answers one more request
