"""The plain names that a study's page gives to its tables, figures, columns and estimators."""

from collections.abc import Iterable

TRACKS = {"ehr": "Patient records", "images": "Images"}
METRICS = {"auc": "AUC", "accuracy": "accuracy"}
ROWS = {
    "test": "The federation's test sets",
    "left_out": "Each federation site, left out of training",
    "outside": "Outside sites",
}
MODELS = {"global": "Federated", "local": "Each site's own", "pooled": "Trained on pooled rows"}
HEADINGS = {
    "rows": "Measured on",
    "model": "Model",
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "auc_interval": "90% interval of the AUC",
    "sensitivity_interval": "90% interval of the sensitivity",
    "specificity": "Specificity",
    "flagged": "Share flagged",
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "sites": "Sites",
    "events": "Events",
    "estimator": "Estimator",
    "method": "Method",
    "mae": "Mean absolute error",
    "global_mae": "The same, for the federated model",
    "coverage": "Coverage of its 90% interval",
    "width": "Width of the interval",
}

# The default estimator, the paper's, and the baseline that assumes no domain shift
MAIN_ESTIMATORS = {"ehr": ("auto", "ofa", "source"), "images": ("auto", "full", "source")}

_AUTO = "fedgauge's default, on which verdicts rest"
ESTIMATORS = {
    "ehr": {
        "auto": _AUTO,
        "ofa": "OFA: a line from the distances between sites to the AUC",
        "ofa_l1": "OFA without the autoencoder's distance",
        "ofa_ae": "OFA without the distance between predictors",
        "source": "The AUC on the federation's validation sets",
        "site_mean": "The mean AUC at the other labelled outside sites",
        "concordance": "The AUC to expect if the predicted risks are right",
    },
    "images": {
        "auto": _AUTO,
        "full": "FedAgree with all clients' checkpoints",
        "history": "FedAgree's History strategy",
        "peer": "FedAgree's Peer strategy",
        "local_anchor": "FedAgree's Local Anchor strategy",
        "anchor_peer": "FedAgree's Anchor Peer strategy",
        "aotl": "Agreement on the line, with one client's checkpoints",
        "aline_s": "ALine-S (Baek et al. 2022)",
        "aline_d": "ALine-D (Baek et al. 2022)",
        "source": "The accuracy on the validation set",
        "ac": "Average confidence",
        "doc": "Difference of confidences",
        "atc": "Average thresholded confidence",
        "cot": "Confidence optimal transport (Lu et al. 2023)",
        "cott": "Confidence optimal transport, thresholded",
    },
}

TABLES = {
    "estimator_errors": "Each estimator's error and fit",
    "errors_by_site": "The estimators' errors at each site (as in FedAgree, Tables 2 and 3)",
    "agreement_lines": "The agreement lines (as in FedAgree, Tables 1, 4 and 5)",
    "left_out": "Each site when it was left out, and the pooled values",
    "federation_gain": "The gain from federating at each site, and pooled",
    "site_performance": "Performance at each site",
    "class_performance": "Recall and precision for each class",
    "confusion_matrix": "The confusion matrices",
    "sites": "The sites, with OFA's factors",
    "model_comparison": "Each model's performance over the sites (for tables, as in OFA, Table 2)",
    "feature_importance": "The importance of each predictor",
    "ofa_lines": "OFA's lines",
    "ofa_sites": "OFA's in-sample estimate at each site (as in OFA, Table 4)",
    "ofa_factors": "OFA's line with different factors (as in OFA, Table 5)",
    "absences": "The rounds that a site missed",
}

FIGURES = {
    "estimate_vs_truth": "The estimates beside the values that were measured with labels.",
    "ofa_line": "OFA's regression of the AUC on its distance X (as in OFA, Fig. 3).",
    "feature_importance": "The predictors on which the federated model relies most.",
    "sites": "The sites' size, prevalence and missing values (as in OFA, Fig. 2a).",
    "site_distances": "The outside sites' distances from the federation (as in OFA, Fig. 2b, 2c).",
    "training_curves": "The progress of training, round by round.",
    "confusion_matrix": "The federated model's confusion matrix at each labelled site.",
    "class_performance": "The federated model's recall and precision for each class.",
}


def figure_order(names: Iterable[str]) -> list[str]:
    """Sort the names of figures as the page shows them, with those of single sites last."""
    places = {name: place for place, name in enumerate(FIGURES)}
    return sorted(names, key=lambda name: (places.get(name, len(places)), name))


def figure_caption(name: str) -> str:
    """Return the caption for the figure whose file has this `name`."""
    if name.startswith("agreement_"):
        return (
            "How often pairs of checkpoints agree on validation images, and at the outside site "
            "(as in FedAgree, Fig. 1)."
        )
    return FIGURES.get(name, name)
