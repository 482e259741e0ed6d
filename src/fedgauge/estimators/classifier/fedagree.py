"""FedAgree's six strategies (Serra, Werner, Buettner) and ALine (Baek et al. 2022).

Both rest on *agreement-on-the-line*. On the probit scale, the agreement of two checkpoints out of
distribution (OOD: the target site) is often linear in their agreement in distribution (ID: the
validation set), and accuracy follows the same line. Agreement needs no labels, so the line can be
fitted at the target site and then applied to the ID accuracy.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import scipy
from scipy import special

from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT, Lineage
from fedgauge.estimators.regression import Line, fit_line, probit
from fedgauge.estimators.results import Estimate
from fedgauge.records import BoolArray, FloatArray, IntArray

# How a line becomes an estimate. "eq4" applies it to the checkpoint's own ID accuracy, "eq5" to the
# mean over a pool of checkpoints, and "aline_d" solves for all checkpoints at once. "paper" uses
# the rule that each strategy was published with.
Rule = Literal["paper", "eq4", "eq5", "aline_d"]

STRATEGIES = ("aotl", "local_anchor", "anchor_peer", "history", "peer", "full")
ALINE = ("aline_s", "aline_d")
STRONG_FIT = 0.95  # the note calls an R² of at least this a strong fit
WEAK_FIT = 0.75  # and one below this a weak fit
LEAST_PAIRS = 10  # those of five checkpoints; a line through fewer often fits well by chance
ALINE_RANGE = (0.05, 0.98)  # Baek et al. keep the pairs whose agreement is in this range


@dataclass(frozen=True)
class Agreements:
    """The inputs of every agreement estimator. The `z_` properties are their probits.

    Attributes
    ----------
    id_agreement, ood_agreement : ndarray of shape (n_checkpoints, n_checkpoints)
        The proportion of cases on which each pair of checkpoints predicts the same class.
    id_accuracy : ndarray of shape (n_checkpoints,)
        Each checkpoint's accuracy on the validation set.
    id_n, ood_n : int
        The number of cases in the validation set, and at the target site.
    """

    id_agreement: FloatArray
    ood_agreement: FloatArray
    id_accuracy: FloatArray
    id_n: int
    ood_n: int

    @cached_property
    def z_id(self) -> FloatArray:
        return probit(self.id_agreement, self.id_n)

    @cached_property
    def z_ood(self) -> FloatArray:
        return probit(self.ood_agreement, self.ood_n)

    @cached_property
    def z_accuracy(self) -> FloatArray:
        return probit(self.id_accuracy, self.id_n)


@dataclass(frozen=True)
class Pool:
    """The checkpoints that one strategy uses.

    Attributes
    ----------
    pairs : ndarray of shape (n_checkpoints, n_checkpoints)
        True, above the diagonal, for each pair that the line is fitted on.
    members : ndarray of shape (n_checkpoints,)
        True for each checkpoint whose ID accuracy Eq. 5 averages.
    rule : Rule
        The strategy's published prediction rule.
    """

    pairs: BoolArray
    members: BoolArray
    rule: Rule


def choose_pool(name: str, lineage: Lineage, target: int, agreements: Agreements) -> Pool:
    """Return the pool of strategy `name` for the checkpoint at index `target` (FedAgree, Table 1).

    The global model's checkpoints are in no pool.
    """
    local = lineage.client != GLOBAL_CLIENT
    same_client = lineage.client == lineage.client[target]
    same_round = local & (lineage.round == lineage.round[target])
    if name == "full":
        return Pool(_pairs_within(local), local, "eq5" if local[target] else "eq4")
    if name in ALINE:
        lowest, highest = ALINE_RANGE
        both_sets = np.stack([agreements.id_agreement, agreements.ood_agreement])
        in_range = ((both_sets >= lowest) & (both_sets <= highest)).all(axis=0)
        rule: Rule = "eq4" if name == "aline_s" else "aline_d"
        return Pool(_pairs_within(local) & in_range, local, rule)
    if name == "aotl":
        return Pool(_pairs_within(same_client), same_client, "aline_d")

    with_peers = same_client | same_round
    pairs = _pairs_within(with_peers)
    if name in ("local_anchor", "anchor_peer"):
        pairs &= ~_pairs_within(same_round)
    members = with_peers if name in ("anchor_peer", "peer") else same_client
    return Pool(pairs, members, "eq5")


def strategies_for(lineage: Lineage, target: int) -> tuple[str, ...]:
    """Name the estimators that apply to the checkpoint at index `target`."""
    if lineage.client[target] == GLOBAL_CLIENT:
        return ("full",)
    return STRATEGIES + ALINE


def _pairs_within(chosen: BoolArray) -> BoolArray:
    """Mark each pair of the chosen checkpoints once, above the diagonal."""
    return np.triu(np.outer(chosen, chosen), k=1)


def fit_agreement_line(agreements: Agreements, pairs: BoolArray) -> Line:
    """Regress out-of-distribution on in-distribution agreement in probit space (FedAgree, Eq. 3).

    Parameters
    ----------
    pairs : ndarray of shape (n_checkpoints, n_checkpoints)
        True, above the diagonal, for each pair that the line is fitted on.

    Returns
    -------
    Line
        Slope, intercept and R². The line predicts accuracy only when R² is high.
    """
    count = int(pairs.sum())
    if count < 3:
        return Line(points=count, problem=f"a line needs 3 pairs of checkpoints, not {count}")
    return fit_line(
        agreements.z_id[pairs],
        agreements.z_ood[pairs],
        flat_x="every pair of checkpoints agrees equally often on the validation cases",
        flat_y="every pair of checkpoints agrees equally often at this site",
    )


def aline_d(agreements: Agreements, pairs: BoolArray, slope: float) -> FloatArray:
    """Estimate every checkpoint's OOD accuracy by least squares over pairs (ALine-D).

    Each pair gives one equation for the mean of its two probit accuracies. This solves the normal
    equations, which have one row for each checkpoint however many pairs there are.

    Parameters
    ----------
    pairs : ndarray of shape (n_checkpoints, n_checkpoints)
        True, above the diagonal, for each pair to use.
    slope : float
        The slope of the agreement line through those pairs.

    Returns
    -------
    ndarray of shape (n_checkpoints,)
        The probit of each accuracy, or NaN where the pairs do not determine it.

    References
    ----------
    Baek, Jiang, Raghunathan and Kolter (2022), ALine-D.
    """
    z_accuracy = agreements.z_accuracy
    id_pair_means = (z_accuracy[:, None] + z_accuracy) / 2
    ood_pair_means = agreements.z_ood + slope * (id_pair_means - agreements.z_id)

    adjacency = pairs | pairs.T
    normal_matrix = adjacency + np.diag(adjacency.sum(axis=1))
    right_side = 2 * (ood_pair_means * adjacency).sum(axis=1)
    known = _identifiable(adjacency)
    solution = np.full(len(z_accuracy), np.nan)
    solution[known] = np.linalg.solve(normal_matrix[np.ix_(known, known)], right_side[known])
    return solution


def _identifiable(adjacency: BoolArray) -> IntArray:
    """Find the checkpoints that the pairs' means determine.

    In the graph whose edges are the pairs, they are the nodes connected to a cycle of odd length.
    Such a node, and no other, is connected to its own copy in the graph's bipartite double cover.
    """
    degree = adjacency.sum(axis=1)
    paired = np.flatnonzero(degree)
    if len(paired) >= 3 and degree[paired].min() > len(paired) / 2:
        return paired  # the graph is so dense that every edge lies in a triangle
    edges = scipy.sparse.csr_array(adjacency)
    double_cover = scipy.sparse.block_array([[None, edges], [edges, None]])
    _, component = scipy.sparse.csgraph.connected_components(double_cover, directed=False)
    n_nodes = len(adjacency)
    return np.flatnonzero(component[:n_nodes] == component[n_nodes:])


class AgreementEstimator:
    """Runs any strategy on one set of agreements. Strategies with the same pairs share one fit.

    Parameters
    ----------
    agreements : Agreements
    lineage : Lineage
        The client and round of each checkpoint.
    rule : Rule
        A prediction rule to use in place of the published rule of FedAgree's strategies.
    """

    def __init__(self, agreements: Agreements, lineage: Lineage, rule: Rule = "paper") -> None:
        self.agreements = agreements
        self.lineage = lineage
        self.rule = rule
        # Both caches are keyed by the pool's pairs.
        self._lines: dict[bytes, Line] = {}
        self._solutions: dict[bytes, FloatArray] = {}

    def estimate(self, name: str, model: str, target: int) -> tuple[Estimate, Line]:
        """Estimate one model's accuracy at the target site.

        Parameters
        ----------
        name : str
            One of `STRATEGIES` or `ALINE`.
        model, target
            The model's name, and the index of its checkpoint.

        Returns
        -------
        Estimate, Line
            The estimate and its agreement line. An undefined estimate is NaN, with a note.
        """
        row = Estimate(estimator=name, metric="accuracy", model=model)
        if not self.lineage.federated and name not in ("full", *ALINE):
            return row.noting(no_lineage="needs each checkpoint's client and round"), Line(points=0)

        pool = choose_pool(name, self.lineage, target, self.agreements)
        key = np.packbits(pool.pairs).tobytes()
        if key not in self._lines:
            self._lines[key] = fit_agreement_line(self.agreements, pool.pairs)
        line = self._lines[key]
        if line.problem:
            row = row.noting(no_line=f"no line: {line.problem}")
            if name in ALINE:
                row = row.noting(aline_range="pairs must agree on 5% to 98% of cases")
            return row, line

        # ALine, and the global model (which is in no pool), always keep the published rule.
        can_override = name in STRATEGIES and pool.members[target]
        rule = self.rule if can_override and self.rule != "paper" else pool.rule
        z = self._probit_accuracy(rule, pool, line, target, key)
        if math.isnan(z):
            return row.noting(undefined="too few informative pairs include this checkpoint"), line

        row = row.model_copy(update={"estimate": float(special.ndtr(z)), "r2": line.r2})
        row = row.noting(fit=_fit_quality(line))
        if rule != pool.rule:
            row = row.noting(rule=f"prediction rule {rule}")
        return row, line

    def _probit_accuracy(
        self, rule: Rule, pool: Pool, line: Line, target: int, key: bytes
    ) -> float:
        if rule == "aline_d":
            if key not in self._solutions:
                self._solutions[key] = aline_d(self.agreements, pool.pairs, line.slope)
            return float(self._solutions[key][target])
        z_accuracy = self.agreements.z_accuracy
        z_id = z_accuracy[target] if rule == "eq4" else z_accuracy[pool.members].mean()
        return float(line.slope * z_id + line.bias)


def _fit_quality(line: Line) -> str:
    if line.r2 < WEAK_FIT:
        return "weak fit: treat with caution"
    if line.points < LEAST_PAIRS:
        return f"only {line.points} pairs of checkpoints, too few to judge the fit"
    return "strong fit" if line.r2 >= STRONG_FIT else "moderate fit"
