"""Values planted in single patients' rows, and the search for them."""

import re

import numpy as np

NUMBERS, TEXTS = (987654.0, 2.718281), ("zq-marker-grade", "zq-marker-id")


def planted(rows, sites):
    rows = rows.assign(id=[f"p{i}" for i in range(len(rows))])
    for site in sites:
        first = rows.index[rows.center == site][0]
        rows.loc[first, ["age", "lab", "grade", "id"]] = [*NUMBERS, *TEXTS]
    return rows


def traces(content):
    binary = [kind(number).tobytes() for kind in (np.float32, np.float64) for number in NUMBERS]
    written = re.findall(rb"(?<![\w.])(?:987654|9\.87654|2\.71828|zq-marker)", content)
    return written + [spelling for spelling in binary if spelling in content]
