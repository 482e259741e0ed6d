"""Which of two classes is the disease: the one that a prevalence and a label of 1 stand for."""

from collections.abc import Sequence

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.outcomes.base import OutcomeType
from fedgauge.outcomes.multiclass import no_positive_class
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.outcomes.registry import outcome_of
from fedgauge.plans.options import Plan

_PLAIN_PAIRS = (
    {"0": False, "1": True},
    {"no": False, "yes": True},
    {"negative": False, "positive": True},
)


def positive_class(class_names: Sequence[str], named: str | None) -> str | None:
    """Find the positive class, without guessing.

    It is the class that was `named`, in any letter case. If none was, it is the class whose name
    says so, such as "yes" beside "no", and otherwise None.
    """
    by_key = {cell_key(name): name for name in class_names}
    if named is None:
        plain = next((pair for pair in _PLAIN_PAIRS if set(pair) == set(by_key)), {})
        return next((by_key[key] for key, positive in plain.items() if positive), None)
    if len(class_names) != 2:
        raise InputError(f"A positive class is for two classes, and there are {len(class_names)}.")
    if named not in class_names and cell_key(named) not in by_key:
        raise InputError(
            f'The positive class "{named}" is no class.{suggestion(named, class_names)} The '
            f"classes are {listing(class_names)}."
        )
    return named if named in class_names else by_key[cell_key(named)]


def classifier_outcome(
    class_names: Sequence[str],
    positive: str | None,
    threshold: float | None,
    flag: str = "--positive-class",
    *,
    has_logits: bool = True,
) -> OutcomeType:
    """The outcome type of a study's classifier. `flag` is how to name its `positive` class."""
    if positive is None and threshold is not None and len(class_names) == 2:
        raise no_positive_class(class_names, "A threshold", flag)
    outputs = ModelOutputs(list(class_names), positive, has_logits, threshold=threshold)
    return outcome_of(outputs, Plan())
