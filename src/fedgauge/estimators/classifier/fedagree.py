"""FedAgree's six strategies (Serra, Werner, Buettner) and ALine (Baek et al. 2022)."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from scipy import sparse, special

from fedgauge.estimators.classifier.lineage import GLOBAL_CLIENT, Lineage
from fedgauge.estimators.regression import Line, fit_line, probit
from fedgauge.estimators.results import Estimate
from fedgauge.records import BoolArray, FloatArray, IntArray

Rule = Literal["paper", "eq4", "eq5", "aline_d"]
STRATEGIES = ("aotl", "local_anchor", "anchor_peer", "history", "peer", "full")
ALINE = ("aline_s", "aline_d")
STRONG_FIT, WEAK_FIT = 0.95, 0.75
ALINE_RANGE = (0.05, 0.98)


@dataclass(frozen=True)
class Agreements:
    """All that these estimators see: shares of agreement on both sets, and ID accuracy."""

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
    """A strategy's choice: the pairs that fit the line, and the checkpoints that Eq. 5 averages."""

    pairs: BoolArray
    members: BoolArray
    rule: Rule


def choose_pool(name: str, lineage: Lineage, target: int, agreements: Agreements) -> Pool:
    """FedAgree's Table 1. Global models stay out of every pool."""
    local = lineage.client != GLOBAL_CLIENT
    own = lineage.client == lineage.client[target]
    current = local & (lineage.round == lineage.round[target])
    if name == "full":
        return Pool(_pairs(local), local, "eq5" if local[target] else "eq4")
    if name in ALINE:
        both = np.stack([agreements.id_agreement, agreements.ood_agreement])
        informative = ((both >= ALINE_RANGE[0]) & (both <= ALINE_RANGE[1])).all(axis=0)
        return Pool(_pairs(local) & informative, local, "eq4" if name == "aline_s" else "aline_d")
    if name == "aotl":
        return Pool(_pairs(own), own, "aline_d")
    pairs = _pairs(own | current)
    if name in ("local_anchor", "anchor_peer"):
        pairs &= ~_pairs(current)
    return Pool(pairs, own | current if name in ("anchor_peer", "peer") else own, "eq5")


def strategies_for(lineage: Lineage, target: int) -> tuple[str, ...]:
    return ("full",) if lineage.client[target] == GLOBAL_CLIENT else STRATEGIES + ALINE


def _pairs(chosen: BoolArray) -> BoolArray:
    return np.triu(np.outer(chosen, chosen), k=1)


def fit_agreement_line(agreements: Agreements, pairs: BoolArray) -> Line:
    """Regress OOD on ID agreement in probit space (Eq. 3).

    Parameters
    ----------
    pairs : ndarray of shape (n_checkpoints, n_checkpoints)
        True, above the diagonal, for each pair that the line is fitted on.

    Returns
    -------
    Line
        It carries over to accuracy only where it fits well, so read ``r2`` first.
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
    """Each checkpoint's probit accuracy, by least squares over pairs; NaN where undetermined.

    It solves the normal equations, which are M × M however many pairs there are. They determine a
    checkpoint exactly when the pairs that it is connected to contain a cycle of odd length.

    Parameters
    ----------
    pairs : ndarray of shape (n_checkpoints, n_checkpoints)
    slope : float
        Of the agreement line through those pairs.

    Returns
    -------
    ndarray of shape (n_checkpoints,)

    References
    ----------
    Baek, Jiang, Raghunathan and Kolter (2022), ALine-D.
    """
    z = agreements.z_accuracy
    wanted = agreements.z_ood + slope * ((z[:, None] + z) / 2 - agreements.z_id)
    linked = pairs | pairs.T
    solved = _on_odd_cycles(linked)
    normal = (linked + np.diag(linked.sum(axis=1)))[np.ix_(solved, solved)]
    answer = np.full(len(z), np.nan)
    answer[solved] = np.linalg.solve(normal, 2 * (wanted * linked).sum(axis=1)[solved])
    return answer


def _on_odd_cycles(linked: BoolArray) -> IntArray:
    """A node reaches its twin in the graph's double cover only by a closed walk of odd length."""
    degree = linked.sum(axis=1)
    present = np.flatnonzero(degree)
    if len(present) >= 3 and degree[present].min() > len(present) / 2:
        return present  # so dense that every link lies in a triangle
    links = sparse.csr_array(linked)
    cover = sparse.block_array([[None, links], [links, None]])
    _, part = sparse.csgraph.connected_components(cover, directed=False)
    return np.flatnonzero(part[: len(linked)] == part[len(linked) :])


class AgreementEstimator:
    """Estimates from one set of agreements. Strategies with the same pairs share one fit."""

    def __init__(self, agreements: Agreements, lineage: Lineage, rule: Rule = "paper") -> None:
        self.agreements, self.lineage, self.rule = agreements, lineage, rule
        self._lines: dict[bytes, Line] = {}
        self._solutions: dict[bytes, FloatArray] = {}

    def estimate(self, name: str, model: str, target: int) -> tuple[Estimate, Line]:
        row = Estimate(estimator=name, metric="accuracy", model=model)
        if not self.lineage.federated and name not in ("full", *ALINE):
            return row.noting(no_lineage="needs each checkpoint's client and round"), Line(points=0)
        pool = choose_pool(name, self.lineage, target, self.agreements)
        key = np.packbits(pool.pairs).tobytes()
        if key not in self._lines:
            self._lines[key] = fit_agreement_line(self.agreements, pool.pairs)
        line = self._lines[key]
        if line.problem:
            kept = "pairs must agree on 5% to 98% of cases" if name in ALINE else ""
            return row.noting(no_line=f"no line: {line.problem}", aline_range=kept), line
        changed = (
            self.rule not in ("paper", pool.rule) and name in STRATEGIES and pool.members[target]
        )
        rule = self.rule if changed else pool.rule
        z = self._predict(rule, pool, line, target, key)
        if math.isnan(z):
            return row.noting(undefined="too few informative pairs include this checkpoint"), line
        row = row.model_copy(update={"estimate": float(special.ndtr(z)), "r2": line.r2})
        return row.noting(
            fit=_fit_quality(line), rule=f"prediction rule {rule}" if changed else ""
        ), line

    def _predict(self, rule: Rule, pool: Pool, line: Line, target: int, key: bytes) -> float:
        if rule == "aline_d":
            if key not in self._solutions:
                self._solutions[key] = aline_d(self.agreements, pool.pairs, line.slope)
            return float(self._solutions[key][target])
        z = self.agreements.z_accuracy
        return float(
            line.slope * (z[target] if rule == "eq4" else z[pool.members].mean()) + line.bias
        )


def _fit_quality(line: Line) -> str:
    if line.r2 >= STRONG_FIT:
        return "strong fit"
    return "weak fit: treat with caution" if line.r2 < WEAK_FIT else "moderate fit"
