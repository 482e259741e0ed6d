"""The only names that give a column a role without being declared. Letter case does not matter."""

SCORE = "score"
LABEL = "label"
TIME = "time"
EVENT = "event"
SCORE_TIME = "score_time"
EVENT_TIME = "event_time"
PATH = "path"
FILE = "file"
PATIENT_IDS = ("patient_id", "patient", "mrn")

HOURS_IN = {
    "seconds": 1 / 3600,
    "minutes": 1 / 60,
    "hours": 1.0,
    "days": 24.0,
    "weeks": 7 * 24.0,
    "months": 365.25 * 2,
    "years": 365.25 * 24,
}
"""The units of time, with the length of each."""


def with_prefix(prefix: str, name: str) -> str:
    """The column of one class or finding, such as "score_Effusion"."""
    return f"{prefix.removesuffix('_')}_{name}"
