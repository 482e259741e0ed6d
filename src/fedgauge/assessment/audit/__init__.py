"""The audit: which patients to label, the sheet that lists them, and the design that it records."""
