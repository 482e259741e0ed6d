"""The only names that give a column a role without being declared. Letter case does not matter."""

SCORE = "score"
LABEL = "label"
TIME = "time"
EVENT = "event"
PATH = "path"
FILE = "file"
PATIENT_IDS = ("patient_id", "patient", "mrn")


def with_prefix(prefix: str, name: str) -> str:
    """The column of one class or finding, such as "score_Effusion"."""
    return f"{prefix.removesuffix('_')}_{name}"
