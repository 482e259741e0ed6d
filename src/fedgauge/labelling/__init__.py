"""The local page on which a clinician fills in an audit sheet."""
