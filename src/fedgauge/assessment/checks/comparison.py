"""The one comparison of a profile with a reference, which is a release or earlier periods."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations

from fedgauge.assessment.checks import columns, scores
from fedgauge.assessment.checks.profile import Profile
from fedgauge.assessment.checks.reference import Expected, Reference
from fedgauge.assessment.checks.relations import RelationChecks
from fedgauge.messages import Message, worst_first
from fedgauge.records import FloatArray, IntArray

# A fault is a problem if its column has this share of the model's importance, or if all the faulty
# columns together have the second.
IMPORTANT = 0.02
IMPORTANT_TOGETHER = 0.05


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
    """

    profile: Profile
    reference: Reference
    labels: IntArray
    scores: FloatArray | None = None
    unread: Mapping[str, Message] = field(default_factory=dict)

    def messages(self) -> list[Message]:
        """What looks broken, as problems, and what only differs, as cautions."""
        found = list(self.unread.values())
        for name, expected in self._compared.items():
            seen = self.profile.columns[name]
            found += worst_first([*self._faults(expected), *columns.cautions(seen, expected)])[:1]
        found += self._swapped_shares()
        if self.profile.n_rows >= columns.FEWEST_VALUES:
            found += self._lost_relations(_broken(found))
            broken = _broken(found)
            for name, expected in self._compared.items():
                if expected.score and name not in broken:
                    found += self._relations.weakened_score(name, broken)
        return found

    @cached_property
    def _compared(self) -> dict[str, Expected]:
        return {name: e for name, e in self.reference.columns.items() if name not in self.unread}

    @cached_property
    def _relations(self) -> RelationChecks:
        return RelationChecks(self.profile, self.reference)

    @cached_property
    def _selected(self) -> set[str]:
        """The columns by which the patients seem to have been chosen."""
        return {
            name
            for name, expected in self._compared.items()
            if columns.is_selected(self.profile.columns[name], expected)
        }

    def _faults(self, expected: Expected) -> Iterator[Message]:
        column = expected.column
        seen = self.profile.columns[column.name]
        yield from columns.faults(seen, expected)
        if expected.score and self.scores is not None:
            yield from scores.reversed_scores(column.name, self.scores, self.labels)
            yield from scores.isolated_code(column.name, self.scores)
            yield from scores.piled_scores(
                column.name, self.scores, self.labels, expected.largest_tie
            )
            yield from scores.evenly_spread(
                column, seen.values, self._relations.are_kept(column.name)
            )
        for fault in columns.exchanged_categories(seen, expected):
            if not self._is_explained(column.name):
                yield fault

    def _is_explained(self, name: str) -> bool:
        """Whether a column's unusual shares come from the patients, and not from its codes."""
        if name in self._selected or self._relations.related(name, self._selected):
            return True
        return self._relations.are_kept(name)

    def _swapped_shares(self) -> Iterator[Message]:
        """Two columns with the same categories, of which each has the other's shares."""
        categorical = [e.column for e in self._compared.values() if e.column.kind == "category"]
        for one, other in combinations(categorical, 2):
            pair = one.name, other.name
            are_exchanged = columns.have_exchanged_shares(self.profile, one, other)
            if are_exchanged and not any(map(self._is_explained, pair)):
                yield swapped(*pair)

    def _lost_relations(self, broken: set[str]) -> Iterator[Message]:
        """Other patients can explain lost relations, which are then only a caution.

        Choosing patients by one column weakens the relations of those that vary with it. And rows
        out of step leave a column's numbers as they were, so shifted ones have another cause.
        """
        for fault in self._relations.faults(broken):
            name = fault.columns[0]
            is_shifted = columns.is_shifted(self.profile.columns[name], self._compared[name])
            is_explained = is_shifted or self._relations.related(name, self._selected)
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


def swapped(one: str, other: str) -> Message:
    """The problem that two columns hold each other's values."""
    text = f'Columns "{one}" and "{other}" look swapped: each holds what is usual for the other.'
    return Message("swapped", text, "problem", (one, other))


def _broken(found: list[Message]) -> set[str]:
    return {name for message in found if message.is_problem for name in message.columns}
