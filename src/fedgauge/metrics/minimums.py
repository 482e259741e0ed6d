"""The least value of a metric that a user accepts."""

from collections.abc import Mapping, Sequence

from fedgauge.errors import InputError, listing, suggestion
from fedgauge.metrics.definitions import Metric

Minimum = str | Sequence[str] | Mapping[str, float]


def parse_minimum(given: Minimum, of: Sequence[Metric]) -> dict[str, float]:
    """Minimums written as "auc=0.7,sensitivity=0.8", a list of such, or a mapping."""
    metrics = [metric.name for metric in of if metric.about == "model"]
    if isinstance(given, Mapping):
        pairs = [(str(metric), str(value)) for metric, value in given.items()]
    else:
        items = ",".join(map(str, given if isinstance(given, list | tuple) else [given])).split(",")
        pairs = [
            (item.rpartition("=")[0].strip(), item.rpartition("=")[2].strip()) for item in items
        ]
    minimum, known = {}, {metric.lower(): metric for metric in metrics}
    for metric, text in pairs:
        if metric.lower() not in known:
            raise InputError(
                f'A minimum is written like "{metrics[0]}=0.7", but "{metric or text}" is no '
                f"metric of this model.{suggestion(metric, metrics)} Choose from "
                f"{listing(metrics, 12)}."
            )
        try:
            value = float(text[:-1]) / 100 if text.endswith("%") else float(text)
        except ValueError:
            value = -1
        if not 0 < value < 1:
            raise InputError(
                f'The minimum {metric} is "{text}". Give a fraction between 0 and 1, like 0.7.'
            )
        minimum[known[metric.lower()]] = value
    if not minimum:
        raise InputError(f'Give at least one minimum, like "{metrics[0]}=0.7".')
    return minimum
