"""The codes of the data checks: the one list of those that can be a problem."""

CODES = {
    # Any column
    "missing_column": "A column that the model needs is not in the file",
    "text": "A column of numbers holds text",
    "emptied": "A column is empty, or far emptier than it should be",
    "constant": "A column has one value for every patient",
    "pile_up": "Far too many patients have one value, as if it were a default",
    "sentinel": "A number such as -1 or 999 seems to stand for unknown",
    "unit": "A column seems to have another unit, in all rows or in some",
    "recoded": "A column's categories have been renamed or exchanged",
    "swapped": "Two columns hold each other's values",
    "relations": "A column no longer varies with the others as it did",
    "at_limit": "Many values are given only as beyond a limit, inside the model's usual range",
    "empty_rows": "Many rows have no predictor",
    "no_id": "Many rows, or untypical ones, have no id, where patients have several rows",
    # A score
    "no_score": "Many rows have no score",
    "scale": "The scores are on another scale than the model's",
    "reversed": "The patients with the outcome have the lower scores",
    "random_scores": "The scores are spread as evenly as random numbers or percentile ranks",
    # Images
    "unreadable": "Many image files cannot be read",
    "unread_files": "Many files are of a type that is not read",
    "closed_folders": "A folder cannot be opened",
    "mixed_depths": "Images of over 8 bits use different ranges",
    "blank": "Many images are blank",
    "duplicates": "Many images are copies of another, or many of a patient's scores share a time",
    "channels": "The images are grey for a model that needs colour, or the reverse",
    "inverted": "Many images look inverted",
    "rotated": "Many images look rotated",
    "other_kind": "Many images are of another kind than the rest",
    "size": "The images have another size or shape than the model's",
    # Outcomes
    "unlabelled": "The cases that have a label are not typical of the others",
    "no_competing_event": "None of many patients had the competing event that was named",
    "one_outcome": "A hospital of a network has hardly any of an outcome that its risks imply",
    # Monitoring
    "missing_dates": "Many rows have no date, or a patient's scores have long gaps between them",
    "unreadable_dates": "Many dates cannot be read",
    "future_dates": "Many dates lie after the day of the export",
    "absurd_dates": "Many dates lie far from all the others",
    "volume": "A period has far fewer rows than recent ones",
    "flagged": "The share of patients who are flagged has changed abruptly",
    "outcomes_lost": "A period lacks far more of its outcomes than earlier ones did",
    "not_judged": "Outcomes are expected, but none could judge the model for three months",
}
"""What each code means. ``--accept`` takes any of them, in every command."""

CAUTIONS = {
    "missing_values": "A column is emptier than usual",
    "range": "A column has more values outside its usual range than it should",
    "unknown_category": "A column holds a category that the model does not know",
    "selected": "The patients seem to be chosen by a column",
    "case_mix": "The patients differ from the reference's in a column",
    "weak_relations": "A score varies with the other columns less than it did",
    "repeated": "Some patients have several cases",
}
"""What a comparison can find that is never a problem, and so needs no ``--accept``."""

MEANINGS = CODES | CAUTIONS

UNUSABLE = ("constant", "reversed", "scale")
"""The faults of a score after which nothing can be estimated."""
