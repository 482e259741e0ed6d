"""What the commands whose output leaves a hospital have in common."""

from fedgauge.disclosure.budget import Budget
from fedgauge.plans.options import Plan
from fedgauge.store.noise_key import noise_key


def budget_of(plan: Plan) -> Budget | None:
    """What one output may reveal of a patient, or None if the user allows exact figures."""
    return None if plan.exact else Budget(noise_key())
