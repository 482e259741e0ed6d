"""Which of two classes is the disease: the one that a prevalence and a label of 1 stand for."""

from collections.abc import Sequence

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.inputs.tables.cells import cell_key
from fedgauge.outcomes.binary import BinaryClassifier
from fedgauge.outcomes.multiclass import MultiClass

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


def negative_then_positive(
    class_names: Sequence[str], positive: str | None, what: str, flag: str = "--positive-class"
) -> list[int]:
    """The numbers of the negative and the positive class.

    If `positive` is None, the error says that `what` needs it, and that `flag` would name it.
    """
    if positive is None:
        raise InputError(
            f"{what} needs the positive class, and nothing says whether that is "
            f'"{class_names[0]}" or "{class_names[1]}". '
            f"Add {flag} with the disease's name."
        )
    return [1 - class_names.index(positive), class_names.index(positive)]


def classifier_outcome(
    class_names: Sequence[str],
    positive: str | None,
    threshold: float | None,
    flag: str = "--positive-class",
    *,
    has_logits: bool = True,
    threshold_is_stated: bool = False,
    per_patient: bool = False,
) -> BinaryClassifier | MultiClass:
    """A classifier's outcome type: binary if the `positive` class is known, and else multi-class.

    A `threshold` is refused unless the outcome is binary. `flag` is how to name the positive class.
    """
    names = list(class_names)
    if positive is None and threshold is None:
        return MultiClass(names, has_logits)
    if len(names) != 2:
        raise InputError(
            f"A threshold is for two classes, and there are {len(names)}. Leave it out: a "
            "case is given its most likely class."
        )
    return BinaryClassifier(
        class_names=names,
        positive=negative_then_positive(names, positive, "A threshold", flag)[1],
        threshold=threshold or 0.5,
        threshold_is_stated=threshold_is_stated,
        has_logits=has_logits,
        per_patient=per_patient,
    )
