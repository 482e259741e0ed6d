"""Every outcome type, and the one place where a model's type is decided."""

from fedgauge.errors import InputError
from fedgauge.outcomes.base import OutcomeType
from fedgauge.outcomes.binary import Binary
from fedgauge.outcomes.binary_classifier import BinaryClassifier
from fedgauge.outcomes.competing_risks import CompetingRisks
from fedgauge.outcomes.early_warning import EarlyWarning
from fedgauge.outcomes.multiclass import MultiClass
from fedgauge.outcomes.multilabel import MultiLabel
from fedgauge.outcomes.reading import ModelOutputs
from fedgauge.outcomes.survival import Survival
from fedgauge.plans.options import Plan, flag

OUTCOME_TYPES: list[type[OutcomeType]] = [
    MultiLabel,
    BinaryClassifier,
    MultiClass,
    EarlyWarning,
    CompetingRisks,
    Survival,
    Binary,
]
"""The first that takes a model is its type, so the more particular types come first."""


def outcome_of(outputs: ModelOutputs, plan: Plan) -> OutcomeType:
    """Decide a model's outcome type. A release's model keeps the type that the release states.

    Raises
    ------
    InputError
        If the plan has an option that is only for other types.
    """
    candidates = [kind for kind in OUTCOME_TYPES if outputs.outcome_type in (None, kind.name)]
    outcome = next(filter(None, (kind.of(outputs, plan) for kind in candidates)), None)
    if outcome is None:
        raise InputError(
            f'The release is for an outcome of the type "{outputs.outcome_type}", which this '
            "fedgauge does not know. Upgrade fedgauge."
        )
    for kind in reversed(OUTCOME_TYPES):  # so that a message names the plainest type
        for name in filter(plan.states, kind.options):
            if name not in outcome.options:
                raise InputError(
                    f"{flag(name)} has no effect on {outcome.description}, which this is taken to "
                    f"be. It is for {kind.description}. Leave it out{outcome.hint(name, outputs)}."
                )
    if plan.score_time_column and not (plan.per_patient or outcome.stay_layout):
        raise InputError(
            "--score-time-column has no effect by itself. For an early-warning score, add "
            "--event-time-column and --window. To judge one score of each patient, add "
            "--per-patient."
        )
    return outcome
