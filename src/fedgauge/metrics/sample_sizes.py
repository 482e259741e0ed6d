"""The fewest patients that fedgauge draws a conclusion from. Each limit is defined only here."""

MIN_PATIENTS = 30
"""For a verdict or a recalibration. Below this, the normal approximations cannot be relied on."""

MIN_EVENTS = 5
"""Of each outcome, for an AUC or a verdict. An AUC of fewer events also reveals their ranks."""

MIN_RELEASE_PATIENTS = 50
MIN_RELEASE_EVENTS = 10
"""A release fits an intercept and a slope, so it needs `MIN_EVENTS` of each outcome for both."""
