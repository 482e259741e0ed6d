"""Loading the model of a release."""

from fedgauge.errors import InputError
from fedgauge.plans.options import Plan
from fedgauge.release.folder import Release
from fedgauge.release.predictor import Predictor


def open_predictor(release: Release, threshold: float | None, plan: Plan) -> Predictor:
    """Load a release's model, with the user's `threshold`.

    Each kind's code is imported only when it is needed: the small install has no image library.
    """
    card = release.card
    if not card.from_scores and (plan.score_column or plan.score_scale):
        raise InputError(
            "This release holds its own model, so it takes no --score-column or --score-scale."
        )
    if plan.network and card.model_kind != "network":
        raise InputError("This release holds no network, so --network has no effect. Leave it out.")
    if card.model_kind == "class_scores":
        from fedgauge.release.class_scores import ClassScorePredictor

        return ClassScorePredictor.of_release(release, threshold)
    if card.model_kind == "score":
        from fedgauge.release.score_column import ScorePredictor

        return ScorePredictor(release, threshold)
    if card.model_kind in ("trees", "logistic"):
        from fedgauge.release.federated import FederatedPredictor

        return FederatedPredictor(release, threshold)
    from fedgauge.release.networks import NetworkPredictor

    return NetworkPredictor(release, threshold, plan.network)
