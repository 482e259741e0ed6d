"""The one comparison of a profile with a reference, which is a release or earlier periods."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

from fedgauge.assessment.checks import scores
from fedgauge.assessment.checks.check import FEWEST_VALUES
from fedgauge.assessment.checks.columns import ColumnCheck
from fedgauge.assessment.checks.profile import Profile
from fedgauge.assessment.checks.reference import Reference
from fedgauge.assessment.checks.relations import RelationChecks
from fedgauge.messages import Message, worst_first
from fedgauge.records import FloatArray, IntArray

# A fault is a problem if its column has this share of the model's importance, or if all the faulty
# columns together have the second.
IMPORTANT = 0.02
IMPORTANT_TOGETHER = 0.05

_MOST_SWAPPED = 12  # the broken columns whose pairs are tried, to bound the time


@dataclass(frozen=True)
class Comparison:
    """Compares a `profile` with a `reference`.

    Attributes
    ----------
    labels : ndarray of shape (n_rows,)
        The outcomes, with -1 where unknown.
    scores : ndarray of shape (n_rows,) or None
        Each row's score, if one of the columns holds a model's scores.
    unread : mapping of str to Message
        The columns that could not be read, and why. They are not compared.
    bounds : tuple of float
        Scores that are known to be a floor or a cap.
    """

    profile: Profile
    reference: Reference
    labels: IntArray
    scores: FloatArray | None = None
    unread: Mapping[str, Message] = field(default_factory=dict)
    bounds: tuple[float, ...] = ()

    def messages(self) -> list[Message]:
        """What looks broken, as problems, and what only differs, as cautions."""
        found = list(self.unread.values())
        for name in self._checks:
            found += worst_first(self._differences(name))[:1]
        found = self._with_swaps_named(found)
        if self.profile.n_rows >= FEWEST_VALUES:
            found += self._lost_relations(_broken(found))
            broken = _broken(found)
            for name in self._checks.keys() - broken:
                if self.reference.columns[name].score:
                    found += self._relations.weakened_score(name, broken)
        return found

    @cached_property
    def _checks(self) -> dict[str, ColumnCheck]:
        return {
            name: ColumnCheck(self.profile.columns[name], expected)
            for name, expected in self.reference.columns.items()
            if name not in self.unread
        }

    @cached_property
    def _relations(self) -> RelationChecks:
        return RelationChecks(self.profile, self.reference)

    def _differences(self, name: str) -> Iterator[Message]:
        expected = self.reference.columns[name]
        is_category = expected.column.kind == "category"
        are_kept = bool(is_category or expected.score) and self._relations.are_kept(name)
        yield from self._checks[name].messages(
            is_category and (are_kept or self._follows_selection(name))
        )
        if expected.score and self.scores is not None:
            yield from scores.faults(
                name, self.scores, self.labels, expected.largest_tie, self.bounds
            )
            yield from scores.evenly_spread(expected.column, self.scores, are_kept)

    def _follows_selection(self, name: str) -> bool:
        """Whether the patients seem to be chosen by this column, or by one that varies with it."""
        selected = {other for other, check in self._checks.items() if check.is_selected}
        return name in selected or self._relations.related(name, selected)

    def _with_swaps_named(self, found: list[Message]) -> list[Message]:
        """Two broken columns, of which each would be sound in the other's place, are one fault."""

        def fits(held: str, name: str) -> bool:
            check = ColumnCheck(self.profile.columns[held], self.reference.columns[name])
            return not any(message.is_problem for message in check.messages())

        names = [message.columns[0] for message in found if message.code == "unit"]
        for pair in combinations(names[:_MOST_SWAPPED], 2):
            if fits(*pair) and fits(*reversed(pair)):
                text = 'Columns "{}" and "{}" look swapped: each holds what the other should.'
                swapped = Message("swapped", text.format(*pair), "problem", pair)
                found = [swapped, *(message for message in found if message.columns[0] not in pair)]
        return found

    def _lost_relations(self, broken: set[str]) -> Iterator[Message]:
        """Other patients can explain lost relations, which are then only a caution.

        Choosing patients by one column weakens the relations of those that vary with it. And rows
        out of step leave a column's numbers as they were, so shifted ones have another cause.
        """
        for fault in self._relations.faults(broken):
            name = fault.columns[0]
            is_explained = self._checks[name].is_shifted or self._follows_selection(name)
            yield replace(fault, severity="caution") if is_explained else fault


def weighed(found: list[Message], reference: Reference, has_labels: bool) -> Iterator[Message]:
    """Make each fault a problem or a caution, by how much the model relies on its columns.

    An emptied main predictor is a problem wherever the model could otherwise be found suitable,
    even if the reference knows of sites that lack it.
    """
    weights = reference.weights
    are_important = sum(weights[name] for name in _broken(found)) >= IMPORTANT_TOGETHER
    # The weights of a release from scores are only correlations, so a small one says little.
    is_scored = any(expected.score for expected in reference.columns.values())
    least = IMPORTANT_TOGETHER if is_scored else IMPORTANT
    for message in found:
        weight = sum(weights[name] for name in message.columns)
        message = replace(message, weight=weight)
        if message.code == "emptied" and reference.is_main_predictor(message.columns[0]):
            if message.is_problem or has_labels or reference.can_pass_without_labels:
                yield replace(message, severity="problem")
            else:
                text = f"{message.text} The model cannot be found suitable without it."
                yield replace(message, text=text)
        elif weight >= least or (weight > 0 and are_important and message.is_problem):
            yield message
        elif message.code != "case_mix":
            yield replace(message, severity="caution")


def _broken(found: list[Message]) -> set[str]:
    return {name for message in found if message.is_problem for name in message.columns}
